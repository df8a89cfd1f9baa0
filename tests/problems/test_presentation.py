"""What problems give the HTML report. Those of released runs are covered with those runs."""

import io
from xml.etree import ElementTree

import agent_envs
import numpy as np
import pytest
from PIL import Image

from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.problems.bin_packing.problem import BinPackingProblem
from rlsuite.problems.inventory.lost_sales import LostSalesProblem
from rlsuite.problems.inventory.multi_echelon import MultiEchelonProblem
from rlsuite.problems.job_shop.problem import JobShopProblem
from rlsuite.problems.knapsack.problem import KnapsackProblem
from rlsuite.problems.multi_agent.game import GameProblem
from rlsuite.problems.multi_agent.problem import MultiAgentProblem
from rlsuite.problems.vm_packing import VMPackingProblem


@pytest.mark.parametrize(
    ("problem_class", "env", "env_config", "paired_names"),
    [
        (KnapsackProblem, "FreshKnapsack-v0", {"sizes": 8}, {"optimum", "ratio greedy"}),
        (JobShopProblem, "JobShop-v0", {"jobs": 3, "machines": 2}, {"SPT", "lower bound"}),
        (BinPackingProblem, "BinPacking-v0", {"step_limit": 10}, {"best fit", "sum of squares"}),
        (VMPackingProblem, "VMPacking-v1", {"step_limit": 10, "mask": False}, {"best fit"}),
        (LostSalesProblem, "LostSales-v0", {"lead_time": 1, "periods": 20}, {"base stock"}),
        (MultiEchelonProblem, "InvManagement-v1", {"periods": 3}, {"base stock"}),
        (GameProblem, f"{agent_envs.__file__}:Nim", {}, set()),
        (MultiAgentProblem, f"{agent_envs.__file__}:MixedTeam", {}, set()),
    ],
)
def test_references_are_paired_and_picture_is_valid(problem_class, env, env_config, paired_names):
    problem = problem_class(env, env_config, episode_count=3)
    with make_vector_env(env, 1, env_config) as vector_env:
        policy = make_random_policy(vector_env.single_action_space, np.random.default_rng(1))
    metrics = problem.evaluate(policy, 0, final=True) | {"references": problem.compute_references(0)}
    references = {reference.name: reference for reference in problem.list_references(metrics)}
    for reference in map(references.get, paired_names):
        assert reference.comparison["difference"] == pytest.approx(metrics["score"] - reference.score, abs=1e-4)
        assert len(reference.comparison["interval"]) == 2
    picture = problem.render_image(policy, metrics)
    if picture.image_format == "svg":
        assert len(ElementTree.fromstring(picture.content).findall(".//{*}text")) > 5
    else:
        assert Image.open(io.BytesIO(picture.content)).width > 500

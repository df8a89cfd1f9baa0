import numpy as np
import torch
from learner_helpers import randomize_weights

import rlsuite
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.vm_packing.env import ON
from rlsuite.experiments.vm_packing_mask import SCORER_OPTIONS
from rlsuite.learners.execution.backend import build_backend
from rlsuite.models.builder import NetworkSpec


def test_scorer_is_initially_uniform_and_invariant_to_machine_order():
    env, rng = make_vector_env("VMPacking-v1", 16), np.random.default_rng(0)
    steps = RolloutCollector(env, 0).collect_steps(make_random_policy(env.single_action_space, rng), 30)
    observations = list(steps)[-1].observations
    action_mask, state = observations["action_mask"], observations["state"]
    spec = NetworkSpec(env.single_observation_space, env.single_action_space, "item_scorer", SCORER_OPTIONS)
    backend = build_backend(spec, rng)
    assert not backend.compute_logits(observations)[action_mask * state[:, :-1, ON] == 1].any()

    order = rng.permutation(50)
    permuted_observations = {"action_mask": action_mask[:, order], "state": state[:, [*order, 50]]}
    logits = randomize_weights(backend, 0.2).compute_logits(observations)
    assert len(np.unique(logits[0])) > 5
    permuted_logits = backend.compute_logits(permuted_observations)
    torch.testing.assert_close(np.sort(permuted_logits), np.sort(logits), atol=1e-4, rtol=1e-4)


def test_compare_trains_with_and_without_mask_on_same_demands(ray_session, tmp_path, capsys):
    summary = rlsuite.train("vm_packing_mask", out=tmp_path, compare=True, seeds=1, steps=100_000, episodes=50)
    masked, unmasked = summary["trials"]
    assert (masked["completed"], masked["illegal_actions"]) == (1, 0)
    assert unmasked["illegal_actions"] > 0
    assert masked["score"] > -800 > unmasked["score"]
    assert masked["references"] == unmasked["references"]
    assert (tmp_path / "compare.png").read_bytes().startswith(b"\x89PNG")
    assert "completed" in capsys.readouterr().out

import numpy as np
import onnxruntime
import pytest
from learner_helpers import make_backend, save_policy
from released_runs import unpack_released_run

import rlsuite
from rlsuite.core.registry import load_object
from rlsuite.core.spaces import get_action_mask
from rlsuite.core.tree import concatenate_rows, select_rows
from rlsuite.data.collector import RolloutCollector
from rlsuite.data.policies import make_random_policy
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.experiment import find_experiment
from rlsuite.learners import LEARNERS
from rlsuite.models.builder import NetworkSpec
from rlsuite.reporting.export import export_onnx


def save_random_policy(directory, experiment, env):
    """Store the network that the experiment's learner would build, with random weights."""
    task, entry = experiment.task, LEARNERS[experiment.algo]
    spec = NetworkSpec(env.single_observation_space, env.single_action_space, task.model, task.model_options)
    spec = load_object(entry.learner)(spec, entry.load_settings_class()(**task.learner), 0, experiment.framework).spec
    save_policy(directory, spec, make_backend(spec, 0.15).get_weights(), task.env, task.env_config)


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("knapsack_mask", {"env.N": 50}),
        ("knapsack_mask", {"env.N": 50, "variant": "bounded", "algo": "dqn"}),
        ("knapsack_mask", {"env.N": 50, "framework": "tf2"}),
        ("knapsack_general", {}),
        ("snake_dqn", {}),
        ("vm_packing_mask", {}),
        ("custom_env", {"env": "Pendulum-v1"}),
        ("custom_env", {"env": "Taxi-v3"}),
        ("maddpg", {"env": "simple_speaker_listener"}),
        ("maddpg", {"share_weights": False, "env.continuous_actions": False}),
    ],
)
def test_onnx_actions_equal_policy_actions_for_any_batch_size(tmp_path, name, overrides):
    experiment = find_experiment(name).from_settings(overrides)
    env = make_vector_env(experiment.task.env, 10, experiment.task.env_config)
    save_random_policy(tmp_path, experiment, env)
    export_onnx(tmp_path, tmp_path / "policy.onnx", "best")

    random_policy = make_random_policy(env.single_action_space, np.random.default_rng(0))
    batch = concatenate_rows([step.observations for step in RolloutCollector(env, 0).collect_steps(random_policy, 20)])
    actions, _ = rlsuite.load_policy(tmp_path).select_actions(batch)
    cases = {"policy": (batch, actions)}
    if name == "maddpg":
        cases = {f"policy-{agent}": (batch[agent], actions[agent]) for agent in batch}
    for stem, (observations, expected) in cases.items():
        session = onnxruntime.InferenceSession(tmp_path / f"{stem}.onnx")
        names = [node.name for node in session.get_inputs()]
        inputs = {key: observations if key == "observation" else observations[key] for key in names}
        assert len(expected) == 200
        for row_slice in (slice(None), slice(7, 8)):
            (actual,) = session.run(["action"], select_rows(inputs, row_slice))
            np.testing.assert_allclose(actual, expected[row_slice], atol=1e-5)
        if (mask := get_action_mask(observations)) is not None:
            assert mask[range(200), expected].all()


def test_per_agent_export_overwrites_only_previous_exports(tmp_path):
    run_directory = unpack_released_run("maddpg", tmp_path)
    for _ in range(2):
        export_onnx(run_directory, tmp_path / "policy.onnx", "best")
    (path := max(tmp_path.glob("*.onnx"))).write_text("user content")
    with pytest.raises(InputError, match=f"{path.name} exists"):
        export_onnx(run_directory, tmp_path / "policy.onnx", "best")
    assert path.read_text() == "user content"

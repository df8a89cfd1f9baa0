"""ONNX files of the networks for tables, images and histories give the actions of `load_policy`."""

import fake_envs
import numpy as np
import onnxruntime
import pytest
from learner_helpers import make_backend, save_policy
from user_models import CumulativeMaximum, NumPyFeatures, Regularized, RowScorer, Transformer, UnevenPooling, get_spec

import rlsuite
from rlsuite.core.frames import append_frames
from rlsuite.core.space_tree import get_leaf, list_leaves
from rlsuite.core.spaces import flatten_state
from rlsuite.data.collector import RolloutCollector
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.models.builder import NetworkSpec
from rlsuite.reporting.export import export_onnx


def store_policy(directory, env_name, model, options):
    with make_vector_env(env_name, 1) as env:
        spec = NetworkSpec(env.single_observation_space, env.single_action_space, model, options)
    save_policy(directory, spec, make_backend(spec, 0.3).get_weights(), env_name, {})


@pytest.mark.parametrize(
    ("env_class", "env_config", "model", "options"),
    [
        ("LargestRow", {"row_count": 80}, "attention", {}),
        ("LargestRow", {"row_count": 9}, "attention", {"memory": "gru", "frame_stack": 2}),
        ("LargestRow", {"row_count": 9}, get_spec(RowScorer), {}),
        ("LargestRow", {}, get_spec(Regularized), {"memory": "lstm"}),
        ("BrightSideWithSwitch", {"length": 9}, "cnn", {"frame_stack": 3}),
        ("BrightSideWithSwitch", {"length": 9}, "mlp", {"memory": "gru"}),
    ],
)
def test_exported_network_acts_like_the_policy(env_class, env_config, model, options, tmp_path):
    store_policy(tmp_path, env_name := f"{fake_envs.__file__}:{env_class}", model, options)
    export_onnx(tmp_path, tmp_path / "policy.onnx", "best", trust_code=True)
    policy = rlsuite.load_policy(tmp_path, trust_code=True)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    memory = policy.network.get_initial_state(20)
    inputs, frames, state, all_actions = {} if memory is None else {"memory": memory.numpy()}, None, None, set()
    with make_vector_env(env_name, 20, env_config) as env:
        for seed in range(4):
            observations = stacked = RolloutCollector(env, seed).observations
            if frame_count := options.get("frame_stack"):
                stacked = frames = append_frames(frames, observations, frame_count=frame_count, is_multi_agent=False)
            inputs |= {".".join(path): get_leaf(stacked, path) for path, _ in list_leaves(env.single_observation_space)}
            if model == "mlp":
                state_vectors = flatten_state(observations["state"], ["image", "switch"])
                inputs = {"observation": np.float32(state_vectors), "memory": inputs["memory"]}
            actions, *memories = session.run(None, inputs)
            inputs |= dict(zip(["memory"], memories, strict=False))
            expected, state = policy.select_actions(observations, state)
            np.testing.assert_equal(actions, expected)
            all_actions.update(actions.tolist())
    assert len(all_actions) > 1


def test_policy_with_an_unknown_users_module_is_not_imported(tmp_path):
    path = tmp_path / "network.py"
    path.write_text("from user_models import Perceptron\n")
    store_policy(tmp_path, "CartPole-v1", f"{path}:Perceptron", {})
    with pytest.raises(InputError, match="--trust-code"):
        rlsuite.load_policy(tmp_path)


def test_module_that_a_trace_cannot_follow_is_not_exported(tmp_path):
    store_policy(tmp_path, f"{fake_envs.__file__}:LargestRow", get_spec(NumPyFeatures), {})
    with pytest.raises(InputError, match="does not act like the network"):
        export_onnx(tmp_path, tmp_path / "policy.onnx", "best", trust_code=True)
    assert not (tmp_path / "policy.onnx").exists()


@pytest.mark.parametrize(("model_class", "operator"), [(CumulativeMaximum, "cummax"), (UnevenPooling, "avg_pool1d")])
def test_unsupported_operator_is_named_without_the_traced_graph(model_class, operator, tmp_path, capfd):
    store_policy(tmp_path, "CartPole-v1", get_spec(model_class), {})
    with pytest.raises(InputError, match=rf"\A[^\n%]*{operator}[^\n%]*load_policy\Z"):
        export_onnx(tmp_path, tmp_path / "policy.onnx", "best", trust_code=True)
    assert capfd.readouterr() == ("", "")


def test_layer_that_fixes_its_row_count_gets_static_axes(tmp_path, capsys):
    store_policy(tmp_path, f"{fake_envs.__file__}:LargestRow", get_spec(Transformer), {})
    export_onnx(tmp_path, tmp_path / "policy.onnx", "best", trust_code=True)
    assert "fix the number of rows" in capsys.readouterr().out
    shapes = {value.name: value.shape for value in onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_inputs()}
    assert shapes == {"state": ["batch", 5, 2], "action_mask": ["batch", 5]}

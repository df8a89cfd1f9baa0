"""A format 1 checkpoint restores the whole learner, and reading it executes none of its code."""

import contextlib
import os
import pickle
from collections import Counter

import numpy as np
import optree
import pytest
from ray.rllib.algorithms.algorithm import Algorithm
from released_runs import FORMAT_1_RUNS, read_trials, unpack_released_run

import rlsuite
from rlsuite.errors import InputError
from rlsuite.runner.resume_plan import plan_resumed_run
from rlsuite.storage.checkpoints import read_checkpoint_state
from rlsuite.storage.migration import _load_restricted_pickle

POLICY_PICKLE = "policies/default_policy/policy_state.pkl"
BUFFER_NAMES = ("scale", "center", "mean")


def find_checkpoint(run_directory):
    return max((run_directory / read_trials(run_directory)[0]["folder"]).glob("checkpoint_*"))


def count_contents(*array_lists):
    """Return the multiset of zipped arrays, which compares two layouts without the migration's table of names."""
    return Counter(tuple((array.shape, array.tobytes()) for array in row) for row in zip(*array_lists, strict=True))


def assert_module_restored(module, weights, optimizer, target=None, target_weights=None):
    """The dicts are in format 1, which lists the moments in the order of the parameters in `weights`."""
    names, restored = module.parameter_names, module.get_weights()
    stored_names = [name for name in weights if name.rpartition(".")[2] not in BUFFER_NAMES]
    state = module.get_optimizer_state()
    assert state["step"] == optimizer["step"][0] > 0
    actual = [[tree[name] for name in names] for tree in (restored, state["first_moments"], state["second_moments"])]
    expected = [[weights[name] for name in stored_names], optimizer["mean"], optimizer["square"]]
    if target:
        actual.append([target.get_weights()[name] for name in names])
        expected.append([target_weights[name] for name in stored_names])
    assert count_contents(*actual) == count_contents(*expected)
    assert count_contents(restored.values()) >= count_contents(weights.values())


def assert_learner_restored(learner, checkpoint):
    policy_state = _load_restricted_pickle(checkpoint / POLICY_PICKLE)
    shared, private = policy_state["weights"], policy_state["private"]
    assert (learner.step_count, learner.rng.bit_generator.state) == (shared["steps"], private["random"])
    target_weights = private.get("target") or private.get("target_actors")
    assert_module_restored(
        learner.policy, shared["network"], private["optimizer"], learner.targets.get("policy"), target_weights
    )
    if "critics" in private:
        critics, target = learner.modules["critics"], learner.targets["critics"]
        assert_module_restored(
            critics, private["critics"], private["critic_optimizer"], target, private["target_critics"]
        )
    if "scale" in shared:
        assert list(learner.get_inference_state()["return_statistics"].values()) == list(shared["scale"].values())
    if "replay" in private:
        replay, stored = learner.replay.get_state(), private["replay"]
        assert (replay["added_count"], learner.update_count) == (stored["added"], private["updates"])
        for name, stored_name in {"observations": "obs", "next_observations": "next_obs"}.items():
            assert count_contents(optree.tree_leaves(replay["columns"][name])) == count_contents(
                optree.tree_leaves(stored["rows"][stored_name])
            )
        for name in ("actions", "rewards", "discounts"):
            np.testing.assert_equal(*(optree.tree_leaves(tree[name]) for tree in (replay["columns"], stored["rows"])))


@pytest.mark.parametrize("name", FORMAT_1_RUNS)
def test_resume_restores_every_array(build_algorithm, tmp_path, name):
    checkpoint = find_checkpoint(run_directory := unpack_released_run(name, tmp_path))
    with contextlib.closing(plan_resumed_run(run_directory, {"steps": 1}, trust_code=True)) as plan:
        algorithm = build_algorithm(plan.experiment_class.from_config(plan.queue[0].config).build_config())
    algorithm.set_trial_state(read_checkpoint_state(checkpoint))
    assert algorithm.env_steps == read_trials(run_directory)[0]["env_steps"]
    assert_learner_restored(algorithm.learner, checkpoint)


@pytest.mark.parametrize("name", FORMAT_1_RUNS)
def test_from_checkpoint_restores_every_array_and_trains(ray_session, tmp_path, monkeypatch, name):
    checkpoint = find_checkpoint(run_directory := unpack_released_run(name, tmp_path))
    monkeypatch.chdir(tmp_path)
    for path in checkpoint.rglob("*.pkl"):
        # A string in a pickle has a length prefix, so the relative path is padded to the same length.
        path.write_bytes(path.read_bytes().replace(b"/project/chain.py", b"././././/chain.py"))
    algorithm = Algorithm.from_checkpoint(str(checkpoint))
    try:
        assert_learner_restored(algorithm.learner, checkpoint)
        stored_steps = read_trials(run_directory)[0]["env_steps"]
        assert algorithm.env_steps == stored_steps
        algorithm.train_until(lambda: True)
        assert algorithm.env_steps > stored_steps
    finally:
        algorithm.stop()


class MarkerCreator:
    """Unpickling it with `pickle.load` creates the file `path`."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mknod, (self.path,)


def test_marker_creator_runs_under_stock_unpickler(tmp_path):
    pickle.loads(pickle.dumps(MarkerCreator(tmp_path / "marker")))
    assert (tmp_path / "marker").exists()


def test_resume_ignores_calls_in_pickles(ray_session, tmp_path):
    checkpoint = find_checkpoint(run_directory := unpack_released_run("dqn", tmp_path))
    creator = MarkerCreator(tmp_path / "marker")
    policy_state = _load_restricted_pickle(checkpoint / POLICY_PICKLE)
    states = {
        "algorithm_state.pkl": {
            "counters": read_checkpoint_state(checkpoint)["counters"],
            "training_iteration": 1,
            "config": creator,
            # Format 1 nested a second pickle here, with the episodes in progress.
            "worker": {"episodes": pickle.dumps(creator)},
        },
        POLICY_PICKLE: {"weights": policy_state["weights"], "private": policy_state["private"], "policy_spec": creator},
        "class_and_ctor_args.pkl": creator,
    }
    for name, state in states.items():
        (checkpoint / name).write_bytes(pickle.dumps(state))
    (trial,) = rlsuite.resume(run_directory, steps=1)["trials"]
    assert (trial["status"], trial["env_steps"] > 200, (tmp_path / "marker").exists()) == ("finished", True, False)


@pytest.mark.parametrize("name", ["algorithm_state.pkl", POLICY_PICKLE])
@pytest.mark.parametrize("fault", ["call", "nested call", "wrong type", "truncated", "empty"])
def test_invalid_pickle_is_refused_without_execution(tmp_path, name, fault):
    path = (checkpoint := find_checkpoint(unpack_released_run("dqn", tmp_path))) / name
    creator, keys = MarkerCreator(tmp_path / "marker"), ("counters", "weights", "private")
    contents = {
        "call": pickle.dumps(creator),
        "nested call": pickle.dumps(dict.fromkeys(keys, creator)),
        "wrong type": pickle.dumps(dict.fromkeys(keys, 1)),
        "truncated": path.read_bytes()[:1000],
        "empty": b"",
    }
    path.write_bytes(contents[fault])
    with pytest.raises(InputError, match=f"cannot read .*{checkpoint.name}"):
        read_checkpoint_state(checkpoint)
    assert not (tmp_path / "marker").exists()

from functools import partial

import pytest
from fake_envs import MaskedBandit, StepCounter
from learner_helpers import make_learner

import rlsuite


@pytest.mark.parametrize(("baseline", "expected"), [("none", [1.75, 1.5, 1]), ("mean", [1 / 3, 1 / 12, -5 / 12])])
def test_returns_cover_exactly_one_episode(baseline, expected):
    settings = {"num_envs": 1, "episodes_per_update": 2, "gamma": 0.5, "baseline": baseline}
    learner, collector = make_learner(partial(StepCounter, 3), "reinforce", **settings)
    assert learner.compute_advantages(learner.sample(collector)).tolist() == pytest.approx(expected * 2)


def test_shared_baseline_compares_rollouts_of_one_instance():
    learner, collector = make_learner(MaskedBandit, "reinforce", baseline="shared", group_size=4)
    batch = learner.sample(collector)
    contexts = batch["observations"]["state"][:, 1].reshape(-1, 4)
    rewards = (batch["actions"].reshape(-1, 4) == 2 + contexts).double()
    assert (contexts == contexts[:, :1]).all()
    assert set(contexts[:, 0].tolist()) == {0, 1}
    assert batch["returns"].tolist() == pytest.approx((rewards - rewards.mean(1, keepdim=True)).ravel().tolist())


@pytest.mark.parametrize(("length", "baseline"), [(7, "none"), (15, "mean"), (15, "shared")])
def test_corridor_experiment_solves_every_initial_state(ray_session, tmp_path, length, baseline):
    summary = rlsuite.train("corridor_reinforce", out=tmp_path, seeds=3, baseline=baseline, **{"env.length": length})
    assert [trial["score"] for trial in summary["trials"]] == [1, 1, 1]

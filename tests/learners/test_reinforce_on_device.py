import numpy as np
import pytest
import torch
from experiment_helpers import build_learner, train_learner

from rlsuite.core.tree import map_tree
from rlsuite.experiments.routing import Routing
from rlsuite.learners import reinforce


def make_routing(**settings):
    return Routing.from_settings({"env.nodes": 12, "num_envs": 32, "execution": "eager", **settings})


@pytest.mark.parametrize("problem", ["tsp", "cvrp"])
def test_device_episodes_equal_those_of_the_collector(monkeypatch, problem):
    results = []
    for is_on_device in (True, False):
        monkeypatch.setattr(reinforce, "can_run_on_device", lambda *_, answer=is_on_device: answer)
        learner, collector = build_learner(make_routing(problem=problem))
        train_learner(learner, collector, 1)
        batch = map_tree(torch.Tensor.numpy, learner.sample(collector))
        results.append((batch, collector.counts["env_steps"], collector.pop_episode_stats()))
    assert results[0][1] == 2 * 32 * 12
    torch.testing.assert_close(*results)


def test_thinned_rows_keep_the_weighted_mean():
    learner, _ = build_learner(make_routing())
    probabilities = torch.tensor([0.1, 0.9, 0.99]).repeat(100_000)
    batch = {"log_probs": probabilities.log(), "weights": torch.ones(300_000), "values": 100 * probabilities}
    thinned = learner._thin_rows(batch, keep_rate=4)
    assert len(thinned["weights"]) == pytest.approx(100_000 * (1 + 0.4 + 0.04), rel=0.01)
    assert float((thinned["values"] * thinned["weights"]).mean()) == pytest.approx((10 + 90 + 99) / 3, rel=0.02)


@pytest.mark.parametrize(("problem", "max_ratio"), [("tsp", 0.955), ("cvrp", 0.915)])
def test_short_training_beats_nearest_neighbor(problem, max_ratio):
    experiment = make_routing(problem=problem, solver_time=0, instances=50, lr=0.01, **{"env.nodes": 25})
    learner, collector = build_learner(experiment)
    rule_score, scores = experiment.references(1)["nearest_neighbour"], []
    for step_count in (0, 100_000):
        train_learner(learner, collector, step_count)
        scores.append(experiment.evaluate(learner.policy.select_greedy_actions, 1, final=True)["score"])
    assert scores[0] < max_ratio * rule_score < scores[1]


def test_memory_trains_without_thinning():
    learner, collector = build_learner(make_routing(memory="gru"))
    train_learner(learner, collector, 1)
    assert learner.settings.keep_rate is None and np.isfinite(learner.get_metrics()["total_loss"])

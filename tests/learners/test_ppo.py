from functools import partial

import numpy as np
import pytest
import torch
from fake_envs import MaskedBandit, StepCounter
from learner_helpers import make_learner, randomize_weights

from rlsuite.data.tensors import to_arrays
from rlsuite.models.network import NetworkOutput


def test_stored_log_probabilities_equal_recomputed_ones():
    learner, collector = make_learner(MaskedBandit, "ppo", model="kp_mask", train_batch_size=256, minibatch_size=50)
    randomize_weights(learner.policy, 0.2)
    batch = learner.sample(collector)
    logits = torch.from_numpy(learner.policy.compute_logits(to_arrays(batch["observations"])))
    assert np.allclose(batch["log_probs"], logits.log_softmax(1)[range(256), batch["actions"]], atol=1e-5)


@pytest.mark.parametrize(("truncates", "target"), [(True, 10), (False, 1)])
def test_truncation_bootstraps_from_final_observation(truncates, target):
    create_env = partial(StepCounter, 1, truncates)
    learner, collector = make_learner(create_env, "ppo", gamma=0.9, num_envs=1, train_batch_size=3)
    # The final observation has value 10, and the next episode's first has value 0.
    learner.policy.compute_outputs = lambda states, *_: NetworkOutput(torch.zeros(len(states), 2), 10 * states[:, 0])
    assert learner.sample(collector)["value_targets"].tolist() == pytest.approx([target] * 3)


@pytest.mark.parametrize("episode_return", [36, -2600])
def test_critic_learns_large_returns_with_default_settings(episode_return):
    learner, collector = make_learner(partial(StepCounter, 2, reward=episode_return / 2), "ppo")
    for _ in range(12):
        learner.update(learner.sample(collector))
    values = learner.compute_values(torch.tensor([[0.0], [1.0]]))
    assert values.tolist() == pytest.approx([episode_return * 0.995, episode_return / 2], rel=0.05)
    assert set(collector.pop_episode_stats()["return"]) == {episode_return}


@pytest.mark.parametrize("framework", ["torch", "tf2"])
def test_kl_and_clip_fraction_are_means_over_all_minibatches(framework):
    learner, collector = make_learner(MaskedBandit, "ppo", framework, train_batch_size=64, num_epochs=2, lr=1e-9)
    batch = learner.sample(collector)
    # A quarter of the ratios are 2, which is outside the clip range, and the others are 1.
    batch["log_probs"][:16] -= np.log(2)
    learner.update(batch)
    metrics = learner.get_metrics()
    assert (metrics["kl"], metrics["clip_fraction"]) == pytest.approx(((1 - np.log(2)) / 4, 0.25), abs=1e-5)

    learner, collector = make_learner(MaskedBandit, "ppo", framework, train_batch_size=64, num_epochs=8, lr=0.05)
    learner.update(learner.sample(collector))
    # The first of the eight passes clips nothing.
    assert 0 < learner.get_metrics()["clip_fraction"] <= 7 / 8


def test_explained_variance_rises_from_zero_as_the_critic_learns():
    learner, collector = make_learner(lambda: StepCounter(length=4), "ppo", train_batch_size=256, lambda_=1, lr=0.01)
    learner.update(learner.sample(collector))
    assert learner.get_metrics()["explained_variance"] == pytest.approx(0)
    for _ in range(15):
        learner.update(learner.sample(collector))
    assert learner.get_metrics()["explained_variance"] > 0.95

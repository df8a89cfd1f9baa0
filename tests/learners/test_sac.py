import math
from functools import partial

import numpy as np
import pytest
import torch
from continuous_envs import DELAYED_TARGET, IMAGE_BANDIT
from learner_helpers import make_learner, randomize_weights, train_and_score
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from user_models import ModeRecorder, get_spec

from rlsuite.data.replay_buffer import gather_transitions
from rlsuite.envs import make_env
from rlsuite.learners.losses import compute_soft_actor_losses
from rlsuite.learners.pink_noise import PinkNoise
from rlsuite.models.squashed_gaussian import SquashedGaussian

SMALL = {"num_envs": 8, "learning_starts": 16, "steps_per_update": 8, "train_batch_size": 32}


def make_sac(env=DELAYED_TARGET, **settings):
    return make_learner(partial(make_env, env, {}), "sac", **SMALL | settings)


def run_iterations(learner, collector, iteration_count):
    for _ in range(iteration_count):
        learner.update(learner.sample(collector))


def test_log_prob_equals_that_of_torch_and_stays_finite_at_saturation():
    mean, log_std, noise = torch.randn(3, 5, 2, generator=torch.Generator().manual_seed(0)) / 2
    actions, log_probs = SquashedGaussian(mean, log_std).sample_with_log_prob(noise)
    reference = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(log_probs, reference.log_prob(actions).sum(1), atol=1e-4, rtol=1e-4)

    mean = torch.tensor([[-200.0, 200.0]], requires_grad=True)
    actions, log_probs = SquashedGaussian(mean, torch.full((1, 2), 500.0)).sample_with_log_prob(torch.ones(1, 2))
    assert actions.tolist() == [[-1, 1]]
    assert torch.autograd.grad(log_probs.sum(), mean)[0].tolist() == [[-2, 2]]


def test_target_takes_the_lower_target_critic_and_adds_the_entropy_bonus():
    learner, _ = make_sac(initial_alpha=0.5)
    weights = {name: 0 * array for name, array in learner.targets["critics"].get_weights().items()}
    weights["critics.0.2.bias"] += 10
    weights["critics.1.2.bias"] += 4
    learner.targets["critics"].set_weights(weights)
    batch = {"next_observations": torch.zeros(2, 3), "rewards": torch.ones(2), "discounts": torch.tensor([0.5, 0])}
    # The untrained policy's two entries each have the standard normal density at 0.
    expected = [[1 + 0.5 * (4 + 0.5 * math.log(math.tau)), 1]]
    np.testing.assert_allclose(learner.update_function.compute_targets(batch, torch.zeros(2, 2)), expected, rtol=1e-6)


def test_alpha_falls_above_the_target_entropy_and_gets_no_gradient_from_the_actor():
    log_alpha, log_probs = torch.tensor([math.log(2)], requires_grad=True), torch.tensor([-1.0, -2], requires_grad=True)
    terms = compute_soft_actor_losses(torch.tensor([3.0, 5]), log_probs, log_alpha, target_entropy=-1)
    assert terms["actor_loss"].item() == pytest.approx(2 * -1.5 - 4)
    gradients = torch.autograd.grad(terms["actor_loss"] + terms["alpha_loss"], [log_alpha, log_probs])
    assert [gradient.tolist() for gradient in gradients] == [[2.5], [1, 1]]


def test_actor_gradient_equals_that_of_the_lower_critic_on_new_actions():
    learner, collector = make_sac(learning_starts=1000)
    run_iterations(learner, collector, 4)
    policy, critics = randomize_weights(learner.policy, 0.1), learner.modules["critics"].network
    batch = gather_transitions(learner.replay.columns, {}, torch.arange(32))
    noise = torch.randn(32, 2, generator=torch.Generator().manual_seed(0))
    losses = []
    policy.optimizer.minimize_loss = lambda loss: losses.append(loss)
    learner.update_function(batch, noise, noise)

    outputs = policy.network(batch["observations"]).outputs
    actions, log_probs = SquashedGaussian(*outputs.chunk(2, 1)).sample_with_log_prob(noise)
    q_values = torch.minimum(*critics.compute_ensemble([critics.encode_inputs(batch["observations"], actions)]))
    expected = (learner.settings.initial_alpha * log_probs - q_values).mean()
    parameters = list(policy.network.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(loss, parameters) for loss in (losses[0], expected)))


@pytest.mark.parametrize(("max_time_constant", "expected"), [(0, 0), (16, np.exp([-1 / 16, -1 / 4, -1]).mean())])
def test_noise_is_standard_normal_and_correlated_within_an_episode_only(max_time_constant, expected):
    noise, rng = PinkNoise(2, max_time_constant, "cpu"), np.random.default_rng(0)
    is_first, state, samples = np.arange(20_000) < 10_000, None, []
    for _ in range(5):
        sample, state = noise.sample_step(state, is_first, rng)
        samples.append(sample.numpy())
    products = samples[-1] * samples[-2]
    assert (samples[0].std(), samples[-1].std()) == pytest.approx((1, 1), abs=0.02)
    assert (products[is_first].mean(), products[~is_first].mean()) == pytest.approx((0, expected), abs=0.03)


def test_untrained_policy_reaches_the_mountain_top_only_with_correlated_noise():
    success_counts = []
    for settings in ({}, {"noise_correlation_steps": 0}):
        learner, collector = make_sac("MountainCarContinuous-v0", num_envs=16, rollout_length=500, **settings)
        success_counts.append(int((learner.sample(collector)["discounts"] == 0).sum()) // learner.settings.n_step)
    assert success_counts[0] >= 6
    assert success_counts[1] <= 1


@pytest.mark.parametrize(("step_count", "expected"), [(0, 0.8), (75, 0.2), (200, 0.05)])
def test_sampling_std_has_a_lower_limit_that_falls_to_zero(step_count, expected):
    learner, _ = make_sac(exploration_noise=0.8, exploration_steps=100)
    learner.policy.set_weights(learner.policy.get_weights() | {"actor.log_std": np.log(np.float32([0.05, 0.05]))})
    learner.step_count = step_count
    actions = learner.explore_actions(torch.zeros(4000, 3), None, None).actions
    assert actions.atanh().std().item() == pytest.approx(expected, rel=0.05)


def test_learns_a_delayed_reward_through_the_critics():
    learner, collector = make_sac(n_step=1, actor_lr=0.003, lr=0.005, tau=0.1, initial_alpha=0.02)
    assert train_and_score(learner, collector, 0) == pytest.approx(-1.25)
    assert train_and_score(learner, collector, 300) > -0.15
    assert learner.get_metrics()["alpha"] < 0.02


@pytest.mark.parametrize(
    ("settings", "critic_steps", "actor_steps"),
    [
        ({"policy_delay": 2}, 5, 2),
        ({"critic_warm_up_updates": 4}, 5, 1),
        ({"steps_per_update": 1, "updates_per_step": 2, "learning_starts": 48}, 16, 16),
    ],
)
def test_update_counts_follow_the_schedule(settings, critic_steps, actor_steps):
    learner, collector = make_sac(n_step=1, **settings)
    run_iterations(learner, collector, 6)
    steps = {name: state["step"] for name, state in learner.get_training_state()["optimizers"].items()}
    assert steps == {"critics": critic_steps, "policy": actor_steps, "temperature": actor_steps}


def test_zero_alpha_lr_keeps_alpha_constant_with_a_single_critic():
    learner, collector = make_sac(alpha_lr=0, initial_alpha=0.25, twin_q=False)
    run_iterations(learner, collector, 5)
    assert learner.get_metrics()["alpha"] == pytest.approx(0.25)
    assert len(learner.modules["critics"].network.critics) == 1


@pytest.mark.parametrize(("model", "options"), [("cnn", {"frame_stack": 2}), ("attention", {})])
def test_actor_and_critics_train_separate_encoders(model, options):
    learner, collector = make_sac(IMAGE_BANDIT, model=model, model_options=options)
    initial = learner.policy.get_weights()
    run_iterations(learner, collector, 5)
    actor, critics, targets = (
        backend.get_weights() for backend in (learner.policy, learner.modules["critics"], learner.targets["critics"])
    )
    name = next(name for name in learner.policy.parameter_names if name.startswith("encoder."))
    assert len({weights[name].tobytes() for weights in (initial, actor, critics, targets)}) == 4


def test_users_module_is_in_training_mode_during_gradient_steps_only():
    learner, collector = make_sac(model=get_spec(ModeRecorder), learning_starts=0)
    batch = learner.sample(collector)
    backends = learner.policy, learner.modules["critics"], learner.targets["critics"]
    flags = [backend.network.encoder.module.training_flags for backend in backends]
    for values in flags:
        values.clear()
    learner.update(batch)
    assert flags == [[False, True], [True], [False]]
    assert not any(backend.network.training for backend in backends)

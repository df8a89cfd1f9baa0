import numpy as np
import pytest
import tensorflow as tf
import torch
from fake_envs import make_masked_space
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from learner_helpers import randomize_weights
from torch.distributions import Categorical, Independent, Normal

from rlsuite.core.spaces import MASKED
from rlsuite.learners.ppo import PPOLearner
from rlsuite.learners.settings import PPOSettings
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.distributions import ActionCodec, DiagonalGaussian, MaskedCategorical
from rlsuite.models.tf_models import TFCategorical, TFGaussian

masks = st.lists(st.booleans(), min_size=2, max_size=30).filter(any)
LOG_PROB_WEIGHTS, ENTROPY_WEIGHTS = np.float32([1, -2, 3]), np.float32([5, 0.5, -1])


def compute_torch_terms(log_probs, entropies, parameters):
    """Return the log-probabilities, the entropies, and the gradient of a weighted sum of both."""
    objective = (log_probs * torch.tensor(LOG_PROB_WEIGHTS) + entropies * torch.tensor(ENTROPY_WEIGHTS)).sum()
    return [log_probs.detach(), entropies.detach(), *torch.autograd.grad(objective, parameters)]


def compute_tf_terms(build_distribution, parameters, actions):
    variable, actions = tf.Variable(parameters.detach().numpy()), tf.constant(actions.numpy())
    with tf.GradientTape() as tape:
        log_probs, entropies = build_distribution(tf.identity(variable)).compute_log_prob_and_entropy(actions)
        objective = tf.reduce_sum(log_probs * LOG_PROB_WEIGHTS + entropies * ENTROPY_WEIGHTS)
    return [torch.tensor(term.numpy()) for term in (log_probs, entropies, tape.gradient(objective, variable))]


@pytest.mark.parametrize("factors", [None, [slice(0, 2), slice(2, 5)]])
def test_categorical_terms_and_gradients_equal_torch_distributions(factors):
    scores = torch.randn(3, 5, generator=torch.Generator().manual_seed(0)).requires_grad_()
    mask, choices = torch.tensor([1, 1, 1, 1, 0]), torch.tensor([[0, 1], [1, 0], [1, 1]])
    actions, logits = choices if factors else choices[:, 0], scores.masked_fill(mask == 0, -1e4)
    references = [Categorical(logits=logits[:, factor]) for factor in factors or [slice(None)]]
    log_probs = sum(reference.log_prob(choices[:, index]) for index, reference in enumerate(references))
    expected = compute_torch_terms(log_probs, sum(reference.entropy() for reference in references), scores)

    terms = MaskedCategorical(scores, mask, factors).compute_log_prob_and_entropy(actions)
    torch.testing.assert_close(compute_torch_terms(*terms, scores), expected, atol=2e-6, rtol=0)
    tf_terms = compute_tf_terms(lambda tensor: TFCategorical(tensor, mask.numpy(), factors), scores, actions)
    torch.testing.assert_close(tf_terms, expected, atol=2e-6, rtol=0)


def test_gaussian_terms_and_gradients_equal_torch_distributions():
    generator = torch.Generator().manual_seed(0)
    outputs, actions = torch.randn(3, 4, generator=generator).requires_grad_(), torch.randn(3, 2, generator=generator)
    reference = Independent(Normal(outputs[:, :2], outputs[:, 2:].exp()), 1)
    expected = compute_torch_terms(reference.log_prob(actions), reference.entropy(), outputs)

    terms = DiagonalGaussian(*outputs.chunk(2, 1)).compute_log_prob_and_entropy(actions)
    torch.testing.assert_close(compute_torch_terms(*terms, outputs), expected)
    tf_terms = compute_tf_terms(lambda tensor: TFGaussian(*tf.split(tensor, 2, 1)), outputs, actions)
    torch.testing.assert_close(tf_terms, expected)


def test_entropy_is_zero_with_one_legal_action_of_2000():
    logits = torch.full((1, 2000), MASKED)
    logits[0, 7] = 3
    assert MaskedCategorical(logits).compute_log_prob_and_entropy(torch.tensor([7]))[1] == 0


def sample_noise(action_space, row_count, rng):
    return torch.from_numpy(ActionCodec(action_space).sample_noise((row_count,), rng))


def test_samples_follow_the_distribution():
    rng, probs = np.random.default_rng(0), torch.tensor([0.1, 0.6, 0.3])
    choices = MaskedCategorical(probs.log().expand(10_000, 3)).sample(sample_noise(spaces.Discrete(3), 10_000, rng))
    torch.testing.assert_close(choices.bincount() / 10_000, probs, atol=0.02, rtol=0)
    gaussian = DiagonalGaussian(torch.full((10_000, 1), 3.0), torch.tensor(0.5).log())
    samples = gaussian.sample(noise := sample_noise(spaces.Box(-1, 1), 10_000, rng))
    assert (gaussian.sample_uniform(noise).histc(4, -1, 1) / 10_000).tolist() == pytest.approx([0.25] * 4, abs=0.02)
    assert (samples.mean().item(), samples.std().item()) == pytest.approx((3, 0.5), abs=0.02)


@given(masks, masks, st.sampled_from([0.1, 30, 1e4]))
def test_no_method_selects_a_masked_action(first_mask, second_mask, scale):
    rng, mask, offset = np.random.default_rng(0), torch.tensor(first_mask + second_mask), len(first_mask)
    scores = torch.from_numpy(scale * rng.standard_normal((200, len(mask)), np.float32))
    single = MaskedCategorical(scores, mask)
    noise = sample_noise(spaces.MultiDiscrete([2, 2]), 200, rng)
    noise[0], noise[1] = 0, 1 - 2**-24
    assert mask[single.sample_epsilon_greedy(noise[:, 1] < 0.5, noise[:, :1])].all()
    assert not single.sample_one_hot(torch.from_numpy(rng.random(scores.shape, np.float32)))[:, ~mask].any()
    factored = MaskedCategorical(scores, mask, [slice(0, offset), slice(offset, None)])
    for distribution, offsets, fractions in ((single, 0, noise[:, :1]), (factored, torch.tensor([0, offset]), noise)):
        for actions in (
            distribution.sample(fractions),
            distribution.sample_uniform(fractions),
            distribution.get_mode(),
        ):
            assert mask[actions + offsets].all()


@given(masks, st.sampled_from([0.1, 30]))
def test_learner_never_samples_a_masked_action(mask, weight_std):
    learner = PPOLearner(NetworkSpec(make_masked_space(len(mask)), spaces.Discrete(len(mask))), PPOSettings(), 0)
    randomize_weights(learner.policy, weight_std)
    states = np.random.default_rng(0).random((500, 2), np.float32)
    actions, _ = learner.select_exploring_actions({"action_mask": np.tile(np.int8(mask), (500, 1)), "state": states})
    assert np.array(mask)[actions].all()


def test_gumbel_sample_is_one_hot_with_the_softmax_gradient():
    logits = torch.zeros(1, 2, requires_grad=True)
    sample = MaskedCategorical(logits).sample_one_hot(torch.tensor([[0.5, 0.500001]]))
    assert sample.tolist() == [[0, 1]]
    torch.testing.assert_close(torch.autograd.grad(sample[0, 1], logits)[0], torch.tensor([[-0.25, 0.25]]))


def test_saturated_outputs_decode_to_the_exact_bounds_in_float32():
    actions = ActionCodec(spaces.Box(0, 1, (2,))).decode_actions(torch.tensor([[-50.0, 50.0]]).tanh())
    assert (actions.dtype, actions.tolist()) == (np.float32, [[0, 1]])

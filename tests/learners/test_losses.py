import numpy as np
import pytest
import tensorflow as tf
import torch

from rlsuite.core.spaces import MASKED
from rlsuite.data.tensors import to_tensors
from rlsuite.learners import losses
from rlsuite.learners.execution import tf_losses
from rlsuite.models.distributions import MaskedCategorical
from rlsuite.models.tf_models import TFCategorical

COEFFICIENTS = {"clip_param": 0.2, "vf_loss_coeff": 0.5, "entropy_coeff": 0.1}


def make_ppo_batch(actions, log_probs, advantages, **columns):
    defaults = {"value_targets": np.zeros(len(actions)), "weights": np.ones(len(actions))}
    columns = defaults | columns | {"log_probs": log_probs, "advantages": advantages}
    return {"actions": np.array(actions)} | {name: np.float32(column) for name, column in columns.items()}


def compute_torch_ppo_loss(logits, values, batch):
    return losses.compute_ppo_loss(MaskedCategorical(logits), torch.tensor(values), to_tensors(batch), **COEFFICIENTS)


def test_ppo_clips_the_ratio_only_where_that_lowers_the_objective():
    batch = make_ppo_batch([0, 0], np.log([0.25, 0.25]), [1, -1], value_targets=[3, 1])
    terms = compute_torch_ppo_loss(torch.zeros(2, 2), [1.0, 1.0], batch)
    assert terms["policy_loss"].item() == pytest.approx(-(1.2 - 2) / 2)
    assert terms["total_loss"].item() == pytest.approx(0.4 + 0.5 * 2 - 0.1 * np.log(2))


def test_ppo_loss_is_equal_in_both_frameworks():
    rng = np.random.default_rng(0)
    logits, values = rng.standard_normal((9, 4), np.float32), rng.standard_normal(9, np.float32)
    logits[:, 3] = MASKED
    columns = {"value_targets": rng.normal(size=9), "cloning_weights": [2] + [0] * 8, "weights": [0] + [1] * 8}
    batch = make_ppo_batch(rng.integers(3, size=9), -rng.random(9), rng.normal(size=9), **columns)
    torch_terms = compute_torch_ppo_loss(torch.tensor(logits), values, batch)
    tf_batch = {name: tf.constant(column) for name, column in batch.items()}
    tf_terms = tf_losses.compute_ppo_loss(TFCategorical(tf.constant(logits)), values, tf_batch, **COEFFICIENTS)
    expected = {name: float(term) for name, term in tf_terms.items()}
    assert {name: term.item() for name, term in torch_terms.items()} == pytest.approx(expected, rel=1e-5)


def test_ppo_gradient_is_finite_for_improbable_and_masked_actions():
    logits = torch.tensor([[0, -110, MASKED]], requires_grad=True)
    loss = compute_torch_ppo_loss(logits, [0.0], make_ppo_batch([1], [-85], [1]))["total_loss"]
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("action_count", [3, 10, 25, 200])
def test_padding_with_an_empty_mask_adds_no_loss_or_gradient(action_count):
    scores = torch.ones(1, action_count, requires_grad=True)
    batch = to_tensors(make_ppo_batch([0], [0], [0], weights=[0]))
    distribution = MaskedCategorical(scores, torch.zeros_like(scores))
    loss = losses.compute_reinforce_loss(distribution, None, batch, entropy_coeff=0.1)["total_loss"]
    assert loss == 0
    assert not torch.autograd.grad(loss, scores)[0].any()


@pytest.mark.parametrize(("use_huber", "expected"), [(False, (9 + 0.25) / 2), (True, (2.5 + 0.125) / 2)])
def test_dqn_loss_is_equal_in_both_frameworks(use_huber, expected):
    q_values, batch = np.float32([[1, MASKED], [7, 2]]), {"actions": np.array([0, 1]), "targets": np.float32([4, 1.5])}
    torch_q, tf_q = MaskedCategorical(torch.tensor(q_values)), TFCategorical(tf.constant(q_values))
    assert losses.compute_dqn_loss(torch_q, None, to_tensors(batch), use_huber=use_huber)["total_loss"] == expected
    assert tf_losses.compute_dqn_loss(tf_q, None, batch, use_huber=use_huber)["total_loss"] == expected

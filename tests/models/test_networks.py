import numpy as np
import pytest
import torch
from fake_envs import make_masked_space
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from learner_helpers import make_backend

from rlsuite.core.spaces import MASKED
from rlsuite.core.tree import map_tree, select_rows
from rlsuite.data.tensors import to_tensors
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.models import MODELS
from rlsuite.models.builder import NetworkSpec

MODEL_ENVS = {"candidate_scorer": "JobShop-v0"}


def make_batch(batch_size, item_count=8, name="Knapsack-v1"):
    """Return the observation and action spaces, and `batch_size` observations."""
    knapsack_config = {"N": item_count, "max_weight": 90, "randomize_params_on_reset": True}
    env = make_vector_env(name, batch_size, knapsack_config if name.startswith("Knapsack") else {})
    return (env.single_observation_space, env.single_action_space), env.reset(seed=0)[0]


@pytest.mark.parametrize(
    ("model", "env_name"),
    [
        *((model, MODEL_ENVS.get(model, "Knapsack-v1")) for model in [*MODELS, "mlp_tf", "kp_mask_tf"]),
        ("item_scorer", "Knapsack-v0"),
    ],
)
def test_logits_are_masked_independent_of_the_batch_and_finite_on_zeros(model, env_name):
    env_spaces, observations = make_batch(128, name=env_name)
    backend = make_backend(NetworkSpec(*env_spaces, model, output_type="scores"))
    logits = backend.compute_logits(observations)
    assert np.allclose(backend.compute_logits(select_rows(observations, slice(5, 6)))[0], logits[5], atol=1e-5)
    assert np.array_equal(logits == MASKED, observations["action_mask"] == 0)
    assert np.isfinite(backend.compute_logits(map_tree(np.zeros_like, observations))).all()


@pytest.mark.parametrize("output_type", ["actor_critic", "dueling"])
@pytest.mark.parametrize(("model", "embedding_size"), [("mlp", None), ("kp_mask", None), ("kp_mask", 3)])
def test_both_frameworks_give_equal_outputs_for_equal_weights(model, embedding_size, output_type):
    space = make_masked_space(5, embedding=embedding_size)
    torch_backend, tf_backend = (
        make_backend(NetworkSpec(space, spaces.Discrete(5), name, {}, output_type)) for name in (model, f"{model}_tf")
    )
    tf_backend.set_weights(torch_backend.get_weights())
    observations = to_tensors(batch_space(spaces.Dict(space.spaces, seed=0), 32).sample())
    torch.testing.assert_close(
        tf_backend.compute_outputs(observations), torch_backend.compute_outputs(observations), atol=1e-5, rtol=1e-5
    )


def test_parametric_logit_is_linear_in_the_observed_embedding():
    backend = make_backend(NetworkSpec(make_masked_space(3, embedding=2), spaces.Discrete(3), "kp_mask"))
    embeddings = np.float32([[[1, 0], [0, 1], [0.5, -1]]])
    observations = {"action_mask": np.ones((1, 3), np.int8), "avail_actions": embeddings, "state": np.ones((1, 2))}
    first, second, combined = backend.compute_logits(observations)[0]
    assert combined == pytest.approx(0.5 * first - second, abs=1e-6)
    assert first != second


@pytest.mark.parametrize("model", ["item_scorer", "legal_item_scorer"])
def test_item_scorers_are_permutation_equivariant_at_another_item_count(model):
    backend = make_backend(NetworkSpec(*make_batch(1)[0], model, output_type="scores"))
    observations, order = make_batch(2, item_count=24)[1], np.random.default_rng(0).permutation(24)
    permuted = {
        "action_mask": observations["action_mask"][:, order],
        "state": observations["state"][:, :, [*order, 24]],
    }
    assert np.allclose(backend.compute_logits(permuted), backend.compute_logits(observations)[:, order], atol=1e-5)


def test_multi_discrete_mask_has_one_entry_per_choice():
    action_space = spaces.MultiDiscrete([2, 3])
    weights = make_backend(NetworkSpec(make_masked_space(5), action_space, "kp_mask")).get_weights()
    assert len(weights["actor.embeddings"]) == 5
    with pytest.raises(InputError, match="length 5"):
        make_backend(NetworkSpec(make_masked_space(6), action_space, "kp_mask"))

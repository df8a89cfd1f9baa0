"""Functions shared by the ModelV2 and RLModule wrappers."""

from collections.abc import Mapping
from typing import cast

from torch import Tensor

from rlsuite.core.registry import load_object
from rlsuite.core.spaces import Space, get_action_mask
from rlsuite.core.types import TensorTree
from rlsuite.errors import InputError
from rlsuite.models.builder import NetworkSpec
from rlsuite.models.distributions import apply_action_mask, clamp_logit_range
from rlsuite.models.network import PolicyNetwork

# RLlib stores a wrapper's state dict itself, so the weights of its older checkpoints arrive here with format 1 names.
_UPGRADE_STATE_DICT = "rlsuite.storage.migration:upgrade_state_dict"


def build_rllib_network(
    model: str, observation_space: Space, action_space: Space, options: Mapping[str, object]
) -> PolicyNetwork:
    # RLlib's preprocessor passes a flattened space, and restores the dict before `forward`.
    observation_space = getattr(observation_space, "original_space", observation_space)
    network = cast(PolicyNetwork, NetworkSpec(observation_space, action_space, model, options).build_network())
    if network.is_stateful or network.frame_count > 1:
        raise InputError(f"the model {model} has a state, which the wrappers for RLlib's own algorithms do not pass on")
    network.register_load_state_dict_pre_hook(load_object(_UPGRADE_STATE_DICT))
    return network


def compute_distribution_inputs(
    network: PolicyNetwork, observations: TensorTree, with_values: bool = True
) -> tuple[Tensor, Tensor | None]:
    """Return masked logits [batch, output_count] as RLlib's own PPO can take them, and values [batch]."""
    outputs, values, _ = network(observations, with_values=with_values)
    return clamp_logit_range(apply_action_mask(outputs, get_action_mask(observations))), values

"""Builds a network from its name and options."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from rlsuite.core.agents import get_agent_traits
from rlsuite.core.frames import stack_frame_space
from rlsuite.core.json_values import parse_text_values
from rlsuite.core.registry import load_object
from rlsuite.core.signatures import get_parameters
from rlsuite.core.spaces import Space
from rlsuite.errors import InputError
from rlsuite.models import (
    AGENT_OPTIONS,
    FRAMEWORK_OPTION,
    GENERAL_MODELS,
    MODELS,
    MULTI_AGENT_MODEL,
    SOURCE_OPTION,
    ModelOptions,
    OutputType,
    is_external_model,
    resolve_model_name,
)
from rlsuite.models.agent_groups import list_policy_members
from rlsuite.models.agent_policies import AgentPolicies, CentralValues
from rlsuite.models.encoders import Encoder
from rlsuite.models.encoders.frames import FrameStackEncoder
from rlsuite.models.encoders.recurrent import RecurrentEncoder
from rlsuite.models.encoders.user import UserEncoder
from rlsuite.models.external import get_model_kind, load_model_class
from rlsuite.models.heads import MLPHead
from rlsuite.models.item_heads import RowScoringHead
from rlsuite.models.multi_agent import MultiAgentActors
from rlsuite.models.network import Network, PolicyNetwork, SingleAgentNetwork
from rlsuite.models.options import (
    COMMON_OPTION_NAMES,
    ActionScaleOptions,
    HistoryOptions,
    get_defaults,
    select_builtin_options,
    select_user_options,
    validate_option_names,
)
from rlsuite.models.squashed_gaussian import SquashedGaussianHead, SquashedGaussianNetwork

_CRITIC_HIDDEN = (64, 64)
_LOADING_OPTIONS = (SOURCE_OPTION, FRAMEWORK_OPTION)
_MODEL_V2_NETWORKS = {
    "TorchModelV2": "rlsuite.models.model_v2:TorchModelV2Network",
    "TFModelV2": "rlsuite.models.model_v2:TFModelV2Network",
}


class NetworkSpec(NamedTuple):
    """The arguments that define a network. `model` may have the suffix `_tf`. The spaces are those of one frame."""

    observation_space: Space
    action_space: Space
    model: str = "mlp"
    options: Mapping[str, object] = {}
    output_type: OutputType = "actor_critic"

    def build_network(self) -> Network:
        """Return the torch network, initialised from torch's global generator."""
        options = resolve_options(self.model, self.options)
        history, action_scale = HistoryOptions.from_options(options), ActionScaleOptions.from_options(options)
        if "agent_groups" in options:
            return self._build_agent_policies(options, history)
        options = {name: value for name, value in options.items() if name not in COMMON_OPTION_NAMES}
        network: Network
        if self.model == MULTI_AGENT_MODEL:
            self._refuse_memory(history, "use frame_stack")
            stacked_space = stack_frame_space(self.observation_space, history.frame_stack, is_multi_agent=True)
            network = MultiAgentActors(stacked_space, self.action_space, **options)
        elif is_external_model(self.model):
            network = self._build_external_network(options, history)
        else:
            network = self._build_builtin_network(options, history)
        network.frame_count = history.frame_stack
        if scale_options := action_scale.to_options():
            if not isinstance(network, SingleAgentNetwork) or self.output_type != "actor_critic":
                raise InputError(f"model.{min(scale_options)} needs --algo ppo")
            network.codec.set_scale(action_scale.action_center, action_scale.action_half_range)
        return network

    def _build_agent_policies(self, options: ModelOptions, history: HistoryOptions) -> Network:
        group_names, share_weights, is_central = map(options.pop, AGENT_OPTIONS)
        traits, critic = get_agent_traits(self.observation_space), None
        if traits.is_turn_based and history.frame_stack > 1:
            raise InputError("frame_stack is not supported in a turn-based game: use memory=gru")
        # Only the player who moves has an observation, so a turn-based game has no joint one.
        if is_central and (traits.global_state_size or not traits.is_turn_based):
            stacked_space = stack_frame_space(self.observation_space, history.frame_stack, is_multi_agent=True)
            hidden = options["hidden"] if isinstance(options.get("hidden"), list) else []
            critic = CentralValues(stacked_space, traits.global_state_size, hidden or _CRITIC_HIDDEN)
        # A global state need not hold what an agent observes or remembers.
        has_local_critic = critic is None or traits.global_state_size or history.memory

        def build_policy(agent: str) -> SingleAgentNetwork:
            output_type: OutputType = "actor_critic" if has_local_critic else "scores"
            spec = NetworkSpec(
                self.observation_space[agent], self.action_space[agent], self.model, options, output_type
            )
            return cast(SingleAgentNetwork, spec.build_network())

        members = list_policy_members(self.observation_space, self.action_space, group_names, share_weights)
        network = AgentPolicies(self.observation_space, members, build_policy, critic)
        network.frame_count = history.frame_stack
        return network

    def _build_builtin_network(self, options: ModelOptions, history: HistoryOptions) -> Network:
        encoder_class, head_class = _load_classes(self.model)
        if history.frame_stack > 1 and resolve_model_name("torch", self.model) not in GENERAL_MODELS:
            raise InputError(f"the model {self.model} does not support frame_stack: use --model mlp")
        if self.model == "legal_item_scorer" or self.model.endswith("_tf"):
            self._refuse_memory(history, "choose another model, in torch")
        arguments = self._asdict() | {"frame_count": history.frame_stack} | options
        parameter_names = get_parameters(encoder_class)
        encoder = encoder_class(**{name: arguments[name] for name in parameter_names})
        if history.frame_stack > 1 and "frame_count" not in parameter_names:
            encoder = FrameStackEncoder(encoder, history.frame_stack)
        return self._add_heads(encoder, head_class, {name: options[name] for name in get_defaults(head_class)}, history)

    def _build_external_network(self, options: ModelOptions, history: HistoryOptions) -> Network:
        model_class = load_model_class(self.model, options)
        options = {name: value for name, value in options.items() if name not in _LOADING_OPTIONS}
        if (kind := get_model_kind(model_class)) in _MODEL_V2_NETWORKS:
            if self.output_type == "squashed_gaussian":
                raise InputError(f"SAC does not support the {kind} {self.model}: write it as a torch.nn.Module")
            self._refuse_memory(history, "use frame_stack, or write it as a torch.nn.Module")
            space = stack_frame_space(self.observation_space, history.frame_stack, is_multi_agent=False)
            network_class = load_object(_MODEL_V2_NETWORKS[kind])
            return network_class(model_class, space, self.action_space, self.output_type, options)
        head_options = {}
        if "hidden" in options and "hidden" not in get_parameters(model_class):
            head_options["hidden"] = options.pop("hidden")
        encoder: Encoder = UserEncoder(model_class, self.observation_space, self.action_space, options)
        if history.frame_stack > 1:
            encoder = FrameStackEncoder(encoder, history.frame_stack)
        # Only a hidden layer can compare frames. Otherwise the user's module is the whole network.
        defaults: ModelOptions = {} if encoder.item_size or history.frame_stack > 1 else {"hidden": []}
        return self._add_heads(encoder, MLPHead, defaults | head_options, history)

    def _add_heads(self, encoder: Encoder, head_class: Any, options: ModelOptions, history: HistoryOptions) -> Network:
        if history.memory:
            encoder = RecurrentEncoder(encoder, history.memory, history.memory_size)
        if head_class is MLPHead and encoder.item_size:
            head_class = RowScoringHead
        network_class = PolicyNetwork
        if self.output_type == "squashed_gaussian":
            if head_class is not MLPHead:
                raise InputError(f"SAC does not support the model {self.model}, which scores choices: use --model mlp")
            head_class, network_class = SquashedGaussianHead, SquashedGaussianNetwork
        head = head_class(encoder, self.observation_space, self.action_space, **options)
        return network_class(encoder, head, self.action_space, self.output_type)

    def _refuse_memory(self, history: HistoryOptions, remedy: str) -> None:
        if history.memory:
            raise InputError(f"the model {self.model} does not support memory={history.memory}: {remedy}")


def resolve_options(model: str, options: Mapping[str, object]) -> ModelOptions:
    """Return `options` with every default filled in, so that a stored network does not depend on later defaults."""
    history, action_scale = HistoryOptions.from_options(options), ActionScaleOptions.from_options(options)
    agent_options = {name: options[name] for name in AGENT_OPTIONS if name in options}
    options = {name: value for name, value in options.items() if name not in (*COMMON_OPTION_NAMES, *AGENT_OPTIONS)}
    if is_external_model(model):
        resolved = _resolve_external_options(model, options)
    else:
        classes, resolved = [MultiAgentActors] if model == MULTI_AGENT_MODEL else _load_classes(model), {}
        hidden = MODELS[model].head_hidden if model in MODELS else None
        for model_class in classes:
            resolved |= select_builtin_options(model_class, {"hidden": hidden, **options} if hidden else options)
    validate_option_names(model, options, set(resolved))
    return resolved | history.to_options() | action_scale.to_options() | agent_options


def _resolve_external_options(model: str, options: ModelOptions) -> ModelOptions:
    model_class = load_model_class(model, options)
    if get_model_kind(model_class) in _MODEL_V2_NETWORKS:
        # Such a class may read any name from its `model_config`.
        return parse_text_values(options)
    resolved = select_user_options(model_class, options, reserved_names={"hidden", *_LOADING_OPTIONS})
    if "hidden" in options and "hidden" not in resolved:
        resolved |= select_builtin_options(MLPHead, options)
    resolved |= {name: options[name] for name in _LOADING_OPTIONS if name in options}
    validate_option_names(model, options, {*resolved, *get_defaults(model_class), "hidden"})
    return resolved


def _load_classes(model: str) -> list[type]:
    entry = MODELS[resolve_model_name("torch", model)]
    return [load_object(entry.encoder), load_object(entry.head)]

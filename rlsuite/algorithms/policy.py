"""RLlib's `Policy`, delegating to a learner."""

from collections.abc import Callable
from typing import ClassVar

from gymnasium import spaces
from ray.rllib.policy.policy import Policy, PolicySpec
from ray.rllib.policy.sample_batch import SampleBatch

from rlsuite.algorithms.supported_settings import get_network_options
from rlsuite.core.registry import load_object
from rlsuite.core.seeding import make_seed_sequence
from rlsuite.core.space_json import SpaceDescription, build_space, describe_space
from rlsuite.core.types import ArrayTree, FlatConfig, Metrics, PolicyState, State
from rlsuite.data.tensors import copy_to_tensors
from rlsuite.errors import InputError
from rlsuite.evaluation.inference import ObservationConverter
from rlsuite.learners import LEARNERS
from rlsuite.learners.base import Learner
from rlsuite.models.builder import NetworkSpec
from rlsuite.ray_runtime.devices import hide_unreserved_gpus
from rlsuite.storage.migration import upgrade_model_options, upgrade_policy_state
from rlsuite.storage.records import PreprocessorDescription

type PolicyOutput = tuple[ArrayTree, list[object], dict[str, object]]
"""Actions, recurrent states and extra outputs. The last is always empty."""
_SPACE_KEY = "_observation_space_description"
"""A stored policy's config has its space too, because RLlib's serialisation sorts keys and drops `state_key`."""


class LearnerPolicy(Policy):
    algo: ClassVar[str]
    """The key in `LEARNERS`."""

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space, config: FlatConfig) -> None:
        if _SPACE_KEY in config:
            observation_space = build_space(config[_SPACE_KEY])
        super().__init__(observation_space, action_space, config)
        hide_unreserved_gpus(config["framework"])
        model, worker_index, entry = config["model"], config.get("worker_index", 0), LEARNERS[self.algo]
        # `Policy.from_checkpoint` passes the config as stored, and version 0.1.0 ignored `fcnet_hiddens`.
        is_current = "_format_version" in config
        options = get_network_options(model) if is_current else upgrade_model_options(model["custom_model_config"])
        settings_class = entry.load_settings_class()
        # RLlib's dicts spell `lambda_` without the underscore.
        keys = {name: name.rstrip("_") for name in settings_class.model_fields}
        values = {name: config[key] for name, key in keys.items() if key in config}
        if config.get("num_env_runners") and values.get("precision") == "auto":
            # A sampler's device may lack bfloat16, and its log-probabilities must be those of the update.
            values["precision"] = "float32"
        self.seed = config["seed"] if config["stream_seed"] is None else config["stream_seed"]
        self.learner: Learner = load_object(entry.learner)(
            NetworkSpec(observation_space, action_space, model.get("custom_model") or "mlp", options),
            settings_class.model_construct(**values),
            make_seed_sequence(self.seed, "learner", worker_index),
            config["framework"],
            # Remote samplers act on their CPUs.
            "cuda" if config["num_gpus"] and not worker_index else "cpu",
        )
        self.set_preprocessors(None)

    def set_preprocessors(
        self,
        preprocessors: list[PreprocessorDescription] | None,
        raw_action_spaces: dict[str, SpaceDescription] | None = None,
    ) -> None:
        """Set how raw observations and actions are converted. RLlib passes a policy the converted spaces only."""
        self._preprocessors, supports_variable_size = preprocessors, self.learner.policy.network.supports_variable_size
        self._raw_action_spaces = raw_action_spaces
        self.converter = ObservationConverter(
            self.observation_space, self.action_space, preprocessors or (), supports_variable_size, raw_action_spaces
        )

    def compute_single_action(
        self,
        obs: ArrayTree = None,
        state: list[PolicyState] | None = None,
        *,
        info: ArrayTree = None,
        input_dict: ArrayTree = None,
        explore: bool | None = None,
        **_: object,
    ) -> PolicyOutput:
        if input_dict is not None:
            obs, info = input_dict[SampleBatch.OBS], input_dict.get(SampleBatch.INFOS, info)
        batch, is_single = self.converter.convert_observation(obs, info)
        if not is_single:
            raise InputError("compute_single_action takes one observation; pass a batch to compute_actions")
        if not state or not self.is_recurrent():
            return self._select_actions(batch, explore, is_single), [], {}
        actions, next_state = self._get_policy_function(explore)(batch, state[0])
        return self.converter.convert_actions(actions, is_single), [next_state], {}

    def compute_actions(
        self,
        obs_batch: ArrayTree,
        state_batches: object = None,
        prev_action_batch: object = None,
        prev_reward_batch: object = None,
        info_batch: ArrayTree = None,
        episodes: object = None,
        explore: bool | None = None,
        timestep: int | None = None,
        **keywords: object,
    ) -> PolicyOutput:
        """`obs_batch` is a list of observations, or a batch as a vector environment returns it."""
        infos = keywords.get("info") if info_batch is None else info_batch
        # `SampleBatch` stores a list of dicts as an array of objects.
        if isinstance(obs_batch, list) or getattr(obs_batch, "dtype", None) == "object":
            batch = self.converter.convert_rows(list(obs_batch), infos)
        else:
            batch, is_single = self.converter.convert_observation(obs_batch, infos)
            if is_single:
                raise InputError("compute_actions takes a batch; pass one observation to compute_single_action")
        return self._select_actions(batch, explore), [], {}

    def compute_matching_actions(self, observation: ArrayTree, info: ArrayTree, explore: bool | None) -> ArrayTree:
        """Return one action for one observation, and a batch for a batch."""
        batch, is_single = self.converter.convert_observation(observation, info)
        return self._select_actions(batch, explore, is_single)

    def _select_actions(self, batch: ArrayTree, explore: bool | None, is_single: bool = False) -> ArrayTree:
        if self.is_recurrent():
            raise InputError(
                "this policy has a state: call compute_single_action with state=policy.get_initial_state()"
            )
        return self.converter.convert_actions(self._get_policy_function(explore)(batch)[0], is_single)

    def _get_policy_function(self, explore: bool | None) -> Callable[..., tuple[ArrayTree, PolicyState]]:
        return self.learner.select_exploring_actions if explore else self.learner.policy.select_greedy_actions

    def is_recurrent(self) -> bool:
        network = self.learner.policy.network
        return network.is_stateful or network.frame_count > 1

    def get_initial_state(self) -> list[PolicyState]:
        """The one entry is opaque: pass back what `compute_single_action` returned."""
        return [None] if self.is_recurrent() else []

    def learn_on_batch(self, samples: SampleBatch) -> Metrics:
        self.learner.update(copy_to_tensors(dict(samples), self.learner.device))
        return {"learner_stats": self.learner.get_metrics()}

    def get_weights(self) -> State:
        return self.learner.get_inference_state()

    def set_weights(self, weights: State) -> None:
        self.learner.set_inference_state(weights)

    def get_state(self) -> State:
        return (
            super().get_state() | self._describe_spaces(self.config) | {"training": self.learner.get_training_state()}
        )

    def get_inference_checkpoint(self, config: FlatConfig) -> State:
        """Return a state for `Policy.from_state`, with the plain `config` and without optimisers or replay."""
        return self._describe_spaces(config) | {"weights": self.get_weights()}

    def _describe_spaces(self, config: FlatConfig) -> State:
        config = config | {_SPACE_KEY: describe_space(self.observation_space)}
        return {
            "policy_spec": PolicySpec(type(self), self.observation_space, self.action_space, config).serialize(),
            "preprocessors": self._preprocessors,
            "raw_action_spaces": self._raw_action_spaces,
        }

    def set_state(self, state: State) -> None:
        if "private" in state:
            upgraded = upgrade_policy_state(state)
            preprocessors = state.get("forms")
            state = {"weights": upgraded["inference"], "training": upgraded["training"], "preprocessors": preprocessors}
        if self._preprocessors is None:
            # There is no sampler, and so no environment, after `Policy.from_checkpoint`.
            self.set_preprocessors(state.get("preprocessors"), state.get("raw_action_spaces"))
        self.set_weights(state["weights"])
        if "training" in state and not self.config.get("worker_index") and not self.config["in_evaluation"]:
            self.learner.set_training_state(state["training"])

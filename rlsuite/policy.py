"""A stored policy as users load it. Loading starts no Ray and unpickles nothing."""

import os
from pathlib import Path

import numpy as np
from gymnasium import spaces

from rlsuite.core.actions import ActionConverter
from rlsuite.core.json_values import as_json
from rlsuite.core.space_json import build_space, describe_space
from rlsuite.core.spaces import Space, flatten_state, get_action_mask, get_observation_state, get_shapes, get_state_keys
from rlsuite.core.tree import count_rows
from rlsuite.core.types import ArrayTree, EnvConfig, PolicyState
from rlsuite.envs import make_vector_env
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.observations import SINGLE_AGENT_KEY, ObservationPreprocessor
from rlsuite.errors import InputError
from rlsuite.evaluation.inference import ObservationConverter, describe_preprocessors, describe_raw_actions
from rlsuite.evaluation.state_shapes import get_state_shape, is_state_compatible
from rlsuite.learners.execution.backend import build_backend
from rlsuite.models.builder import NetworkSpec, resolve_options
from rlsuite.models.network import Network
from rlsuite.settings import validate_name
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.records import PolicyRecord, PolicyVersion
from rlsuite.storage.run_directory import find_trial_directory
from rlsuite.storage.trial_directory import read_run_id
from rlsuite.storage.trust import list_external_code, validate_trust


class TrainedPolicy:
    """The network of `record` in torch, whichever framework trained it. `load_weights` fills it."""

    def __init__(self, trial_directory: Path, record: PolicyRecord) -> None:
        self.trial_directory, self.env, self.env_config = trial_directory, record.env, record.env_config
        self.model = record.model
        self.observation_space, self.action_space = (
            build_space(record.observation_space),
            build_space(record.action_space),
        )
        spec = NetworkSpec(self.observation_space, self.action_space, record.model, record.options, record.head)
        self.backend = build_backend(spec, np.random.default_rng(0))
        self.supports_variable_size = self.backend.network.supports_variable_size
        self._converter = ObservationConverter(
            self.observation_space,
            self.action_space,
            record.forms,
            self.supports_variable_size,
            record.raw_action_spaces,
        )
        self.action_converters = self._converter.action_converters
        """By agent, where the environment's actions differ from the network's."""
        self._flattened_space = _find_flattened_space(record, self.observation_space, self.action_space)
        self._state: PolicyState = None

    def load_weights(self, version: PolicyVersion) -> None:
        validate_name("policy", version, ("best", "last"))
        self.backend.set_weights(PolicyDirectory(self.trial_directory).read_weights(version))

    @property
    def network(self) -> Network:
        """The torch module."""
        return self.backend.network

    def select_actions(
        self, observations: ArrayTree, state: PolicyState = None, episode_start: np.ndarray | None = None
    ) -> tuple[ArrayTree, PolicyState]:
        """The greedy `PolicyFunction`, for converted observations."""
        return self.backend.select_greedy_actions(self._flatten_if_needed(observations), state, episode_start)

    def compute_logits(self, observations: ArrayTree) -> np.ndarray:
        """Return the masked logits [batch, action] for converted observations, up to a constant per row."""
        return self.backend.compute_logits(self._flatten_if_needed(observations))

    def _flatten_if_needed(self, observations: ArrayTree) -> ArrayTree:
        if self._flattened_space is None or not isinstance(state := get_observation_state(observations), dict):
            return observations
        flat_state = flatten_state(state, get_state_keys(self._flattened_space))
        return observations | {"state": flat_state} if isinstance(self.observation_space, spaces.Dict) else flat_state

    def act(self, observation: ArrayTree, mask: ArrayTree | None = None) -> ArrayTree:
        """Return the greedy action for one observation or a batch. Several agents take a dict with any of them.

        The action has the environment's own format.
        If the environment gives its mask separately, pass that `mask`, or the `info` that holds it.
        """
        batch, is_single = self._converter.convert_observation(observation, mask)
        if self.supports_variable_size and not self.network.has_variable_actions:
            self._validate_mask_length(get_action_mask(batch))
        if self._state is not None and count_rows(self._state) != count_rows(batch):
            raise InputError(f"the policy has the state of {count_rows(self._state)} episodes: call reset() first")
        actions, self._state = self.select_actions(batch, self._state)
        return self._converter.convert_actions(actions, is_single)

    def _validate_mask_length(self, mask: np.ndarray | None) -> None:
        if mask is not None and mask.shape[1:] != (shape := self.observation_space["action_mask"].shape):
            raise InputError(f"this policy has {shape[0]} actions at any size, but the mask has {mask.shape[1]}")

    def reset(self) -> None:
        """Clear the state that `act` keeps for a stateful network. Call it when an episode begins."""
        self._state = None

    def validate_spaces(self, env: BatchedEnv) -> None:
        """Raise `InputError` if the network cannot take the observations or give the actions of `env`."""
        spaces_pair = self._flattened_space or self.observation_space, env.single_observation_space
        shapes = [get_shapes(space) for space in spaces_pair]
        is_compatible = shapes[0] == shapes[1]
        if self.supports_variable_size:
            keys = [set(tree) if isinstance(tree, dict) else set() for tree in shapes]
            expected_shape, shape = map(get_state_shape, spaces_pair)
            is_compatible = keys[0] == keys[1] and is_state_compatible(
                shape, expected_shape, supports_variable_size=True
            )
        action_sizes = [get_shapes(space, spaces.flatdim) for space in (self.action_space, env.single_action_space)]
        if action_sizes[0] != action_sizes[1] and not self.network.has_variable_actions:
            raise InputError(f"this policy's actions have another shape than {env.single_action_space}")
        if not is_compatible:
            raise InputError(f"this policy takes observations of shape {shapes[0]}, not {shapes[1]}")


def _find_flattened_space(record: PolicyRecord, observation_space: Space, action_space: Space) -> Space | None:
    """Return the environment's keyed space, if the network was stored with a flat state in its place."""
    for agent, description, has_separate_mask in record.forms:
        if agent == SINGLE_AGENT_KEY and not get_state_keys(observation_space):
            converter = ActionConverter(action_space)
            space = ObservationPreprocessor(build_space(description), converter, has_separate_mask).space
            return space if get_state_keys(space) else None
    return None


def load_policy(
    run: str | os.PathLike[str], which: PolicyVersion = "best", *, trust_code: bool = False
) -> TrainedPolicy:
    """Return the `best` or `last` policy of a trial directory, or of a run's best trial.

    `trust_code` allows importing code that the policy names and that this user has not trained with.
    """
    directory = find_trial_directory(run)
    record = PolicyDirectory(directory).read_record()
    if not trust_code and (names := list_external_code(model_options=record.options, specs=[record.model])):
        validate_trust(names, read_run_id(directory))
    policy = TrainedPolicy(directory, record)
    policy.load_weights(which)
    return policy


def describe_policy(spec: NetworkSpec, env: str, env_config: EnvConfig) -> PolicyRecord:
    """Return the record of a network that acts in `env`."""
    with make_vector_env(env, 1, env_config) as vector_env:
        preprocessors = vector_env.preprocessors
    return PolicyRecord(
        model=spec.model,
        options=resolve_options(spec.model, spec.options),
        head=spec.output_type,
        env=env,
        env_config=as_json(env_config),
        forms=describe_preprocessors(preprocessors),
        observation_space=describe_space(spec.observation_space),
        action_space=describe_space(spec.action_space),
        raw_action_spaces=describe_raw_actions(preprocessors),
    )

"""`--init-from`: checks a stored policy against a new trial, and loads it into that trial's learner."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from rlsuite.core.spaces import Space, get_shapes
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.trial_directory import read_manifest

if TYPE_CHECKING:
    from rlsuite.learners.base import Learner

_CRITIC_PREFIX = "critic."


def validate_initial_policy(experiment: Experiment, trial_directory: Path) -> None:
    """Raise `InputError` unless the stored weights fit the training environment of `experiment`."""
    from rlsuite.models.builder import NetworkSpec
    from rlsuite.policy import TrainedPolicy

    directory, task = PolicyDirectory(trial_directory), experiment.task
    record, weights = directory.read_record(), directory.read_weights("best")
    policy = TrainedPolicy(trial_directory, record)
    with make_vector_env(task.env, 1, task.training_env_config) as env:
        observation_space, action_space = env.single_observation_space, env.single_action_space
        mismatch = InputError(
            f"--init-from {trial_directory} has a {record.model} network for "
            f"{_describe_spaces(policy.observation_space, policy.action_space)}, which does not fit "
            f"{_describe_spaces(observation_space, action_space)}"
        )
        try:
            policy.validate_spaces(env)
        except InputError:
            raise mismatch from None
    if type(action_space) is not type(policy.action_space):
        raise mismatch
    # A network that takes any number of items still has a fixed number of features for each.
    network = NetworkSpec(observation_space, action_space, record.model, record.options, record.head).build_network()
    if any(name not in weights or weights[name].shape != tensor.shape for name, tensor in network.named_parameters()):
        raise mismatch


def print_transfer_notice(trial_directory: Path, algorithms: set[str]) -> None:
    """Say what is copied, if one of the new trials' `algorithms` did not train the stored policy."""
    manifest = read_manifest(trial_directory)
    if manifest and (others := algorithms - {source := manifest.config.settings.get("algo")}):
        print(
            f"--init-from: {source} trained this policy, so {' and '.join(sorted(others))} takes its encoder and "
            "actor, and learns any critic anew.",
            file=sys.stderr,
        )


def load_initial_policy(learner: "Learner", trial_directory: Path) -> None:
    """Copy the stored weights that mean the same in `learner` into its policy and that policy's target."""
    directory, weights = PolicyDirectory(trial_directory), learner.policy.get_weights()
    # PPO's critic and DQN's dueling stream have equal shapes, but predict in different units.
    has_same_critic = directory.read_record().head == learner.spec.output_type
    for name, array in directory.read_weights("best").items():
        is_shared = name in weights and weights[name].shape == array.shape
        if is_shared and (has_same_critic or not name.startswith(_CRITIC_PREFIX)):
            weights[name] = array
    learner.policy.set_weights(weights)
    learner.has_initial_policy = True
    if target := learner.targets.get("policy"):
        target.set_weights(weights)


def _describe_spaces(observation_space: Space, action_space: Space) -> str:
    return f"observations of shape {get_shapes(observation_space)} and the actions {action_space}"

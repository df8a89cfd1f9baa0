"""Tries a task's environment and network once, so that their faults show before Ray starts."""

import numpy as np

from rlsuite.core.spaces import sample_random_actions
from rlsuite.envs import make_vector_env
from rlsuite.envs.adapters.seeded import SeededBatch
from rlsuite.errors import InputError
from rlsuite.experiment.options import TrialOptions
from rlsuite.learners import LEARNERS
from rlsuite.learners.settings import MAPPOSettings
from rlsuite.models import is_external_model
from rlsuite.storage.records import Task


def validate_task(task: Task, options: TrialOptions) -> None:
    """This also leaves compiled dynamics in Numba's cache for the workers."""
    settings = LEARNERS[options.algo].load_settings_class().model_construct(**task.learner)
    with make_vector_env(task.env, 1, task.training_env_config) as env:
        observation_space, action_space = env.single_observation_space, env.single_action_space
        settings.validate_spaces(observation_space, action_space)
        env.step(sample_random_actions(action_space, env.reset(seed=0)[0], np.random.default_rng(0)))
        if (options.env_processes or 1) > 1 and not isinstance(env, SeededBatch):
            raise InputError(f"--env-processes has no effect on {env.name}, which is vectorized: use --workers")
        if task.learner.get("prefill"):
            env.reset_to_prefill_states()
        if settings.instance_group_size > 1:
            env.restart_in_groups(2)
        has_custom_agents = isinstance(settings, MAPPOSettings) and bool(settings.groups or env.preprocessors)
    # Building the network imports torch, which the driver of a sweep otherwise never does.
    if has_custom_agents or _may_refuse_network(task, options):
        from rlsuite.learners.validation import validate_network
        from rlsuite.models.builder import NetworkSpec

        spec = NetworkSpec(observation_space, action_space, task.model, task.model_options)
        validate_network(options.algo, spec, settings, options.framework)


def _may_refuse_network(task: Task, options: TrialOptions) -> bool:
    if options.model_options or options.memory or options.frame_stack or is_external_model(task.model):
        return True
    return task.model in ("cnn", "attention") or (options.algo == "sac" and task.model != "mlp")

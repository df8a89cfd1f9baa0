"""Trains an experiment's recipe without Ray."""

from rlsuite.core.registry import load_object
from rlsuite.data.collector import RolloutCollector
from rlsuite.envs import make_vector_env
from rlsuite.learners import LEARNERS
from rlsuite.models.builder import NetworkSpec


def build_learner(experiment):
    """Return the untrained learner of `experiment`, and a collector on its training environment."""
    task, entry = experiment.task, LEARNERS[experiment.algo]
    settings = entry.load_settings_class()(**task.learner)
    env = make_vector_env(task.env, settings.num_envs, task.training_env_config)
    spec = NetworkSpec(env.single_observation_space, env.single_action_space, task.model, task.model_options)
    learner = load_object(entry.learner)(spec, settings, experiment.seed, experiment.framework)
    return learner, RolloutCollector(env, experiment.seed)


def train_learner(learner, collector, step_count):
    while learner.step_count < step_count:
        learner.update(learner.sample(collector))

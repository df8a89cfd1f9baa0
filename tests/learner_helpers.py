"""Builds learners and networks without Ray."""

import numpy as np

from rlsuite.core.registry import load_object
from rlsuite.data.collector import RolloutCollector
from rlsuite.envs.adapters.gymnasium import vectorize_env
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.learners import LEARNERS
from rlsuite.learners.execution.backend import build_backend
from rlsuite.models.builder import NetworkSpec
from rlsuite.policy import describe_policy
from rlsuite.storage.policies import PolicyDirectory


def make_learner(create_env, algo, framework="torch", model="mlp", seed=0, model_options=None, **settings):
    """Return a learner, and a collector on `num_envs` copies of `create_env()`."""
    settings = LEARNERS[algo].load_settings_class()(**settings)
    env = vectorize_env(create_env, settings.num_envs)
    spec = NetworkSpec(env.single_observation_space, env.single_action_space, model, model_options or {})
    return load_object(LEARNERS[algo].learner)(spec, settings, seed, framework), RolloutCollector(env, seed)


def make_backend(spec, weight_std=0.2):
    """Return the network of `spec` with random weights, in TensorFlow if its name says so."""
    framework = "tf2" if spec.model.endswith("_tf") else "torch"
    return randomize_weights(build_backend(spec, np.random.default_rng(0), framework), weight_std)


def randomize_weights(backend, std=0.5):
    """Networks start with equal logits, which would hide most errors."""
    rng, weights = np.random.default_rng(0), backend.get_weights()
    for name in backend.parameter_names:
        weights[name] = std * rng.standard_normal(weights[name].shape, np.float32)
    backend.set_weights(weights)
    return backend


def save_policy(trial_directory, spec, weights, env, env_config):
    """Write what `load_policy(trial_directory)` reads."""
    PolicyDirectory(trial_directory).write_record(describe_policy(spec, env, env_config))
    PolicyDirectory(trial_directory).write_weights("best", weights)


def train_and_score(learner, collector, iteration_count):
    """Return the greedy policy's mean return in 256 new episodes."""
    for _ in range(iteration_count):
        learner.update(learner.sample(collector))
    with collector.env.with_num_envs(256) as env:
        return run_episodes(env, learner.policy.select_greedy_actions, seed=1).returns.mean()

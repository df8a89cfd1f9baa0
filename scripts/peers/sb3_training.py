"""Runs a job with any algorithm that has SB3's interface. A job with a `target` is timed to that score."""

import sys
import time
from functools import partial

import gymnasium
import numpy as np
import plain_envs
from protocol import SteadyStateTimer, print_result
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize, sync_envs_normalization

# DQN's `exploration_fraction` is relative to this.
TOTAL_TIMESTEPS = 10**8


def compute_mean_score(envs, select_actions):
    observations = {env: env.reset(seed=seed)[0] for seed, env in enumerate(envs)}
    while observations:
        steps = {env: env.step(action) for env, action in zip(observations, select_actions(observations), strict=True)}
        observations = {env: step[0] for env, step in steps.items() if not (step[2] or step[3])}
    return float(np.mean([env.score for env in envs]))


class RolloutCallback(BaseCallback):
    def _on_step(self):
        return True


class SpeedCallback(RolloutCallback):
    """Prints the steady-state result and exits."""

    def __init__(self, job):
        super().__init__()
        self.timer = SteadyStateTimer(job["time"])

    def _on_rollout_start(self):
        env_steps = self.model.num_timesteps
        has_updated = env_steps > getattr(self.model, "learning_starts", 0)
        if has_updated and self.timer.record_round(env_steps):
            print_result(self.timer.result)
            sys.exit()


class TargetCallback(RolloutCallback):
    """Evaluates between rollouts, off the CPU clock. At the target or the timeout, it prints the result and exits."""

    def __init__(self, job, make_env):
        super().__init__()
        self.job, self.target = job, job["target"]
        self.evaluation_envs = [make_env() for _ in range(job["episodes"])]
        if self.target == "best fit":
            self.target = compute_mean_score(
                self.evaluation_envs, lambda observations: [env.select_best_fit() for env in observations]
            )
        self.seconds = self.last_evaluation_seconds = 0
        self.best_score, self.start_time = -np.inf, time.process_time()

    def select_greedy_actions(self, observations):
        is_masked = self.job["algo"] == "MaskablePPO"
        masks = {"action_masks": np.array([env.mask for env in observations])} if is_masked else {}
        return self.model.predict(np.array(list(observations.values())), deterministic=True, **masks)[0]

    def score_policy(self):
        if type(self.evaluation_envs[0]).__module__ == plain_envs.__name__:
            return compute_mean_score(self.evaluation_envs, self.select_greedy_actions)
        # Any other environment's score is its return. SB3's own evaluation also carries a recurrent state.
        envs = DummyVecEnv([lambda env=env: env for env in self.evaluation_envs])
        envs.seed(0)
        if normalizer := self.model.get_vec_normalize_env():
            envs = VecNormalize(envs, training=False, norm_obs=normalizer.norm_obs, norm_reward=False)
            sync_envs_normalization(normalizer, envs)
        return float(evaluate_policy(self.model, envs, len(self.evaluation_envs), warn=False)[0])

    def _on_rollout_start(self):
        self.seconds += time.process_time() - self.start_time
        if self.seconds - self.last_evaluation_seconds >= self.job.get("evaluate_every", 0):
            self.best_score, self.last_evaluation_seconds = max(self.best_score, self.score_policy()), self.seconds
        if self.best_score >= self.target or self.seconds >= self.job["time"]:
            usage = {"train_seconds": self.seconds, "env_steps": self.model.num_timesteps}
            print_result({"score": self.best_score, "target": self.target, **usage})
            sys.exit()
        self.start_time = time.process_time()


def run_job(job, algorithm_class, policy_kwargs):
    env_class = getattr(plain_envs, job["env"], None) or partial(gymnasium.make, job["env"], disable_env_checker=True)
    make_env = partial(env_class, **job.get("config", {}))
    envs = DummyVecEnv([make_env] * job["num_envs"])
    if job.get("normalize_rewards"):
        envs = VecNormalize(envs, norm_obs=job.get("normalize_observations", False), gamma=job["settings"]["gamma"])
    policy = job.get("policy", "MlpPolicy")
    model = algorithm_class(
        policy, envs, seed=job["seed"], device="cpu", policy_kwargs=policy_kwargs, **job["settings"]
    )
    model.set_logger(Logger(None, []))
    callback = TargetCallback(job, make_env) if "target" in job else SpeedCallback(job)
    model.learn(TOTAL_TIMESTEPS, callback, log_interval=None)

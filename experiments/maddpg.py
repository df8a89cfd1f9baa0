"""Can agents that each see only their own observation learn to cooperate, or to win?"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import Field

import rlsuite
from rlsuite.cli import run_file
from rlsuite.core.agents import get_agent_traits
from rlsuite.core.spaces import Space
from rlsuite.core.types import EnvConfig, FlatConfig, PolicyFunction
from rlsuite.envs import MULTI_AGENT, EnvName, make_vector_env
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task
from rlsuite.experiments import _mappo
from rlsuite.learners import MULTI_AGENT_ALGORITHMS
from rlsuite.learners.settings import get_replay_capacity
from rlsuite.models import GENERAL_MODELS
from rlsuite.problems.multi_agent.problem import TournamentProblem
from rlsuite.problems.multi_agent.rules import RULES

COMMON: FlatConfig = {
    "num_envs": 256,
    "train_batch_size": 64,
    "steps_per_update": 85,
    "learning_starts": 10_000,
    "lr": 0.005,
    "actor_lr": 0.003,
    "lr_halving_steps": 1_000_000,
    "n_step": 3,
    "policy_delay": 2,
    "tau": 0.05,
    "exploration_noise": 0.3,
    "output_penalty": 0.01,
    "share_weights": True,
}
# Where a reward comes many steps after its cause, the actors must learn more slowly than the critics.
DELAYED_REWARD = {
    "n_step": 5,
    "lr": 0.003,
    "actor_lr": 0.001,
    "tau": 0.02,
    "lr_halving_steps": 2_000_000,
    "exploration_noise": 0.6,
}
# With the default width, spread stops improving after a minute.
WIDE_LAYERS = [96, 96]
MODEL_PRESETS = {"simple_spread": {"hidden": WIDE_LAYERS}}
# A particle reaches any position within ten steps, and a longer horizon only adds variance to the targets.
TASK_PRESETS: dict[str, FlatConfig] = {
    "simple_spread": {
        "gamma": 0.8,
        "steps_per_update": 42,
        "lr": 0.004,
        "tau": 0.1,
        "exploration_noise": 0.5,
        "critic_hidden": WIDE_LAYERS,
    },
    "simple_speaker_listener": {
        "gamma": 0.8,
        "n_step": 5,
        "critic_hidden": [64] * 3,
        "lr_halving_steps": 300_000,
        "train_batch_size": 128,
        "grad_clip": 0.5,
    },
    "simple_adversary": {"gamma": 0.85},
    "simple_tag": {"gamma": 0.9, "reward_scale": 0.1},
    "give_way": {**DELAYED_REWARD, "gamma": 0.97},
    "pong": {**DELAYED_REWARD, "gamma": 0.98},
}
# External environments step serially, so each step gets more updates.
EXTERNAL = {"num_envs": 16, "steps_per_update": 8, "learning_starts": 2000, "gamma": 0.9, "lr_halving_steps": 100_000}


def get_env_config(algo: str, env: str, overrides: EnvConfig) -> EnvConfig:
    """Return `overrides` with the environment settings that `algo` prefers."""
    return overrides if algo == "maddpg" else _mappo.ENV_PRESETS.get(env, {}) | overrides


def apply_presets(task: Task, algo: str, spaces: tuple[Space, Space], is_contest: bool = False) -> Task:
    """Return `task` with the defaults of `algo` for its environment and model. `custom_env` uses them too."""
    is_builtin = task.env in MULTI_AGENT
    if algo != "maddpg":
        return replace(
            task,
            model_options=_mappo.get_model_options(task.env, task.model, is_contest),
            learner=_mappo.get_preset(task.env, *spaces, is_contest),
            evaluate_every=500_000 if is_builtin else 100_000,
        )
    return replace(
        task,
        model="actors",
        model_options=MODEL_PRESETS.get(task.env, {}),
        learner=COMMON | TASK_PRESETS.get(task.env, EXTERNAL) | {"replay_capacity": get_replay_capacity(spaces[0])},
        evaluate_every=200_000 if is_builtin else 20_000,
    )


def validate_model(algo: str, model: str | None) -> None:
    if model and (algo == "maddpg") != (model == "actors"):
        raise InputError(f"--algo {algo} does not support --model {model}")


class MADDPG(Experiment):
    """Train MADDPG, MAPPO or IPPO on a cooperative or competitive PettingZoo task.

    The paper's plain MADDPG is --set share_weights=false n_step=1 policy_delay=1, and DDPG --set local_critics=all.
    """

    algorithms = MULTI_AGENT_ALGORITHMS
    models = ("actors", *GENERAL_MODELS)
    default_time = 300
    space = {
        "lr": (5e-4, 0.01),
        "actor_lr": (2e-4, 0.005),
        "tau": (0.005, 0.1),
        "exploration_noise": (0.1, 1),
        "lambda_": [0.6, 0.8, 0.95],
        "num_epochs": [1, 2, 4],
    }

    env: EnvName = Field("simple_spread", description=f"{', '.join(MULTI_AGENT)}, or a module with a parallel_env")
    episodes: int = Field(1000, ge=1, le=100_000, description="episodes in each final metric")
    against: Path | None = Field(None, description="in a competitive task, another run to play against at the end")

    def define(self) -> Task:
        validate_model(self.algo, self.model)
        env_config = get_env_config(self.algo, self.env, self.env_config)
        with make_vector_env(self.env, 1, env_config) as env:
            env_config = env.settings.model_dump() if self.env in MULTI_AGENT else env_config
            spaces = env.single_observation_space, env.single_action_space
        if get_agent_traits(spaces[0]).is_turn_based:
            raise InputError(f"{self.env} is turn-based: use rlsuite train custom_env --env {self.env}")
        return apply_presets(Task(self.env, env_config, model="mlp"), self.algo, spaces)

    def create_problem(self) -> TournamentProblem:
        validation_episode_count = 500 if self.env in MULTI_AGENT else 50
        load_opponent = partial(self._load_opponent, self.against) if self.against else None
        return TournamentProblem(self.env, self.task.env_config, self.episodes, validation_episode_count, load_opponent)

    def _load_opponent(self, run: Path) -> PolicyFunction:
        if self.env not in RULES or not RULES[self.env].script:
            raise InputError(f"--against requires a built-in competitive task, and {self.env} is not one")
        opponent = rlsuite.load_policy(run)
        if (opponent.env, opponent.env_config) != (self.env, self.task.env_config):
            raise InputError(f"{run} was trained on {opponent.env} with {opponent.env_config}, which is another game")
        return opponent.select_actions


if __name__ == "__main__":
    run_file(MADDPG)

"""How long a snake can DQN grow?"""

from typing import Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.types import FlatConfig
from rlsuite.envs.snake.settings import ObservationType, SnakeSettings
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task
from rlsuite.learners.settings import get_replay_capacity
from rlsuite.problems.snake import SnakeProblem

TUNED: FlatConfig = {
    "num_envs": 256,
    "train_batch_size": 512,
    "steps_per_update": 256,
    "replay_capacity": 300_000,
    "lr": 0.003,
    "lr_halving_steps": 2_000_000,
    "reward_scale": 0.1,
    # A game lasts tens of thousands of steps, and one random move can end it.
    "epsilon_end": 0.0001,
}
# A snake encloses itself long before it collides, which needs a long horizon. Binary features cannot show that.
SPATIAL = {**TUNED, "gamma": 0.99, "n_step": 20, "final_reward_scale": 10, "epsilon_steps": 200_000}
BINARY_FEATURES = {
    **TUNED,
    "gamma": 0.9,
    "n_step": 1,
    "final_reward_scale": 3,
    "epsilon_steps": 10_000,
    "target_update_every": 20,
}
# From pixels, even the direction of the food must be learned, which takes far more exploration.
GRID = {
    **TUNED,
    "num_envs": 128,
    "train_batch_size": 128,
    "steps_per_update": 64,
    "lr": 0.002,
    "gamma": 0.95,
    "n_step": 3,
    "epsilon_steps": 200_000,
    "epsilon_end": 0.002,
}
GRID_NETWORK = {"channels": [16, 16], "width": 128}
TUTORIAL: FlatConfig = {
    "num_envs": 1,
    "schedule": "tutorial",
    "train_batch_size": 1000,
    "learning_starts": 0,
    "lr": 1e-4,
    "gamma": 0.9,
    "n_step": 1,
    "double_q": False,
    "target_update_every": 0,
    "epsilon_start": 0.4,
    "epsilon_end": 0,
    "epsilon_steps": 8000,
}
# Without the tutorial's own rule against stalling, its snake learns to circle.
TUTORIAL_STARVATION = {"starve_per_length": 100, "starve_penalty": -10}
# Validations count against the budget, so their games are few and truncated.
VALIDATION_GAME_COUNT, VALIDATION_MAX_STEPS = 32, 50_000


class SnakeDQN(Experiment):
    """Learn Snake with DQN, and score the mean of greedy games on the full board.

    For another board, try --set env.width=10 env.height=10.
    """

    algorithms = ("dqn",)
    default_time = 300
    space = {"lr": (3e-4, 0.01), "gamma": [0.95, 0.99, 0.995], "n_step": [3, 12, 20], "final_reward_scale": (1, 20)}
    training_settings = ("preset", "curriculum", "env.curriculum", "env.rehearsal")

    preset: Literal["tuned", "classic"] = Field("tuned", description="classic is the tutorial recipe, its target fixed")
    observation: ObservationType | None = Field(None, description="the observation type (default: spatial)")
    curriculum: bool | None = Field(None, description="begin on small boards (default: yes, but not in classic)")
    games: int = Field(200, ge=1, le=10_000, description="greedy games in the final score")

    def define(self) -> Task:
        if self.observation and "observation" in self.env_config:
            raise InputError("--observation and env.observation set the same value: drop one")
        is_tutorial = self.preset == "classic"
        flags = {
            "observation": self.observation or ("classic" if is_tutorial else "spatial"),
            "curriculum": not is_tutorial if self.curriculum is None else self.curriculum,
        }
        settings = SnakeSettings.from_mapping(flags | self.env_config, "environment setting")
        training_only: FlatConfig = {"rehearsal": 0.6 if settings.observation == "spatial" else 0.0}
        if is_tutorial:
            learner, evaluate_every = TUTORIAL, 10_000
            training_only |= TUTORIAL_STARVATION
        elif settings.observation == "spatial":
            learner, evaluate_every = SPATIAL, 4_000_000
        elif settings.observation == "grid":
            capacity = get_replay_capacity(spaces.Box(0, 255, (settings.height, settings.width, 4), np.uint8))
            learner, evaluate_every = GRID | {"replay_capacity": capacity}, 200_000
        else:
            learner, evaluate_every = BINARY_FEATURES, 500_000
        has_tutorial_network = is_tutorial or settings.observation == "classic"
        model = self.model or ("cnn" if settings.observation == "grid" and self.framework == "torch" else "mlp")
        return Task(
            env="Snake-v0",
            env_config=settings.model_dump(exclude={"curriculum", "rehearsal"}),
            training_only=training_only | settings.model_dump(include={*self.env_config, "curriculum"}),
            model=model,
            model_options=GRID_NETWORK if model == "cnn" else {"hidden": [256] if has_tutorial_network else [128, 64]},
            learner=learner | {"dueling": not has_tutorial_network},
            evaluate_every=evaluate_every,
        )

    def create_problem(self) -> SnakeProblem:
        task = self.task
        return SnakeProblem(task.env, task.env_config, self.games, VALIDATION_GAME_COUNT, VALIDATION_MAX_STEPS)


if __name__ == "__main__":
    run_file(SnakeDQN)

"""Can the suite learn a problem of your own?"""

import math
import re
from dataclasses import replace
from functools import reduce
from operator import or_

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.json_values import format_value
from rlsuite.core.process import count_cpus
from rlsuite.core.spaces import Space, count_continuous_outputs
from rlsuite.core.types import FlatConfig
from rlsuite.envs import EnvName, make_vector_env
from rlsuite.errors import InputError
from rlsuite.evaluation.action_probe import ActionProbe, is_quantity, probe_actions
from rlsuite.evaluation.checker import EnvStatistics, get_env_statistics
from rlsuite.experiment import Experiment, Task
from rlsuite.experiments import _agents, _online_knapsack
from rlsuite.experiments.maddpg import get_env_config, validate_model
from rlsuite.learners import LEARNERS, MULTI_AGENT_ALGORITHMS
from rlsuite.learners.settings import get_replay_capacity
from rlsuite.learners.sizing import size_evaluation, size_learner, size_team_learner
from rlsuite.models import GENERAL_MODELS, ModelOptions, is_external_model
from rlsuite.models.layout import find_row_keys, select_model
from rlsuite.models.scaling import derive_action_options, derive_moment_options, derive_scaling_options
from rlsuite.problems.base import Problem

LEARNER_PRESETS: dict[str, FlatConfig] = {
    "ppo": {"lr": 0.002, "lr_halving_steps": 500_000, "grad_clip": 1, "entropy_coeff": 0.02},
    "dqn": {"num_envs": 32, "steps_per_update": 32, "train_batch_size": 128, "lr_halving_steps": 200_000},
    "reinforce": {"lr": 0.005, "num_envs": 32, "episodes_per_update": 32},
    "sac": {"lr_halving_steps": 200_000},
}
# The bonus gives every step a reward of its own, so small batches and short traces suffice.
EXPLORATION_PRESET = {
    **{"num_envs": 32, "train_batch_size": 1024, "minibatch_size": 256},
    **{"num_epochs": 3, "lr": 0.003, "lambda_": 0.85},
}
QUANTITY_PRESET: FlatConfig = {
    **{"lr": 0.004, "lr_halving_steps": 200_000, "minibatch_size": 1024, "num_epochs": 3},
    **{"grad_clip": None, "advantage_smoothing": 0.8},
}
GROUP_PRESET = {"group_size": 4, "num_envs": 64}
MAX_FINITE_HORIZON = 100
"""Episodes of a fixed length up to this are optimised as they are scored, without a value beyond their end."""
VALIDATION_STEPS = 20_000
DEFAULT_EPISODE_COUNT = 100
# In a slow environment, the shares of the budget that the final evaluation and one validation may take on one CPU.
FINAL_EVALUATION_SHARE, VALIDATION_SHARE = 0.25, 0.04
MIN_FINAL_EVALUATION_SECONDS, MIN_VALIDATION_EPISODES = 5, 2


class CustomEnv(Experiment):
    """Train on your own environment, after a short check of it.

    Configure it with --set env.KEY=VALUE. For example: --env Taxi-v3, or --env jobs.py:Jobs --set env.machines=4.
    """

    algorithms = ("ppo", "dqn", "reinforce", "maddpg", "mappo", "ippo", "sac")
    models = (*GENERAL_MODELS, "ordinal", "actors")
    space = {"lr": (1e-4, 0.01), "gamma": [0.9, 0.97, 0.99, 0.999], "entropy_coeff": (1e-4, 0.05), "n_step": [1, 3, 10]}

    env: EnvName = Field(description="a Gymnasium id, module:id, path/to/file.py:Class, or a PettingZoo module")
    episodes: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="greedy episodes in the final score (default: 100, or fewer if they are slow)",
    )
    contest: bool | None = Field(
        None, description="score several agents by wins and losses, and not by their mean return (default: detected)"
    )

    @classmethod
    def expand_run_settings(cls, settings: FlatConfig) -> FlatConfig:
        """With several agents the default is MAPPO, and PPO is IPPO."""
        algo, is_varied = settings.get("algo"), "algo" in (settings.get("grid") or ())
        if algo not in (None, "ppo") or "env" not in settings or is_varied or settings.get("framework") == "tf2":
            return settings
        experiment = cls.parse_settings(
            {name: settings[name] for name in settings if re.match(r"env(\.|_config|$)", name)}
        )
        try:
            # `define` finds them in the cache.
            is_multi_agent = get_env_statistics(experiment.env, experiment.env_config).is_multi_agent
        except Exception:
            # A grid may hold a required setting. Any other error recurs in `define`.
            return settings
        return settings | ({"algo": "ippo" if algo else "mappo"} if is_multi_agent else {})

    def define(self) -> Task:
        self._validate_choices()
        env_config = get_env_config(self.algo, self.env, self.env_config)
        with make_vector_env(self.env, 1, env_config) as env:
            observation_space, action_space = env.single_observation_space, env.single_action_space
            is_builtin_team = self.algo in MULTI_AGENT_ALGORITHMS and env.is_builtin
            # Our defaults differ from those of mpe2, in which the particle tasks get their final score.
            env_config = env.settings.model_dump() if is_builtin_team else env_config
        statistics = get_env_statistics(self.env, self.env_config)
        LEARNERS[self.algo].load_settings_class().validate_spaces(observation_space, action_space)
        task = Task(self.env, env_config, notices=list(statistics.notices))
        if statistics.max_episode_steps:
            task = replace(task, env_config=env_config | {"max_episode_steps": statistics.max_episode_steps})
            task.notices.append(
                f"Chose env.max_episode_steps={statistics.max_episode_steps}: ten times a random episode."
            )
        choices = self._derive_learner_settings(observation_space, action_space, statistics)
        if self.algo in MULTI_AGENT_ALGORITHMS:
            task = _agents.define_task(self, task, (observation_space, action_space), statistics, self.contest)
        else:
            task = self._define_single_agent_task(task, observation_space, action_space, statistics, choices)
        task = replace(task, learner=reduce(or_, (values for values, _ in choices), task.learner))
        if self.env == _online_knapsack.ENV_ID:
            task = _online_knapsack.adapt_task(task)
        if statistics.slow_step_seconds:
            task, sizes = self._fit_to_budget(task, statistics)
            choices.append((sizes, f"a step takes {1000 * statistics.slow_step_seconds:.2g} ms"))
        return replace(task, notices=task.notices + self._describe_choices(choices))

    def _validate_choices(self) -> None:
        validate_model(self.algo, self.model)
        if self.contest is not None and self.algo not in MULTI_AGENT_ALGORITHMS:
            raise InputError(f"--contest needs several agents, and --algo {self.algo} trains one")
        if self.model == "ordinal" and self.algo in ("dqn", "sac"):
            raise InputError(
                f"--model ordinal gives probabilities, so it needs --algo ppo or reinforce, not {self.algo}"
            )

    def _define_single_agent_task(
        self,
        task: Task,
        observation_space: Space,
        action_space: Space,
        statistics: EnvStatistics,
        choices: list[tuple[FlatConfig, str]],
    ) -> Task:
        """This adds to `choices`, and to the notices of `task`."""
        model, model_options = self._choose_model(observation_space, action_space, statistics, task.notices)
        is_probed = self.algo == "ppo" and is_quantity(action_space)
        if is_probed and (probe := probe_actions(self.env, task.env_config, statistics)):
            model_options |= self._scale_to_probe(probe, observation_space, action_space, model, task.notices)
            choices += _derive_quantity_settings(probe, statistics)
        evaluation = {
            "validation_episode_count": min(max(int(VALIDATION_STEPS / statistics.mean_episode_length), 8), 100),
            "validation_max_steps": max(1000, round(10 * statistics.mean_episode_length)),
        }
        return replace(
            task,
            model=model,
            model_options=model_options,
            learner=LEARNER_PRESETS[self.algo],
            evaluate_every=10 * VALIDATION_STEPS,
            evaluation=evaluation,
        )

    def _choose_model(
        self, observation_space: Space, action_space: Space, statistics: EnvStatistics, notices: list[str]
    ) -> tuple[str, ModelOptions]:
        model = self.model
        if not model:
            is_torch = self.framework == "torch"
            model, reason = (
                select_model(observation_space, action_space) if is_torch else ("mlp", "it is in TensorFlow")
            )
            notices.append(f"Chose model={model}: {reason}.")
        if is_external_model(model) or statistics.state_moments is None:
            return model, {}
        if statistics.scaling_options:
            notices.append("Chose model.half_range from random play: some bounds of the state are missing or loose.")
        scaling = statistics.scaling_options, statistics.state_moments
        options = derive_scaling_options(observation_space, model, *scaling, has_memory=bool(self.memory))
        # They are stored, since another size may make other tables match the action count, or fewer.
        if model == "attention" and (row_keys := find_row_keys(observation_space, action_space)):
            options["row_keys"] = row_keys
            if len(row_keys) > 1 and "row_keys" not in self.model_options:
                notices.append(
                    f"Chose model.row_keys={','.join(row_keys)}: each has as many rows as there are actions."
                )
        return model, options

    def _scale_to_probe(
        self, probe: ActionProbe, observation_space: Space, action_space: Space, model: str, notices: list[str]
    ) -> ModelOptions:
        """Return the options that scale the actions, and the states that they lead to."""
        options = derive_action_options(action_space, probe.best_action)
        if not options.keys() <= self.model_options.keys():
            center = ",".join(f"{value:.3g}" for value in options["action_center"][:8])
            notices.append(f"Chose model.action_center={center} and scales near it: it is the best constant action.")
        if model in ("mlp", "kp_mask"):
            options |= derive_moment_options(observation_space, probe.state_moments)
        return options

    def _derive_learner_settings(
        self, observation_space: Space, action_space: Space, statistics: EnvStatistics
    ) -> list[tuple[FlatConfig, str]]:
        """Return the settings that depend on the environment, with their reasons."""
        if self.algo in ("dqn", "maddpg", "sac"):
            capacity = get_replay_capacity(observation_space, self.frame_stack or 1)
            is_sac_transfer = self.algo == "sac" and self.init_from
            return [
                ({"critic_warm_up_updates": 1000} if is_sac_transfer else {}, "untrained critics would ruin the actor"),
                ({"reward_scale": 1 / (statistics.max_abs_reward or 1)}, "it makes the largest reward seen 1"),
                ({"replay_capacity": capacity}, "it depends on the size of an observation"),
            ]
        choices: list[tuple[FlatConfig, str]] = []
        if self.algo == "ppo" and count_continuous_outputs(action_space):
            choices.append(({"entropy_coeff": 0}, "a bonus on a Gaussian's entropy grows without limit"))
        if self.algo == "ppo" and not statistics.is_episodic:
            choices.append(({"gamma": 0.97}, "few episodes of the check terminated, and a long horizon adds variance"))
        if self.algo == "ppo" and self.memory:
            choices.append(({"lr": 0.004}, "a recurrent core learns slowly"))
        # Where episodes end by themselves, as in FrozenLake, the bonus delays learning.
        if self.algo == "ppo" and statistics.is_exploration_hard and not statistics.is_episodic:
            bonus = {"novelty_bonus": 0.5 * (statistics.max_abs_reward or 1)}
            choices.append((bonus | EXPLORATION_PRESET, "random play repeats states, and seldom earns a reward"))
        if self.algo == "ppo" and self.env == _online_knapsack.ENV_ID:
            choices.append((_online_knapsack.PPO_PRESET, _online_knapsack.PPO_REASON))
        return choices

    def _fit_to_budget(self, task: Task, statistics: EnvStatistics) -> tuple[Task, FlatConfig]:
        """Return `task` sized for a slow environment, and the sizes. They assume one CPU, as a sweep's trial has."""
        step_seconds = statistics.slow_step_seconds
        step_count = min((self.time_budget or math.inf) / step_seconds, self.steps or math.inf)
        length = statistics.declared_episode_length or statistics.mean_episode_length
        sizes = size_learner(self.algo, step_count, length, self.env_processes or count_cpus(), step_seconds)
        if "steps_per_update" in self.learner:
            # The two rates exclude each other.
            sizes.pop("updates_per_step", None)
        # A group of environments must stay whole.
        settings = LEARNERS[self.algo].load_settings_class().from_mapping(task.learner | self.learner)
        group_size = settings.instance_group_size
        sizes["num_envs"] = math.ceil(sizes["num_envs"] / group_size) * group_size
        evaluate_every = min(task.evaluate_every, math.ceil(step_count / 3))
        if self.algo in ("mappo", "ippo"):
            # A rollout must still hold several turns of every agent.
            rollout_length = task.learner["train_batch_size"] // task.learner["num_envs"]
            sizes["train_batch_size"] = max(sizes["train_batch_size"], rollout_length * sizes["num_envs"])
            if statistics.has_dense_rewards and not task.evaluation["is_contest"]:
                sizes |= size_team_learner(step_count, sizes["train_batch_size"])
            # So few episodes would select by their noise, and take a quarter of the steps.
            if not task.evaluation["is_contest"] and MIN_VALIDATION_EPISODES * length > VALIDATION_SHARE * step_count:
                evaluate_every = 0
                task.notices.append(f"No validation during training: an episode has up to {length:,.0f} steps.")
        final_steps = max(FINAL_EVALUATION_SHARE * step_count, MIN_FINAL_EVALUATION_SECONDS / step_seconds)
        evaluation = {
            "episode_count": size_evaluation(final_steps, length, low=3),
            "validation_episode_count": size_evaluation(VALIDATION_SHARE * step_count, length, MIN_VALIDATION_EPISODES),
        }
        # The network takes little of the time, and the compiler would take a CPU from the environments.
        sizes.setdefault("execution", "eager")
        reported = sizes | ({} if self.episodes else {"episodes": evaluation["episode_count"]})
        sized_task = replace(
            task,
            learner=task.learner | sizes,
            evaluate_every=evaluate_every,
            evaluation=task.evaluation | evaluation,
            timed_settings=list(sizes),
        )
        return sized_task, reported

    def _describe_choices(self, choices: list[tuple[FlatConfig, str]]) -> list[str]:
        """Return one line per choice, without the values that the user or a later choice overrides."""
        lines, overridden_names = list[str](), set(self.learner)
        for values, reason in reversed(choices):
            values = {name: float(f"{value:.3g}") if type(value) is float else value for name, value in values.items()}
            assignments = [f"{name}={format_value(values[name])}" for name in values if name not in overridden_names]
            lines[:0] = [f"Chose {' '.join(assignments)}: {reason}."] if assignments else []
            overridden_names.update(values)
        return lines

    def create_problem(self) -> Problem:
        options = {"episode_count": DEFAULT_EPISODE_COUNT, **self.task.evaluation}
        options |= {"episode_count": self.episodes} if self.episodes else {}
        return self.build_default_problem(options)


def _derive_quantity_settings(probe: ActionProbe, statistics: EnvStatistics) -> list[tuple[FlatConfig, str]]:
    """Return PPO's settings for actions that are quantities, with their reasons."""
    choices = [(QUANTITY_PRESET, "a quantity needs precision, and its rare, large losses must keep their weight")]
    length = probe.episode_length or 0
    if 0 < length <= MAX_FINITE_HORIZON:
        choices.append(({"gamma": 0.95, "bootstrap_truncated": False}, f"every episode ends after {length} steps"))
    if probe.is_repeatable and not statistics.slow_step_seconds:
        batch = {"train_batch_size": GROUP_PRESET["num_envs"] * length} if 8 <= length <= MAX_FINITE_HORIZON else {}
        choices.append((GROUP_PRESET | batch, "copies with one seed meet the same events, and can share a baseline"))
    return choices


if __name__ == "__main__":
    run_file(CustomEnv)

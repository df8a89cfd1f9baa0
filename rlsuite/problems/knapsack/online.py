"""The online knapsack, scored beside a tuned threshold on value per weight, on the same offers."""

from functools import cached_property

import numpy as np

from rlsuite.core.seeding import derive_seed
from rlsuite.core.types import ArrayTree, EnvConfig, PolicyFunction
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.knapsack.online import VALUE, WEIGHT, OnlineKnapsackSettings
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.presentation import ProblemDescription
from rlsuite.problems.rule_problem import RuleProblem

# No evaluation has a worker index.
_TUNING_SEED = derive_seed(0, "validation", worker_index=1)
_GRID_SIZE = 24
_MIN_EPISODE_COUNT, _MAX_EPISODE_COUNT = 100, 10_000
_MAX_TOTAL_ITEMS, _MAX_TOTAL_STEPS = 2_000_000, 500_000


class OnlineKnapsackProblem(RuleProblem):
    description = ProblemDescription("Online knapsack", "mean packed value", has_natural_zero=True)

    def make_rules(self) -> dict[str, PolicyFunction]:
        return {"tuned_threshold": make_threshold_rule(self.min_ratio)}

    @cached_property
    def min_ratio(self) -> float:
        """The threshold with the highest mean return on the tuning episodes."""
        states: list[np.ndarray] = []
        with make_vector_env(self.env, choose_episode_count(self.env_config), self.env_config | {"mask": False}) as env:
            reject_all = make_rule_policy(lambda observations: np.zeros(len(observations), np.int64))
            run_episodes(env, reject_all, _TUNING_SEED, on_step=lambda step: states.append(step.observations))
            return tune_threshold(np.array(states), float(env.settings.max_weight))


def choose_episode_count(env_config: EnvConfig) -> int:
    """Return enough episodes to separate good policies, or fewer where they would take much time or memory."""
    settings = OnlineKnapsackSettings.from_mapping(env_config, "environment setting")
    affordable_count = min(_MAX_TOTAL_ITEMS // settings.item_count, _MAX_TOTAL_STEPS // settings.step_limit)
    return min(max(affordable_count, _MIN_EPISODE_COUNT), _MAX_EPISODE_COUNT)


def make_threshold_rule(min_ratio: float) -> PolicyFunction:
    """Return the rule that packs each item that fits and whose value per weight is at least `min_ratio`."""

    def select_actions(observations: ArrayTree) -> np.ndarray:
        return observations["action_mask"][:, 1] * (_compute_ratios(observations["state"]) >= min_ratio)

    return make_rule_policy(select_actions)


def tune_threshold(states: np.ndarray, capacity: float) -> float:
    """Return the best `min_ratio` for the offers in `states` [step, episode, entry], by a coarse-to-fine search."""
    ratios = _compute_ratios(states)
    candidates = np.unique(ratios)
    while True:
        indices = np.linspace(0, len(candidates) - 1, min(len(candidates), _GRID_SIZE)).round().astype(int)
        best = int(_sum_returns(states, ratios, candidates[indices], capacity).argmax())
        if len(indices) == len(candidates):
            return float(candidates[best])
        candidates = candidates[indices[max(best - 1, 0)] : indices[min(best + 1, len(indices) - 1)] + 1]


def _sum_returns(states: np.ndarray, ratios: np.ndarray, thresholds: np.ndarray, capacity: float) -> np.ndarray:
    """Return [threshold]. The environment would need a copy of all items for each threshold in each episode."""
    remaining_capacity = np.full((len(thresholds), states.shape[1]), capacity, np.float32)
    totals = np.zeros(len(thresholds))
    for offers, offer_ratios in zip(states, ratios, strict=True):
        packed = (offer_ratios >= thresholds[:, None]) & (offers[:, WEIGHT] <= remaining_capacity)
        remaining_capacity -= packed * offers[:, WEIGHT]
        totals += packed @ offers[:, VALUE].astype(np.float64)
    return totals


def _compute_ratios(states: np.ndarray) -> np.ndarray:
    """Return the offers' value per weight, which is infinite without weight."""
    weights, values = states[..., WEIGHT], states[..., VALUE]
    return np.divide(values, weights, out=np.full(weights.shape, np.inf), where=weights > 0, dtype=np.float64)

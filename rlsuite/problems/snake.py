"""Snake, scored by the food eaten in greedy games on the full board, beside a rule and a Hamiltonian cycle."""

from typing import cast

import numpy as np

from rlsuite.core.terminal import print_table
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.envs.snake.settings import END_REASONS
from rlsuite.problems.base import Problem, summarize_scores
from rlsuite.problems.presentation import ProblemDescription

# The time of the baselines' games grows with nearly the cube of the cell count.
_MAX_BASELINE_CELLS = 1024


class SnakeProblem(Problem):
    description = ProblemDescription("Snake", "mean score", "games", has_natural_zero=True)

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        with self.make_env(final) as env:
            results = self.run_policy(env, policy, seed, final)
        return _summarize_games(results.final_info, results.lengths, final)

    def compute_references(self, seed: int) -> Metrics:
        # Numba is slow to import.
        from rlsuite.envs.snake.env import Snake
        from rlsuite.envs.snake.rules import START_LENGTH
        from rlsuite.problems.snake_baselines import list_baselines, play_baseline

        details = {}
        if self._cell_count <= _MAX_BASELINE_CELLS:
            with cast(Snake, self.make_env(final=True)) as env:
                details = {name: _summarize_games(*play_baseline(env, name, seed)) for name in list_baselines(env)}
        scores = {name: metrics["score"] for name, metrics in details.items()}
        return {"full_board": self._cell_count - START_LENGTH, **scores, "details": details}

    def print_report(self, metrics: Metrics) -> None:
        references = metrics["references"]
        metrics_by_policy = {"policy": metrics, **references.get("details", {})}
        rows = [[name.replace("_", " "), *_format_cells(values)] for name, values in metrics_by_policy.items()]
        print_table([f"{self.episode_count:,} games", "mean score", "std", "record", "won", "steps per food"], rows)
        print(f"\nA full board scores {references['full_board']}.")
        print("The policy's endings:", ", ".join(f"{metrics[key]:.0%} {key.replace('_', ' ')}" for key in END_REASONS))
        if self._cell_count > _MAX_BASELINE_CELLS:
            print(f"No baseline plays on a board of more than {_MAX_BASELINE_CELLS:,} cells.")

    @property
    def _cell_count(self) -> int:
        return self.env_config["width"] * self.env_config["height"]


def _summarize_games(final_info: dict[str, np.ndarray], lengths: np.ndarray, final: bool = False) -> Metrics:
    scores = final_info["score"]
    return {
        **summarize_scores(scores, final),
        "spread": float(scores.std()),
        "record": int(scores.max()),
        "steps_per_food": float(lengths.sum() / max(scores.sum(), 1)),
        **{name: float(final_info[name].mean()) for name in END_REASONS},
    }


def _format_cells(metrics: Metrics) -> list[object]:
    """A trial that was stored in format 1 has no `steps_per_food`."""
    steps_per_food = f"{metrics['steps_per_food']:.1f}" if "steps_per_food" in metrics else ""
    scores = f"{metrics['score']:.1f}", f"{metrics['spread']:.1f}", metrics["record"]
    return [*scores, f"{metrics['won']:.0%}", steps_per_food]

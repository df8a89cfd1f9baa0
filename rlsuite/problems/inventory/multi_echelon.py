"""`InvManagement-v0` and `-v1`, scored beside echelon rules and the profit with perfect information."""

import numpy as np

from rlsuite.core.number_format import format_number
from rlsuite.core.types import Metrics
from rlsuite.data.collector import TransitionBatch
from rlsuite.envs.inventory.multi_echelon import ObservationLayout
from rlsuite.envs.inventory.multi_echelon_settings import MultiEchelonSettings
from rlsuite.problems.inventory.problem import InventoryProblem
from rlsuite.problems.inventory.profit_bound import compute_profit_bounds
from rlsuite.problems.inventory.rules import Rule, make_classical_rules
from rlsuite.problems.presentation import ProblemDescription

_MAX_BOUND_VARIABLES = 3_000_000
"""Over all episodes. This many take about a minute."""


class MultiEchelonProblem(InventoryProblem):
    settings: MultiEchelonSettings
    description = ProblemDescription("Multi-echelon inventory", "profit", "demand sequences", has_natural_zero=True)
    tuning_episode_count = 50

    def make_rules(self) -> dict[str, Rule]:
        settings, layout = self.settings, ObservationLayout.from_settings(self.settings)
        stages = np.arange(len(settings.I0))
        # A stage's echelon is itself and all stages between it and the customers.
        weights = np.zeros((layout.progress.stop, len(stages)), np.float32)
        weights[layout.stock] = stages[:, None] <= stages
        weights[layout.shipments] = stages.repeat(settings.L)[:, None] <= stages
        weights[layout.backlog.start] = -1
        # A supplier passes an arrival on in the next period.
        transit_periods = sum(settings.L) + len(stages) - 1

        def limit_orders(observations: np.ndarray, orders: np.ndarray) -> np.ndarray:
            """An order that the supplier cannot fill would only earn a penalty, and a late purchase a cost."""
            orders = np.minimum(orders, settings.c)
            orders[:, -1] *= np.rint(observations[:, -1] * settings.periods) + transit_periods < settings.periods
            orders[:, :-1] = np.minimum(orders[:, :-1], observations[:, layout.stock][:, 1:])
            return orders.astype(np.int16)

        max_levels = 2 * settings.estimate_mean_demand() * np.cumsum(np.add(settings.L, 1)) + np.cumsum(settings.I0)
        return make_classical_rules(
            lambda observations: observations @ weights,
            limit_orders,
            [(0, round(level) + 1) for level in max_levels],
            [(0, capacity) for capacity in settings.c],
        )

    def compute_limits(self, seed: int) -> dict[str, float]:
        if self.episode_count * self.settings.periods * 2 * (len(self.settings.I0) + 1) > _MAX_BOUND_VARIABLES:
            return {}
        with self.make_env(final=True) as env:
            env.reset(seed=seed)
            return {"perfect_information": float(compute_profit_bounds(self.settings, env.demands).mean())}  # type: ignore[attr-defined]

    def get_stock_and_orders(self, step: TransitionBatch) -> tuple[np.ndarray, np.ndarray]:
        return step.next_observations[:, : len(self.settings.I0)], step.actions

    def print_limits(self, metrics: Metrics) -> None:
        if (bound := metrics["references"].get("perfect_information")) is None:
            print("The perfect-information bound would take too long: lower --episodes.")
        else:
            print(f"With every demand known in advance, the profit would be at most {format_number(bound)}.")

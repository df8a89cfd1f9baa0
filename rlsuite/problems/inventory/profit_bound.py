"""The supply chain's profit with perfect information: a linear programme that knows every demand in advance."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from rlsuite.envs.inventory.multi_echelon_settings import MultiEchelonSettings


def compute_profit_bounds(settings: MultiEchelonSettings, demands: np.ndarray) -> np.ndarray:
    """Return [episode]: a profit that no sequence of orders exceeds on `demands` [episode, period].

    The variables are blocks of one value per period: each stage's shipment, each stage's final stock, and the
    retailer's sales and unfilled demand. Ordering more than a supplier ships only adds a penalty, so it is left out.
    """
    period_count, stage_count = settings.periods, len(settings.I0)
    sales, unfilled = 2 * stage_count, 2 * stage_count + 1
    identity = sparse.eye_array(period_count)

    def build_delay(periods: int) -> sparse.sparray:
        return sparse.eye_array(period_count, k=-periods) if periods < period_count else 0 * identity

    previous = build_delay(1)

    def build_rows(blocks: dict[int, sparse.sparray]) -> sparse.sparray:
        return sparse.hstack([blocks.get(index, 0 * identity) for index in range(unfilled + 1)])

    balances, supply_limits = [], []
    for stage, lead_time in enumerate(settings.L):
        stock, outflow = stage_count + stage, stage - 1 if stage else sales
        balances.append(build_rows({stock: identity - previous, stage: -build_delay(lead_time), outflow: identity}))
        if stage:
            # A supplier ships before its own arrival.
            supply_limits.append(build_rows({outflow: identity, stock: -previous}))
    balances.append(build_rows({sales: identity, unfilled: identity - previous if settings.backlog else identity}))
    initial_stock = np.outer(settings.I0, np.arange(period_count) == 0)

    unit_costs = [*[0] * (stage_count - 1), settings.r[-1], *settings.h, -settings.p, settings.k[0]]
    upper_bounds = np.repeat([*settings.c, *[np.inf] * (stage_count + 2)], period_count)
    programme = {
        "c": np.outer(unit_costs, settings.alpha ** np.arange(period_count)).ravel(),
        "A_eq": sparse.vstack(balances, format="csr"),
        "bounds": np.column_stack([np.zeros_like(upper_bounds), upper_bounds]),
    }
    if supply_limits:
        programme |= {"A_ub": sparse.vstack(supply_limits, format="csr"), "b_ub": initial_stock[1:].ravel()}
    return np.array([-linprog(**programme, b_eq=np.append(initial_stock, row)).fun for row in demands])

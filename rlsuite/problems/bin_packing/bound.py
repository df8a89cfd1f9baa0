"""A lower bound on the bins that a known sequence of items needs."""

import numpy as np

# A larger linear program takes seconds, so the bound then uses the total size alone.
_MAX_CONSTRAINT_COUNT = 5000
_SOLVED_EPISODE_COUNT = 16
# It exceeds the solver's feasibility tolerance, so that rounding up never overshoots.
_RELATIVE_TOLERANCE = 1e-5


def compute_min_bin_counts(items: np.ndarray, capacity: int) -> np.ndarray:
    """Return [episode]: a number of bins below which `items` [episode, step] cannot be packed, in any order.

    If each size has a price and no bin's contents can cost over 1, the total price of the items is such a number.
    Prices that are valid for one episode are valid for all, so a few linear programs serve any number of episodes.
    """
    sizes = np.flatnonzero(np.bincount(items.ravel()))
    item_counts = np.array([np.bincount(row, minlength=capacity + 1)[sizes] for row in items])
    volume_bounds = -(-(item_counts @ sizes) // capacity)
    if len(sizes) * capacity > _MAX_CONSTRAINT_COUNT:
        return volume_bounds
    prices = np.array([_solve_prices(sizes, counts, capacity) for counts in item_counts[:_SOLVED_EPISODE_COUNT]])
    price_bounds = np.ceil((item_counts @ prices.T).max(1) * (1 - _RELATIVE_TOLERANCE)).astype(np.int64)
    return np.maximum(volume_bounds, price_bounds)


def _solve_prices(sizes: np.ndarray, item_counts: np.ndarray, capacity: int) -> np.ndarray:
    """Return the valid prices [size] with the highest total: the dual of the linear relaxation of bin packing.

    The other variables, one per level, are at least the price of any contents that reach that level.
    """
    # Importing SciPy takes longer than validating the settings.
    from scipy import optimize, sparse

    levels, size_indices = np.nonzero(np.arange(capacity)[:, None] + sizes <= capacity)
    # Each row says: price[size] + limit[level] - limit[level + size] <= 0.
    columns = np.stack([size_indices, len(sizes) + levels, len(sizes) + levels + sizes[size_indices]], axis=1)
    entries = np.tile([1.0, 1.0, -1.0], len(levels)), (np.arange(len(levels)).repeat(3), columns.ravel())
    constraints = sparse.coo_array(entries, shape=(len(levels), len(sizes) + capacity + 1))
    objective = np.concatenate([-item_counts, np.zeros(capacity + 1)])
    return optimize.linprog(objective, constraints, np.zeros(len(levels)), bounds=(0, 1)).x[: len(sizes)]

"""A picture of one episode, as each of several policies packs the same items."""

from collections.abc import Mapping
from itertools import accumulate

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.spaces import get_observation_state
from rlsuite.core.types import EnvConfig, PolicyFunction
from rlsuite.data.collector import TransitionBatch
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs import make_vector_env
from rlsuite.envs.bin_packing.env import ITEM_SIZE
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.bin_packing.rules import RULES
from rlsuite.problems.figures import encode_figure, open_figure

_MAX_OUTLINED_BINS = 200

type Bins = list[list[int]]
"""The item sizes in each bin, in the order in which the bins were opened."""


def render_packings(env_name: str, env_config: EnvConfig, policy: PolicyFunction) -> bytes:
    """Return a PNG of the bins that `policy` and each rule fill with the items of the first test episode."""
    packings = {"policy": record_packing(env_name, env_config, policy, TEST_SEED)}
    for name, select_actions in RULES.items():
        rule = make_rule_policy(select_actions)
        packings[name.replace("_", " ")] = record_packing(env_name, env_config | {"mask": True}, rule, TEST_SEED)
    with make_vector_env(env_name, 1, env_config) as env:
        return _render_panels(packings, env.settings.bin_capacity)


def record_packing(env_name: str, env_config: EnvConfig, policy: PolicyFunction, seed: int) -> Bins:
    """Run one episode. An action names a level only, so the oldest bin at that level takes the item."""
    bins: Bins = []
    levels: list[int] = []

    def record_step(step: TransitionBatch) -> None:
        if step.info["illegal_action"][0]:
            return
        level, size = int(step.actions[0]), int(get_observation_state(step.observations)[0, ITEM_SIZE])
        if not level:
            bins.append([])
            levels.append(0)
        index = levels.index(level)
        bins[index].append(size)
        levels[index] += size

    with make_vector_env(env_name, 1, env_config) as env:
        run_episodes(env, policy, seed, on_step=record_step)
    return bins


def _render_panels(packings: Mapping[str, Bins], capacity: int) -> bytes:
    """Return a PNG with one panel per policy, and one column per bin."""
    with open_figure(9, 1.7 * len(packings)) as figure:
        panels = figure.subplots(len(packings), sharex=True, squeeze=False)[:, 0]
        max_size = max((size for bins in packings.values() for sizes in bins for size in sizes), default=1)
        for axes, (name, bins) in zip(panels, packings.items(), strict=True):
            _draw_bins(axes, bins, capacity, max_size)
            free_space = capacity * len(bins) - sum(map(sum, bins))
            axes.set_title(f"{name}: {len(bins):,} bins, free space {free_space:,}")
        panels[-1].set_xlabel("bins in the order of opening; larger items are darker, and free space is red")
        return encode_figure(figure, "png")


def _draw_bins(axes: Axes, bins: Bins, capacity: int, max_size: int) -> None:
    # Each cell has the size of the item that covers it. Unlike a patch per item, one image stays fast.
    cells = np.full((capacity, max(len(bins), 1)), np.nan)
    for index, sizes in enumerate(bins):
        cells[: sum(sizes), index] = np.repeat(sizes, sizes)
    colors = colormaps["Blues"].with_extremes(bad="tab:red")
    extent = 0, cells.shape[1], 0, capacity
    axes.imshow(
        cells,
        colors,
        vmin=-max_size / 4,
        vmax=max_size,
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="nearest",
    )
    if len(bins) <= _MAX_OUTLINED_BINS:
        columns = np.repeat(np.arange(len(bins)), [len(sizes) for sizes in bins])
        axes.hlines([top for sizes in bins for top in accumulate(sizes)], columns, columns + 1, "white", lw=0.5)
        axes.vlines(np.arange(len(bins)), 0, capacity, "white", lw=1.5)
    axes.set_ylabel("level")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))

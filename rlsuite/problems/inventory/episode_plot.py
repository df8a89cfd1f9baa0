"""One episode's stock, orders and demand, as a picture."""

import numpy as np

from rlsuite.core.types import PolicyFunction
from rlsuite.data.collector import TransitionBatch
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.figures import GRAY, encode_figure, open_figure
from rlsuite.problems.inventory.problem import InventoryProblem

_MAX_PERIODS = 120


def render_episode(problem: InventoryProblem, policy: PolicyFunction, seed: int, image_format: str = "png") -> bytes:
    """Return an image of the first scored periods of the episode of `seed`."""
    steps: list[TransitionBatch] = []
    with problem.make_plot_env() as env:
        run_episodes(env, policy, seed, max_steps=problem.warm_up_periods + _MAX_PERIODS, on_step=steps.append)
    steps = steps[problem.warm_up_periods :]
    stock, orders = np.array([problem.get_stock_and_orders(step) for step in steps])[:, :, 0].swapaxes(0, 1)
    demands, filled = (np.array([step.info[key][0] for step in steps]) for key in ("demand", "filled"))
    periods = np.arange(1, len(steps) + 1)

    with open_figure(9, 4.5) as figure:
        stock_axes, order_axes = figure.subplots(2, sharex=True)
        # The bottoms of stacked bars would otherwise cut the axis off below the largest order.
        order_axes.use_sticky_edges = False
        order_axes.bar(periods, filled, color=GRAY, label="demand filled")
        order_axes.bar(periods, demands - filled, bottom=filled, color="C3", label="demand not filled")
        for stage in range(stock.shape[1]):
            suffix = f", stage {stage}" if stock.shape[1] > 1 else ""
            stock_axes.step(periods, stock[:, stage], where="mid", label=f"stock{suffix}")
            order_axes.step(periods, orders[:, stage], where="mid", label=f"order{suffix}")
        stock_axes.set(ylabel="left over")
        order_axes.set(xlabel="period", ylabel="quantity")
        for axes in (stock_axes, order_axes):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
            axes.grid()
        return encode_figure(figure, image_format)

"""The machines' loads in one test episode of VM packing, as each of several policies places the same VMs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import PercentFormatter

from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.spaces import get_observation_state
from rlsuite.core.types import EnvConfig, PolicyFunction
from rlsuite.data.collector import RolloutCollector
from rlsuite.envs import make_vector_env
from rlsuite.envs.vm_packing.env import CPU, MEMORY, ON
from rlsuite.problems.figures import encode_figure, open_figure
from rlsuite.problems.presentation import CaptionedImage


def render_loads(env_name: str, policies: Mapping[str, tuple[PolicyFunction, EnvConfig]]) -> CaptionedImage:
    """Return one panel for each policy, which acts in an environment with its own config."""
    with open_figure(9, 2 * len(policies)) as figure:
        panels = figure.subplots(len(policies), sharex=True, squeeze=False)[:, 0]
        for axes, (name, (policy, env_config)) in zip(panels, policies.items(), strict=True):
            loads, is_completed = _record_peak_loads(env_name, env_config, policy)
            positions = np.arange(1, len(loads) + 1)
            axes.bar(positions - 0.2, loads[:, CPU], 0.4, label="CPU")
            axes.bar(positions + 0.2, loads[:, MEMORY], 0.4, label="memory")
            ending = "" if is_completed else ", and the episode ended in an overload"
            axes.set(title=f"{name}: {len(loads):,} machines on{ending}", ylim=(0, 1), ylabel="load")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.locator_params("x", integer=True)
            axes.grid(axis="y")
        panels[0].legend(loc="upper left", bbox_to_anchor=(1, 1))
        panels[-1].set_xlabel("machines, the fullest first")
        caption = "One test episode, at the last step with the most machines on."
        return CaptionedImage(encode_figure(figure, "svg"), "svg", caption)


def _record_peak_loads(env_name: str, env_config: EnvConfig, policy: PolicyFunction) -> tuple[np.ndarray, bool]:
    """Return the states [machine, column] of the machines that are on, and whether every VM was placed."""
    peak = np.zeros((0, 3))
    with make_vector_env(env_name, 1, env_config) as env:
        for step in RolloutCollector(env, TEST_SEED).finish_episodes(policy):
            machines = get_observation_state(step.next_observations)[0, :-1]
            peak = max(machines[machines[:, ON] > 0], peak, key=len)
    return peak[np.argsort(-peak.sum(1))], bool(step.info["completed"][0])

"""One test episode in any environment: as frames if it renders, and else as the return so far."""

import time
from collections.abc import Iterator, Mapping

import numpy as np

from rlsuite.core.number_format import format_number
from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.types import EnvConfig, PolicyFunction
from rlsuite.data.collector import RolloutCollector
from rlsuite.envs import make_renderable_env, make_vector_env
from rlsuite.envs.batched import BatchedEnv
from rlsuite.problems.figures import encode_figure, make_tick_formatter, open_figure
from rlsuite.problems.presentation import CaptionedImage

_TIMEOUT_SECONDS = 3
_FRAME_COUNT, _FIGURE_WIDTH = 4, 9


def render_frames(env_name: str, env_config: EnvConfig, policy: PolicyFunction) -> CaptionedImage:
    """Return evenly spaced frames of the episode, from its first state to its last."""
    with make_renderable_env(env_name, env_config) as env:
        collector = RolloutCollector(env, TEST_SEED)
        frames, stride = {0: _capture_frame(env)}, 1
        for step_count in _run_episode(collector, policy):
            if step_count % stride == 0:
                frames[step_count] = _capture_frame(env)
            # The episode's length is unknown, and rendering every step would take most of the time.
            if len(frames) > 4 * _FRAME_COUNT:
                stride *= 2
                frames = {step: frame for step, frame in frames.items() if step % stride == 0}
        frames[step_count] = _capture_frame(env)
    targets = np.linspace(0, step_count, _FRAME_COUNT)
    steps = sorted({min(frames, key=lambda step: abs(step - target)) for target in targets})
    height, width = frames[0].shape[:2]
    with open_figure(_FIGURE_WIDTH, min(_FIGURE_WIDTH / len(steps) * height / width, 4) + 0.3) as figure:
        for axes, step in zip(figure.subplots(1, len(steps), squeeze=False)[0], steps, strict=True):
            axes.imshow(frames[step])
            axes.set(title=f"step {step:,}", xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
        return CaptionedImage(encode_figure(figure, "png"), "png", f"{_describe_episode(collector)}.")


def render_returns(env_name: str, env_config: EnvConfig, policies: Mapping[str, PolicyFunction]) -> CaptionedImage:
    """Return a line for each of `policies`, the first of which is the trained one."""
    captions = []
    with open_figure(_FIGURE_WIDTH, 3) as figure:
        axes = figure.subplots()
        for name, policy in policies.items():
            with make_vector_env(env_name, 1, env_config) as env:
                collector = RolloutCollector(env, TEST_SEED)
                returns = [0, *(float(np.mean(collector.returns[0])) for _ in _run_episode(collector, policy))]
            label = f"{name.replace('_', ' ')}: {format_number(returns[-1])}"
            axes.plot(returns, label=label, marker="o", markevery=[-1], markersize=4)
            captions.append(_describe_episode(collector))
        axes.set(xlabel="step", ylabel="return so far")
        axes.locator_params("x", integer=True)
        axes.yaxis.set_major_formatter(make_tick_formatter())
        axes.grid()
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return CaptionedImage(encode_figure(figure, "svg"), "svg", f"{captions[0]}: the sum of its rewards so far.")


def _capture_frame(env: BatchedEnv) -> np.ndarray:
    """An environment may reuse its frame's buffer."""
    return np.array(env.render_frame(0))


def _run_episode(collector: RolloutCollector, policy: PolicyFunction) -> Iterator[int]:
    """Yield the step count after each step, until the episode ends or the timeout."""
    deadline = None
    for step_count, _ in enumerate(collector.finish_episodes(policy), 1):
        yield step_count
        # The first step may load the policy.
        deadline = deadline or time.monotonic() + _TIMEOUT_SECONDS
        if time.monotonic() > deadline:
            return


def _describe_episode(collector: RolloutCollector) -> str:
    if collector.active_mask[0]:
        return f"The first {collector.lengths[0]:,} steps of one test episode"
    return "One test episode"

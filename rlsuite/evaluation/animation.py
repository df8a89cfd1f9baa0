"""An episode as frames, and frames as a GIF."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from PIL import Image

from rlsuite.core.types import PolicyFunction
from rlsuite.data.collector import RolloutCollector, TransitionBatch
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.multi_agent import MultiAgentEnv
from rlsuite.evaluation.matches import get_sides

_PREVIEW_FRAME_COUNT, _PREVIEW_STEPS_PER_FRAME, _PREVIEW_FPS = 30, 2, 8


def render_episode(env: BatchedEnv, policy: PolicyFunction, steps_per_frame: int) -> Iterator[tuple[np.ndarray, str]]:
    """Yield RGB frames [height, width, 3] with captions: the first state, every `steps_per_frame`th, and the last."""
    collector = RolloutCollector(env, int(env.np_random.integers(2**63)))
    yield env.render_frame(0), "Step 0"
    for step_count, step in enumerate(collector.finish_episodes(policy), 1):
        if step_count % steps_per_frame == 0 or step.done[0]:
            yield env.render_frame(0), f"Step {step_count:,}   {_describe_score(collector, step)}"


def _describe_score(collector: RolloutCollector, step: TransitionBatch) -> str:
    if "score" in step.info:
        return f"Score {step.info['score'][0]}"
    agents = collector.env.agents if isinstance(collector.env, MultiAgentEnv) else []
    returns = {agent: step.info[f"return/{agent}"][0] for agent in agents}
    # In a contest, the agents' mean return cancels.
    if not (returns and min(returns.values()) < 0 < max(returns.values())):
        return f"Return {collector.returns[0]:g}"
    means = {name: np.mean([returns[agent] for agent in side]) for name, side in get_sides(collector.env).items()}
    return "Returns " + ", ".join(f"{name} {mean:.4g}" for name, mean in means.items())


def encode_gif(frames: Iterable[Image.Image], fps: float) -> bytes:
    first_frame, *later_frames = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    content = io.BytesIO()
    first_frame.save(
        content, "GIF", save_all=True, append_images=later_frames, duration=1000 / fps, loop=0, optimize=False
    )
    return content.getvalue()


def render_preview(env: BatchedEnv, policy: PolicyFunction) -> bytes:
    """Return the beginning of an episode as a half-size GIF, for TensorBoard."""
    env.reset(seed=0)
    frames = islice(render_episode(env, policy, _PREVIEW_STEPS_PER_FRAME), _PREVIEW_FRAME_COUNT)
    return encode_gif((Image.fromarray(frame).reduce(2) for frame, _ in frames), _PREVIEW_FPS)

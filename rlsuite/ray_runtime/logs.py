"""Keeps Ray's own messages out of a run's output."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# The first import sets the level of Ray's logger.
import ray


@contextmanager
def suppress_ray_logs() -> Iterator[None]:
    """Show only errors during this block. Afterwards, restore the levels, which Ray and RLlib also change."""
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module=ray.__name__)
        for logger in map(logging.getLogger, ("ray", "ray.rllib")):
            stack.callback(logger.setLevel, logger.level)
        logging.getLogger("ray").setLevel(logging.ERROR)
        yield

"""Routes one instance with a policy."""

from functools import partial

import numpy as np

from rlsuite.envs.routing.env import TourRouting, VehicleRouting
from rlsuite.evaluation.decoding import LogitsFunction, make_sampling_policy
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.routing.instance import Instance, Routes

# These bound the memory: about 40 bytes per node, and the network's activations.
_MAX_BATCH_NODES, _MAX_BATCH_SIZE = 2_000_000, 1000
_TEMPERATURE_RANGE = (0.5, 1.5)


def route_by_policy(instance: Instance, compute_logits: LogitsFunction, rollout_count: int, neighbors: int) -> Routes:
    """Return the shortest of the greedy rollout, and of sampled ones from other starts."""
    layout, rng = instance.layout, np.random.default_rng(0)
    env_class, node_count = TourRouting if instance.depot is None else VehicleRouting, len(layout.points)
    temperatures = np.append(0, np.geomspace(*_TEMPERATURE_RANGE, rollout_count - 1))
    batch_size, solutions = min(_MAX_BATCH_NODES // node_count, _MAX_BATCH_SIZE), []
    for batch in np.split(temperatures, range(batch_size, rollout_count, batch_size)):
        env = env_class(len(batch), {"nodes": node_count, "neighbors": neighbors})
        env.fixed_layout = layout
        policy = make_sampling_policy(compute_logits, batch, rng)
        run_episodes(env, policy, seed=0, restart_envs=partial(env.restart_in_groups, len(batch)))
        # The environment's own lengths are unrounded, and only those of a projection.
        rollouts = (instance.convert_layout_routes(env.get_routes(index)) for index in range(len(batch)))
        solutions.append(min(rollouts, key=instance.compute_length))
    return min(solutions, key=instance.compute_length)

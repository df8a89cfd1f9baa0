"""Schedules one instance with a policy or a rule."""

import numpy as np

from rlsuite.envs.job_shop.env import FixedJobShop
from rlsuite.evaluation.decoding import LogitsFunction, make_sampling_policy
from rlsuite.evaluation.episodes import run_episodes
from rlsuite.problems.job_shop.instance import Instance, Schedule, build_schedule, compute_makespan

# This bounds the memory: about 100 bytes each.
_MAX_BATCH_OPERATIONS = 1_000_000
# The best temperature falls as a shop grows, so the rollouts cover a range.
_TEMPERATURE_RANGE = (0.5, 2.0)


def schedule_by_rule(instance: Instance, rule: str) -> Schedule:
    env = FixedJobShop(1, instance.shop)
    env.reset(seed=0)
    env.finish_by_rule(rule)
    return build_schedule(instance, env.list_dispatches(0))


def schedule_by_policy(instance: Instance, compute_logits: LogitsFunction, rollout_count: int) -> Schedule:
    """Return the best of the greedy rollout and of sampled ones.

    Half of them schedule the shop backward in time, where the same policy often makes other mistakes.
    """
    backward_count = 0 if any(instance.releases) else rollout_count // 2
    rng = np.random.default_rng(0)
    orders = _run_rollouts(instance, compute_logits, rollout_count - backward_count, rng)
    if backward_count:
        orders += [order[::-1] for order in _run_rollouts(instance.reverse_jobs(), compute_logits, backward_count, rng)]
    schedules = (build_schedule(instance, order) for order in orders)
    return min(schedules, key=lambda schedule: compute_makespan(instance, schedule))


def _run_rollouts(
    instance: Instance, compute_logits: LogitsFunction, rollout_count: int, rng: np.random.Generator
) -> list[list[tuple[int, int]]]:
    """Return the dispatches of the best rollout of each batch. The first rollout is greedy."""
    temperatures = np.append(0, np.geomspace(*_TEMPERATURE_RANGE, rollout_count - 1))
    batch_size, orders = max(_MAX_BATCH_OPERATIONS // instance.operation_count, 1), []
    for batch in np.split(temperatures, range(batch_size, rollout_count, batch_size)):
        env = FixedJobShop(len(batch), instance.shop)
        results = run_episodes(env, make_sampling_policy(compute_logits, batch, rng), seed=0)
        orders.append(env.list_dispatches(int(results.final_info["makespan"].argmin())))
    return orders

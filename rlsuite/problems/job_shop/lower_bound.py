"""A quick lower bound on the makespan, after Taillard (1993)."""

from collections import defaultdict
from decimal import Decimal, localcontext

from rlsuite.core.amounts import EXACT_CONTEXT, to_integer_units
from rlsuite.problems.job_shop.instance import Instance


def compute_lower_bound(instance: Instance) -> Decimal:
    """Return the longest job, or the greatest load of a set of machines with the least time before and after it.

    The sets are those that some operation can use, and all machines together. Each operation takes its shortest time.
    """
    groups: defaultdict[frozenset[int], list[tuple[Decimal, Decimal, Decimal]]] = defaultdict(list)
    with localcontext(EXACT_CONTEXT):
        bound = Decimal(0)
        for job, head in zip(instance.jobs, instance.releases, strict=True):
            durations = [min(operation.values()) for operation in job]
            end = head + sum(durations)
            bound = max(bound, end)
            for operation, duration in zip(job, durations, strict=True):
                groups[frozenset(operation)].append((head, duration, end - head - duration))
                head += duration
        groups[frozenset().union(*groups)] = [entry for entries in groups.values() for entry in entries]
        all_durations = (time for job in instance.jobs for operation in job for time in operation.values())
        _, scale = to_integer_units({*all_durations})
        for machines, entries in groups.items():
            heads, durations, tails = map(list, zip(*entries, strict=True))
            # The busiest machine has at least the mean load, and every load is a multiple of 1 / scale.
            load = Decimal(-(-int(sum(durations) * scale) // len(machines))) / scale
            bound = max(bound, min(heads) + load + min(tails))
    return bound

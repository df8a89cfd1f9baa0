"""The feasibility check. It shares no code with the environment, or with anything else that builds a schedule."""

from collections import defaultdict
from decimal import Decimal, localcontext
from itertools import pairwise

from rlsuite.core.amounts import EXACT_CONTEXT
from rlsuite.problems.instances import InfeasibleSolutionError
from rlsuite.problems.job_shop.instance import Instance, Schedule


def check_schedule(instance: Instance, schedule: Schedule) -> None:
    """Raise `InfeasibleSolutionError` for the first constraint that `schedule` violates."""
    expected_sizes = [len(job) for job in instance.jobs]
    if any([len(row) for row in rows] != expected_sizes for rows in schedule):
        raise InfeasibleSolutionError("the schedule must have one start time and one machine for each operation")
    intervals: defaultdict[int, list[tuple[Decimal, Decimal, str]]] = defaultdict(list)
    with localcontext(EXACT_CONTEXT):
        for name, operations, ready, starts, machines in zip(
            instance.job_names, instance.jobs, instance.releases, schedule.start_times, schedule.machines, strict=True
        ):
            for index, (durations, start, machine) in enumerate(zip(operations, starts, machines, strict=True)):
                if machine not in durations:
                    raise InfeasibleSolutionError(f"operation {index} of job {name!r} cannot run on machine {machine}")
                if start < ready:
                    raise InfeasibleSolutionError(
                        f"operation {index} of job {name!r} starts at {start}, but the job is ready at {ready}"
                    )
                ready = start + durations[machine]
                intervals[machine].append((start, ready, name))
    for machine, machine_intervals in intervals.items():
        for (_, end, first_name), (start, _, second_name) in pairwise(sorted(machine_intervals)):
            if start < end:
                raise InfeasibleSolutionError(
                    f"machine {instance.machine_names[machine]!r} starts job {second_name!r} at {start}, "
                    f"but runs job {first_name!r} until {end}"
                )

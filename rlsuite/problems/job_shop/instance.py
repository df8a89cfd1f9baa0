"""A job shop with exact times and names, and its schedules."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from rlsuite.core.amounts import EXACT_CONTEXT, to_integer_units
from rlsuite.envs.job_shop.instance import Shop

type Operation = dict[int, Decimal]
"""Its duration on each machine that can run it."""
type Dispatch = tuple[int, int]
"""A job, and the machine that runs its next operation."""


@dataclass(frozen=True)
class Instance:
    jobs: Sequence[Sequence[Operation]]
    """Each job's operations, in the order in which they run."""
    releases: Sequence[Decimal]
    job_names: Sequence[str]
    machine_names: Sequence[str]
    file_steps: Sequence[Sequence[Decimal]] | None = None
    """If a table has a step column, each job's steps in the order of their rows."""
    ignored_columns: Sequence[str] = ()

    @classmethod
    def from_shop(cls, shop: Shop) -> Self:
        options = list(zip(shop.option_machines.tolist(), map(Decimal, shop.option_durations.tolist()), strict=True))
        operations = [dict(options[start:end]) for start, end in pairwise(shop.option_offsets.tolist())]
        jobs = [operations[start:end] for start, end in pairwise(shop.job_offsets.tolist())]
        job_names, machine_names = (list(map(str, range(count))) for count in (len(jobs), shop.machine_count))
        return cls(jobs, list(map(Decimal, shop.releases.tolist())), job_names, machine_names)

    @property
    def operation_count(self) -> int:
        return sum(map(len, self.jobs))

    @cached_property
    def shop(self) -> Shop:
        """Its times are multiples of their greatest common divisor, so that the unit cannot affect any rounding."""
        operations = [operation for job in self.jobs for operation in job]
        times, _ = to_integer_units([*self.releases, *(time for options in operations for time in options.values())])
        divisor, job_count = math.gcd(*times) or 1, len(self.jobs)
        units = np.array([time // divisor for time in times], float)
        job_offsets, option_offsets = (np.array([0, *accumulate(map(len, parts))]) for parts in (self.jobs, operations))
        machines = np.array([machine for operation in operations for machine in operation])
        return Shop(
            len(self.machine_names), units[:job_count], job_offsets, option_offsets, machines, units[job_count:]
        )

    def reverse_jobs(self) -> Self:
        """Return the shop whose jobs run backward. Without releases, both have the same makespans."""
        return replace(self, jobs=[job[::-1] for job in self.jobs])


class Schedule(NamedTuple):
    """Both lists are [job][operation]."""

    start_times: list[list[Decimal]]
    machines: list[list[int]]


def build_schedule(instance: Instance, dispatches: Iterable[Dispatch]) -> Schedule:
    """Start each operation as soon as its job and its machine have ended those that were dispatched before it."""
    schedule = Schedule([[] for _ in instance.jobs], [[] for _ in instance.jobs])
    job_ends, machine_ends = list(instance.releases), [Decimal(0)] * len(instance.machine_names)
    with localcontext(EXACT_CONTEXT):
        for job, machine in dispatches:
            start, operation = (
                max(job_ends[job], machine_ends[machine]),
                instance.jobs[job][len(schedule.machines[job])],
            )
            job_ends[job] = machine_ends[machine] = start + operation[machine]
            schedule.start_times[job].append(start)
            schedule.machines[job].append(machine)
    return schedule


class Booking(NamedTuple):
    """One scheduled operation. Bookings sort by time."""

    start: Decimal
    end: Decimal
    job: int
    operation: int
    machine: int


def list_bookings(instance: Instance, schedule: Schedule) -> list[Booking]:
    """Return them job by job."""
    with localcontext(EXACT_CONTEXT):
        return [
            Booking(start, start + instance.jobs[job][index][machine], job, index, machine)
            for job, (starts, machines) in enumerate(zip(*schedule, strict=True))
            for index, (start, machine) in enumerate(zip(starts, machines, strict=True))
        ]


def list_dispatches(instance: Instance, schedule: Schedule) -> list[Dispatch]:
    return [(booking.job, booking.machine) for booking in sorted(list_bookings(instance, schedule))]


def compute_makespan(instance: Instance, schedule: Schedule) -> Decimal:
    """`schedule` must be feasible, so that each job's last operation ends last."""
    last_operations = zip(instance.jobs, *schedule, strict=True)
    return max(EXACT_CONTEXT.add(starts[-1], job[-1][machines[-1]]) for job, starts, machines in last_operations)

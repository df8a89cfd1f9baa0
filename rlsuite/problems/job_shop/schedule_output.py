"""A schedule as JSON data and as a CSV file."""

from decimal import Decimal

from rlsuite.core.amounts import format_amount
from rlsuite.core.csv_output import render_csv
from rlsuite.core.types import Metrics
from rlsuite.problems.job_shop.instance import Instance, Schedule, compute_makespan, list_bookings


def describe_schedule(instance: Instance, schedule: Schedule) -> Metrics:
    """Return the makespan, and each operation's start and machine as [job][operation], in the order of the file."""
    orders = []
    for steps in _list_steps(instance):
        indices = {step: index for index, step in enumerate(sorted(steps))}
        orders.append([indices[step] for step in steps])
    jobs = list(zip(orders, *schedule, strict=True))
    return {
        "makespan": float(compute_makespan(instance, schedule)),
        "start_times": [[float(starts[index]) for index in order] for order, starts, _ in jobs],
        "machines": [[instance.machine_names[machines[index]] for index in order] for order, _, machines in jobs],
    }


def render_schedule_csv(instance: Instance, schedule: Schedule) -> bytes:
    """Return a row for each operation, job by job."""
    steps = list(map(sorted, _list_steps(instance)))
    rows = (
        {
            "job": instance.job_names[job],
            "step": format_amount(steps[job][index]),
            "machine": instance.machine_names[machine],
            "start": format_amount(start),
            "end": format_amount(end),
            "duration": format_amount(instance.jobs[job][index][machine]),
        }
        for start, end, job, index, machine in list_bookings(instance, schedule)
    )
    return render_csv(list(rows))


def _list_steps(instance: Instance) -> list[list[Decimal]]:
    """Return each job's steps in the order of the file. Without a step column, they count from 1."""
    if instance.file_steps:
        return list(map(list, instance.file_steps))
    return [list(map(Decimal, range(1, len(job) + 1))) for job in instance.jobs]

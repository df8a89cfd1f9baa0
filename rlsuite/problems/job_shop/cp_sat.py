"""The job shop as a model for OR-Tools' CP-SAT."""

import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal, localcontext
from typing import Any, NamedTuple

from rlsuite.core.amounts import EXACT_CONTEXT, to_integer_units
from rlsuite.core.process import count_cpus
from rlsuite.problems.job_shop.instance import Instance, Schedule, build_schedule, compute_makespan, list_dispatches

# The solver needs sums over all variables' ranges to fit in 64 bits.
_MAX_HORIZON = 2**40
# A single worker runs no neighbourhood search. On one core, 2 workers find shorter schedules than 1, 4 or 8.
_MIN_WORKERS = 2


class SolverResult(NamedTuple):
    schedule: Schedule | None
    """None if it found none in time."""
    lower_bound: Decimal


def solve_shop(instance: Instance, time_limit: float, initial_schedule: Schedule | None = None) -> SolverResult:
    """Search for `time_limit` seconds, not counting the time to build the model."""
    # Its import takes as long as a whole `solve` without it.
    from ortools.sat.python import cp_model

    rounded, scale, is_exact = _round_times(instance)
    hint = initial_schedule and build_schedule(rounded, list_dispatches(instance, initial_schedule))
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    starts, choices = _add_constraints(model, rounded, hint)
    solver.parameters.max_time_in_seconds = time_limit
    solver.parameters.num_workers = max(count_cpus(), _MIN_WORKERS)
    if _run_interruptibly(solver, model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return SolverResult(None, Decimal(0))
    solution = Schedule(
        [[Decimal(solver.value(start)) for start in job] for job in starts],
        [[next(machine for machine in choice if solver.value(choice[machine])) for choice in job] for job in choices],
    )
    bound = EXACT_CONTEXT.divide(round(solver.best_objective_bound), scale) if is_exact else Decimal(0)
    return SolverResult(build_schedule(instance, list_dispatches(rounded, solution)), bound)


def _compute_horizon(instance: Instance) -> Decimal:
    with localcontext(EXACT_CONTEXT):
        return max(instance.releases) + sum(max(operation.values()) for job in instance.jobs for operation in job)


def _round_times(instance: Instance) -> tuple[Instance, Decimal, bool]:
    """Return the shop in whole units of `1 / scale`, the scale, and whether no time had to be rounded up."""
    durations = (time for job in instance.jobs for operation in job for time in operation.values())
    scale, horizon = Decimal(to_integer_units({*instance.releases, *durations})[1]), _compute_horizon(instance)
    with localcontext(EXACT_CONTEXT):
        if not (is_exact := horizon * scale <= _MAX_HORIZON):
            scale = _MAX_HORIZON / horizon

        def convert_time(time: Decimal) -> Decimal:
            return Decimal(math.ceil(time * scale))

        jobs = [
            [{machine: convert_time(time) for machine, time in operation.items()} for operation in job]
            for job in instance.jobs
        ]
        return replace(instance, jobs=jobs, releases=list(map(convert_time, instance.releases))), scale, is_exact


def _add_constraints(
    model: Any, instance: Instance, hint: Schedule | None
) -> tuple[list[list[Any]], list[list[dict[int, Any]]]]:
    """Return, as [job][operation], the start variables and each machine's literal for running the operation."""
    horizon = int(compute_makespan(instance, hint) if hint else _compute_horizon(instance))
    makespan, intervals = model.new_int_var(0, horizon, ""), defaultdict(list)
    starts: list[list[Any]] = [[] for _ in instance.jobs]
    choices: list[list[dict[int, Any]]] = [[] for _ in instance.jobs]
    for job, operations in enumerate(instance.jobs):
        ready = int(instance.releases[job])
        for index, operation in enumerate(operations):
            start, durations = model.new_int_var(0, horizon, ""), {key: int(time) for key, time in operation.items()}
            model.add(start >= ready)
            choice = {machine: model.new_bool_var("") if len(durations) > 1 else 1 for machine in durations}
            for machine, duration in durations.items():
                intervals[machine].append(
                    model.new_optional_fixed_size_interval_var(start, duration, choice[machine], "")
                )
            ready = start + sum(choice[machine] * duration for machine, duration in durations.items())
            if len(choice) > 1:
                model.add_exactly_one(choice.values())
                for machine in choice if hint else ():
                    model.add_hint(choice[machine], hint and hint.machines[job][index] == machine)
            if hint:
                model.add_hint(start, int(hint.start_times[job][index]))
            starts[job].append(start)
            choices[job].append(choice)
        model.add(makespan >= ready)
    for machine_intervals in intervals.values():
        model.add_no_overlap(machine_intervals)
    if hint:
        model.add_hint(makespan, horizon)
    model.minimize(makespan)
    return starts, choices


def _run_interruptibly(solver: Any, model: Any) -> Any:
    """The solver's own handler would swallow Ctrl-C, and without it Python would see that only after the search."""
    solver.parameters.catch_sigint_signal = False
    with ThreadPoolExecutor(1) as executor:
        try:
            return executor.submit(solver.solve, model).result()
        finally:
            solver.stop_search()

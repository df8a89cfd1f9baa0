"""`rlsuite solve --jobs`."""

from decimal import Decimal
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from rlsuite.core.amounts import format_amount
from rlsuite.core.terminal import print_table, strip_control_characters
from rlsuite.core.types import Metrics
from rlsuite.envs.job_shop.dispatch import RULES
from rlsuite.problems.instances import format_gap
from rlsuite.problems.job_shop.cp_sat import solve_shop
from rlsuite.problems.job_shop.dispatching import schedule_by_rule
from rlsuite.problems.job_shop.instance import Instance, Schedule, compute_makespan
from rlsuite.problems.job_shop.lower_bound import compute_lower_bound
from rlsuite.problems.job_shop.problem import JobShopProblem
from rlsuite.problems.job_shop.schedule_output import describe_schedule, render_schedule_csv
from rlsuite.problems.solving import IMAGE_SUFFIXES, InstanceSolver, InstanceSolverSettings, validate_output_paths
from rlsuite.problems.tables.reader import TableSettings
from rlsuite.storage.files import write_output

_POLICY, _SOLVER = "policy", "CP-SAT from the policy's schedule"


class JobsSolverSettings(TableSettings, InstanceSolverSettings):
    jobs: list[Path] = Field(description="job shops to schedule")
    schedule: Path | None = Field(None, description="write the best schedule of --jobs as this CSV file")
    gantt: Path | None = Field(None, description=f"draw it in this file: {', '.join(IMAGE_SUFFIXES)}")

    @model_validator(mode="after")
    def _validate_outputs(self) -> Self:
        validate_output_paths("--jobs", self.jobs, ("--schedule", self.schedule), ("--gantt", self.gantt))
        return self


class JobsSolver(InstanceSolver[Instance, Schedule, JobsSolverSettings]):
    """Its references are `schedules` and `makespans` by method, the `best` method, and a `lower_bound`."""

    problem, settings_class = JobShopProblem, JobsSolverSettings
    experiment_name, policy_envs = "job_shop", ("JobShop-v0",)
    shipped_policies = (Path(__file__).with_name("pretrained"),)

    def get_paths(self) -> list[Path]:
        return self.settings.jobs

    def compute_references(self, instance: Instance, solution: Schedule, solver_time: float | None) -> Metrics:
        schedules, bound = {_POLICY: solution}, compute_lower_bound(instance)
        if solver_time and compute_makespan(instance, solution) > bound:
            result = solve_shop(instance, solver_time, solution)
            schedules[_SOLVER], bound = result.schedule or solution, max(bound, result.lower_bound)
        schedules |= {rule: schedule_by_rule(instance, rule) for rule in RULES}
        makespans = {
            name: JobShopProblem.score_solution(instance, schedule).copy_negate()
            for name, schedule in schedules.items()
        }
        best = min(makespans, key=makespans.__getitem__)
        return {"schedules": schedules, "makespans": makespans, "best": best, "lower_bound": bound}

    def describe_solution(self, instance: Instance, solution: Schedule, references: Metrics) -> Metrics:
        makespans, best, bound = references["makespans"], references["best"], references["lower_bound"]
        return {
            **describe_schedule(instance, solution),
            "jobs": instance.job_names,
            "lower_bound": float(bound),
            "optimum": float(bound) if makespans[best] == bound else None,
            "rules": {rule: float(makespans[rule]) for rule in RULES},
            "solver_makespan": float(makespans[_SOLVER]) if _SOLVER in makespans else None,
            "best": {"method": best, **describe_schedule(instance, references["schedules"][best])},
            "ignored_columns": instance.ignored_columns,
        }

    def print_solution(self, instance: Instance, solution: Schedule, references: Metrics) -> None:
        makespans: dict[str, Decimal] = references["makespans"]
        best, bound = references["best"], references["lower_bound"]
        counts = len(instance.jobs), len(instance.machine_names), instance.operation_count
        print("Jobs: {:,}   Machines: {:,}   Operations: {:,}".format(*counts))
        if instance.ignored_columns:
            print(strip_control_characters(f"Ignored columns: {', '.join(instance.ignored_columns)}"))
        labels = {
            _POLICY: self.get_policy_label(),
            _SOLVER: f"{_SOLVER}, up to {self.settings.solver_time:g} s",
        }
        bound_label = "optimum" if makespans[best] == bound else "lower bound"
        rows = [
            [labels.get(name, name), format_amount(makespan), format_gap(makespan.copy_negate(), bound.copy_negate())]
            for name, makespan in makespans.items()
        ]
        print()
        print_table(
            ["method", "makespan", f"above the {bound_label}"], [*rows, [bound_label, format_amount(bound), ""]]
        )
        print(f"\nBest schedule: {best}.")
        if not (self.settings.schedule or self.settings.gantt):
            print("Write it with --schedule FILE.csv, or draw it with --gantt FILE.png.")

    def write_outputs(self, path: Path, instance: Instance, solution: Schedule, references: Metrics) -> None:
        schedule = references["schedules"][references["best"]]
        if self.settings.schedule:
            write_output(self.settings.schedule, render_schedule_csv(instance, schedule))
        if gantt_path := self.settings.gantt:
            from rlsuite.problems.job_shop.gantt import render_gantt_chart

            title = f"{path.name}, {references['best']}"
            write_output(gantt_path, render_gantt_chart(instance, schedule, title, gantt_path.suffix[1:].lower()))

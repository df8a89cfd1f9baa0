"""`rlsuite solve --items`."""

from pathlib import Path

from pydantic import Field

from rlsuite.core.types import Metrics
from rlsuite.envs.knapsack.instance import Instance
from rlsuite.envs.knapsack.settings import ENV_IDS
from rlsuite.problems.knapsack.options import ItemsSettings
from rlsuite.problems.knapsack.problem import KnapsackProblem
from rlsuite.problems.solving import InstanceSolver, InstanceSolverSettings


class ItemsSolverSettings(ItemsSettings, InstanceSolverSettings):
    items: list[Path] = Field(description="knapsacks to pack")


class ItemsSolver(InstanceSolver[Instance, list[int], ItemsSolverSettings]):
    problem, settings_class = KnapsackProblem, ItemsSolverSettings
    experiment_name = "knapsack_general"
    policy_envs = ("FreshKnapsack-v0", *ENV_IDS.values())

    def get_paths(self) -> list[Path]:
        return self.settings.items

    def compute_references(self, instance: Instance, solution: list[int], solver_time: float | None) -> Metrics:
        return KnapsackProblem.compute_instance_references(instance, solver_time)

    def describe_solution(self, instance: Instance, solution: list[int], references: Metrics) -> Metrics:
        value, weight = KnapsackProblem.compute_objective(instance, solution), instance.compute_weight(solution)
        return {"value": float(value), "weight": float(weight), "counts": solution, "optimum": None, **references}

    def print_solution(self, instance: Instance, solution: list[int], references: Metrics) -> None:
        KnapsackProblem.print_solution(instance, solution, references)

"""Instance problems whose score is minus a cost, which is compared with each method's instance by instance."""

from abc import abstractmethod
from collections.abc import Sequence
from statistics import fmean

from rlsuite.core.number_format import format_number, make_number_formatter
from rlsuite.core.terminal import print_table
from rlsuite.core.types import EnvConfig, Metrics
from rlsuite.problems.comparison import compare_scores, format_verdict
from rlsuite.problems.instances import InstanceProblem
from rlsuite.problems.presentation import Reference, ReferenceKind
from rlsuite.settings import Settings


class MinimizationProblem[Instance, Solution, FileSettings: Settings](
    InstanceProblem[Instance, Solution, FileSettings]
):
    """The solver gets the first `solver_instance_count` instances.

    The references have each method's costs under `details`, with None where it has found no solution.
    """

    costs_key: str
    """The key of the policy's costs in a final evaluation."""

    def __init__(
        self,
        env: str,
        env_config: EnvConfig,
        episode_count: int = 100,
        validation_episode_count: int | None = None,
        solver_time: float = 1,
        solver_instance_count: int = 10,
    ) -> None:
        super().__init__(env, env_config, episode_count, validation_episode_count, solver_time)
        self.solver_instance_count = solver_instance_count if solver_time else 0

    @abstractmethod
    def describe_method(self, name: str) -> tuple[str, ReferenceKind]:
        """Return the label and the kind of a key in `details`."""

    def list_references(self, metrics: Metrics) -> list[Reference]:
        user_rules = [reference for reference in super().list_references(metrics) if reference.comparison]
        return [*self._compare_methods(metrics), *user_rules]

    def print_report(self, metrics: Metrics) -> None:
        costs, methods = metrics[self.costs_key], self._compare_methods(metrics)
        format_cost = make_number_formatter([fmean(costs), *(-method.score for method in methods)])
        rows: list[Sequence[object]] = [["policy", len(costs), format_cost(fmean(costs)), "", ""]]
        for name, score, _, comparison in methods:
            assert comparison
            interval = " to ".join(format_number(end, 3, signed=True) for end in comparison["interval"] or ())
            difference = format_number(comparison["difference"], 3, signed=True)
            rows.append([name, comparison["episodes"], format_cost(-score), difference, interval])
        print_table(["method", "instances", self.description.metric, "minus the policy's", "95% interval"], rows)
        best_rule = max((method for method in methods if method.kind == "rule"), key=lambda method: method.score)
        print(f"\n{format_verdict(f'the best rule, {best_rule.name}', best_rule.comparison or {})}")
        for method in methods:
            if method.kind == "solver":
                print(format_verdict(method.name, method.comparison or {}))
        for name, method_costs in metrics["references"]["details"].items():
            if unsolved_count := method_costs.count(None):
                print(f"{name} found no solution for {unsolved_count} instances: give a longer --solver-time.")

    def _compare_methods(self, metrics: Metrics) -> list[Reference]:
        """Pair each method with the policy, on the instances that it has solved."""
        methods = []
        for name, costs in metrics["references"]["details"].items():
            if pairs := [pair for pair in zip(costs, metrics[self.costs_key], strict=False) if pair[0] is not None]:
                method_costs, policy_costs = zip(*pairs, strict=True)
                label, kind = self.describe_method(name)
                methods.append(Reference(label, -fmean(method_costs), kind, compare_scores(method_costs, policy_costs)))
        return methods

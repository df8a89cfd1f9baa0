"""Routing as an `InstanceProblem`. The score is minus the mean length."""

from decimal import Decimal
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, cast

from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.envs import make_vector_env
from rlsuite.envs.routing.instance import TourSettings
from rlsuite.errors import InputError
from rlsuite.evaluation.decoding import LogitsFunction
from rlsuite.problems.base import EPISODE_SCORES
from rlsuite.problems.minimization import MinimizationProblem
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription, ReferenceKind
from rlsuite.problems.routing.feasibility import check_routes
from rlsuite.problems.routing.heuristics import list_heuristics
from rlsuite.problems.routing.instance import Instance, Routes
from rlsuite.problems.routing.nodes_file import NodesSettings, read_nodes
from rlsuite.problems.routing.pyvrp_solver import MAX_SOLVER_NODES, solve_with_pyvrp

if TYPE_CHECKING:
    from rlsuite.envs.routing.env import TourRouting

ENVS = {"tsp": "RoutingTSP-v0", "cvrp": "RoutingCVRP-v0"}
SOLVER = "PyVRP"
# A step compares its candidates with every unvisited node.
_MAX_ROLLOUT_NODE_PAIRS, _MAX_ROLLOUT_NODES = 2 * 10**10, 5_000_000


class RoutingProblem(MinimizationProblem[Instance, Routes, NodesSettings]):
    """Random instances from either routing environment, and users' files."""

    costs_key = "lengths"

    @property
    def description(self) -> ProblemDescription:  # type: ignore[override]
        title = "Travelling salesman" if self.env == ENVS["tsp"] else "Capacitated vehicle routing"
        return ProblemDescription(title, "mean length", "instances", is_cost=True, has_natural_zero=True)

    def generate_instances(self, seed: int, final: bool) -> list[Instance]:
        with self.make_env(final) as env:
            env.reset(seed=seed)
            return [Instance.from_layout(env.get_layout(index)) for index in range(env.num_envs)]

    def make_env(self, final: bool) -> "TourRouting":
        return cast("TourRouting", super().make_env(final))

    @classmethod
    def read_instance(cls, path: Path, settings: NodesSettings) -> Instance:
        return read_nodes(path, settings)

    @classmethod
    def check_solution(cls, instance: Instance, solution: Routes) -> None:
        check_routes(instance, solution)

    @classmethod
    def compute_objective(cls, instance: Instance, solution: Routes) -> Decimal:
        return Decimal(-instance.compute_length(solution))

    @classmethod
    def compute_checked_length(cls, instance: Instance, solution: Routes) -> float:
        return abs(float(cls.score_solution(instance, solution)))

    @classmethod
    def validate_size(cls, instance: Instance, rollout_count: int) -> None:
        node_count = instance.node_count
        if rollout_count > (limit := min(_MAX_ROLLOUT_NODE_PAIRS // node_count**2, _MAX_ROLLOUT_NODES // node_count)):
            raise InputError(f"{node_count:,} nodes allow --rollouts {limit} at most")

    @classmethod
    def solve_instance(
        cls, instance: Instance, compute_logits: LogitsFunction, rollout_count: int = 1, neighbors: int | None = None
    ) -> Routes:
        """`neighbors` is the setting that the policy was trained with, if that is not the default."""
        from rlsuite.problems.routing.construction import route_by_policy

        cls.validate_size(instance, rollout_count)
        return route_by_policy(instance, compute_logits, rollout_count, neighbors or TourSettings().neighbors)

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        with self.make_env(final) as env:
            results = self.run_policy(env, policy, seed, final)
            if not final:
                return {"score": float(results.returns.mean())}
            lengths = [
                self.compute_checked_length(instance, instance.convert_layout_routes(env.get_routes(index)))
                for index, instance in enumerate(self._get_instances(seed, final=True))
            ]
        scores, illegal_count = [-length for length in lengths], results.illegal_action_count
        return {"score": fmean(scores), EPISODE_SCORES: scores, "lengths": lengths, "illegal_actions": illegal_count}

    def compute_references(self, seed: int) -> Metrics:
        """Return each heuristic's score, and under `details` each method's lengths."""
        instances = self._get_instances(seed, final=True)
        details: dict[str, list[float]] = {}
        references: Metrics = {"details": details}
        for name, construct_routes in list_heuristics(instances[0]).items():
            lengths = [self.compute_checked_length(instance, construct_routes(instance)) for instance in instances]
            details[name], references[name.replace(" ", "_")] = lengths, -fmean(lengths)
        if instances[0].node_count <= MAX_SOLVER_NODES:
            details[SOLVER] = [
                self.compute_checked_length(instance, solve_with_pyvrp(instance, self.solver_time))
                for instance in instances[: self.solver_instance_count]
            ]
        return references

    def describe_method(self, name: str) -> tuple[str, ReferenceKind]:
        return (f"{SOLVER} after {self.solver_time:g} s", "solver") if name == SOLVER else (name, "rule")

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.routing.plot import render_routes

        with cast("TourRouting", make_vector_env(self.env, 1, self.env_config)) as env:
            self.run_policy(env, policy, TEST_SEED, final=True)
            instance = Instance.from_layout(env.get_layout(0))
            routes = instance.convert_layout_routes(env.get_routes(0))
        name, construct_routes = list_heuristics(instance).popitem()
        content = render_routes(instance, {"policy": routes, name: construct_routes(instance)}, "svg")
        return CaptionedImage(content, "svg", f"One unseen instance: the policy's single rollout beside {name}.")

"""The knapsack as an `InstanceProblem`. A solution lists the packed copies of each item."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal, localcontext
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import cast

import numpy as np

from rlsuite.core.amounts import EXACT_CONTEXT, format_amount
from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.types import EnvConfig, Metrics, PolicyFunction
from rlsuite.envs.batched import BatchedEnv
from rlsuite.envs.knapsack.instance import MAX_ITEMS, Instance
from rlsuite.envs.knapsack.random_instances import RandomKnapsack
from rlsuite.envs.knapsack.settings import ENV_IDS, KnapsackSettings
from rlsuite.errors import InputError
from rlsuite.evaluation.decoding import LogitsFunction, record_actions
from rlsuite.problems.base import EPISODE_SCORES
from rlsuite.problems.comparison import compare_scores
from rlsuite.problems.instances import InfeasibleSolutionError, InstanceProblem, format_gap
from rlsuite.problems.knapsack.bundles import count_bundles, pack_bundles
from rlsuite.problems.knapsack.items_file import read_items
from rlsuite.problems.knapsack.options import ItemsSettings
from rlsuite.problems.knapsack.report import print_packing
from rlsuite.problems.knapsack.solver import Optimum, find_optimum
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription, Reference
from rlsuite.problems.user_rules import attach_policy

MAX_BEAM_CELLS = 1_000_000
# Seconds for solving again the instance of a stored run whose references have no exact values.
_RECOMPUTE_TIME_LIMIT = 1


class KnapsackProblem(InstanceProblem[Instance, list[int], ItemsSettings]):
    """Random instances from `FreshKnapsack-v0`, and users' items files."""

    description = ProblemDescription("Random knapsacks", "mean packed value", "instances", has_natural_zero=True)

    def generate_instances(self, seed: int, final: bool) -> list[Instance]:
        with cast(RandomKnapsack, self.make_env(final)) as env:
            env.reset(seed=seed)
            return [env.get_instance(index) for index in range(env.num_envs)]

    @classmethod
    def read_instance(cls, path: Path, settings: ItemsSettings) -> Instance:
        return read_items(path, settings.capacity, settings.variant, settings.decimal)

    @classmethod
    def check_solution(cls, instance: Instance, solution: list[int]) -> None:
        item_count = len(instance.weights)
        if len(solution) != item_count:
            raise InfeasibleSolutionError(f"the packing has {len(solution)} counts for {item_count} items")
        default_limit = math.inf if instance.variant == "unbounded" else 1
        for index, count in enumerate(solution):
            limit = instance.limits[index] if instance.limits else default_limit
            if not isinstance(count, int) or not 0 <= count <= limit:
                raise InfeasibleSolutionError(
                    f"the packing has {count} copies of item {index}; expected an integer from 0 to {limit}"
                )
        if (weight := _compute_dot_product(instance.weights, solution)) > instance.capacity:
            raise InfeasibleSolutionError(f"the packing's weight {weight:f} exceeds the capacity {instance.capacity:f}")

    @classmethod
    def compute_objective(cls, instance: Instance, solution: list[int]) -> Decimal:
        return _compute_dot_product(instance.values, solution)

    @classmethod
    def compute_instance_references(cls, instance: Instance, solver_time: float | None) -> Metrics:
        """Return floats, and under `details` the same amounts as exact decimal strings.

        Unless `optimum_proven` is true, `optimum` is only the best value found. No packing exceeds `bound`.
        """
        amounts = {"ratio_greedy": cls.score_solution(instance, instance.pack_by_ratio())}
        references: Metrics = {"ratio_greedy": float(amounts["ratio_greedy"])}
        if solver_time is not None:
            optimum = find_optimum(instance, solver_time)
            value = cls.score_solution(instance, optimum.counts)
            amounts = {"optimum": value, "bound": optimum.bound, **amounts}
            references = {
                "optimum": float(value),
                "optimum_proven": optimum.proven,
                "bound": _round_bound(optimum),
                **references,
            }
        details = {name: format_amount(amount) for name, amount in amounts.items()}
        return {**references, "details": details}

    @classmethod
    def validate_size(cls, instance: Instance, rollout_count: int) -> None:
        bundle_count = count_bundles(instance)
        if bundle_count > MAX_ITEMS:
            raise InputError(f"the copies make {bundle_count:,} bundles, and the limit is {MAX_ITEMS:,}")
        if bundle_count * rollout_count > MAX_BEAM_CELLS:
            max_rollouts = MAX_BEAM_CELLS // bundle_count
            raise InputError(f"items times rollouts may be {MAX_BEAM_CELLS:,} at most: try --rollouts {max_rollouts}")

    @classmethod
    def solve_instance(cls, instance: Instance, compute_logits: LogitsFunction, rollout_count: int = 1) -> list[int]:
        cls.validate_size(instance, rollout_count)
        return pack_bundles(instance, compute_logits, rollout_count)

    @classmethod
    def print_solution(
        cls, instance: Instance, solution: list[int], references: Metrics, illegal_action_count: int = 0
    ) -> None:
        if "details" not in references:
            # Such references come from a floating-point solver, so even their `optimum_proven` may be false.
            solver_time = _RECOMPUTE_TIME_LIMIT if "optimum" in references else None
            references = cls.compute_instance_references(instance, solver_time)
        print_packing(instance, solution, references["details"], illegal_action_count)

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        with self.make_env(final) as env:
            metrics = self.score_episodes(env, policy, seed, final)[0]
        return metrics | ({"values": metrics[EPISODE_SCORES]} if final else {})

    def score_episodes(
        self, env: BatchedEnv, policy: PolicyFunction, seed: int, final: bool
    ) -> tuple[Metrics, list[list[int]]]:
        """Run one episode in each environment of `env`, and return the metrics and the checked solutions."""
        with attach_policy(policy, env):
            action_sequences, results = record_actions(env, policy, seed, "packed")
        instances = self._get_instances(seed, final)
        solutions = [
            np.bincount(np.array(actions, np.int64), minlength=len(instance.weights)).tolist()
            for instance, actions in zip(instances, action_sequences, strict=True)
        ]
        scores = [float(self.score_solution(*pair)) for pair in zip(instances, solutions, strict=True)]
        metrics: Metrics = {"score": fmean(scores), "illegal_actions": results.illegal_action_count}
        return metrics | ({EPISODE_SCORES: scores} if final else {}), solutions

    def compute_references(self, seed: int) -> Metrics:
        instances = self._get_instances(seed, final=True)
        records = [self.compute_instance_references(instance, self.solver_time) for instance in instances]
        values = {name: [record[name] for record in records] for name in ("optimum", "ratio_greedy")}
        details = {"unproven": sum(not record["optimum_proven"] for record in records), "values": values}
        return {name: fmean(instance_values) for name, instance_values in values.items()} | {"details": details}

    def list_references(self, metrics: Metrics) -> list[Reference]:
        references, comparisons = metrics["references"], metrics.get("comparisons", {})
        details = references.get("details", {})
        # Format 1 has the means only.
        for name, values in details.get("values", {}).items():
            comparisons = comparisons | {name: compare_scores(metrics["values"], values)}
        references = references | ({"optimum_proven": False} if details.get("unproven") else {})
        return super().list_references(metrics | {"references": references, "comparisons": comparisons})

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.knapsack.picture import render_packing

        problem = KnapsackProblem(self.env, self.env_config, episode_count=1)
        with problem.make_env(final=True) as env:
            _, (counts,) = problem.score_episodes(env, policy, TEST_SEED, final=True)
        (instance,) = problem.generate_instances(TEST_SEED, final=True)
        return render_packing(instance, counts, "The policy's packing of one unseen instance.")

    def print_report(self, metrics: Metrics) -> None:
        references = metrics["references"]
        optimum, unproven_count = references["optimum"], references["details"]["unproven"]
        print(f"Mean value on {self.episode_count} unseen instances, with one rollout each:")
        for name, score in (("Policy", metrics["score"]), ("Ratio greedy", references["ratio_greedy"])):
            print(f"  {name:14}{score:.4f}  gap {format_gap(score, optimum)}")
        suffix = f"  not proven on {unproven_count} instances" if unproven_count else ""
        print(f"  {'Optimum':14}{optimum:.4f}{suffix}")


class FixedKnapsackProblem(KnapsackProblem):
    """The one instance that `env_config` describes.

    `env_config` has no item names, so the report takes its instance from `read_named_instance`, if that is given.
    """

    description = ProblemDescription("Knapsack", "packed value", "instances", has_natural_zero=True)

    def __init__(
        self,
        env: str,
        env_config: EnvConfig,
        solver_time: float,
        read_named_instance: Callable[[], Instance] | None = None,
    ) -> None:
        super().__init__(env, env_config, episode_count=1, solver_time=solver_time)
        self._read_named_instance = read_named_instance

    @cached_property
    def instance(self) -> Instance:
        variant = next(variant for variant, env in ENV_IDS.items() if env == self.env)
        return KnapsackSettings.from_mapping(self.env_config).make_instance(variant)

    @cached_property
    def _evaluation_env(self) -> BatchedEnv:
        """Validations are frequent, and building it costs more than an episode. It holds no resource to close."""
        return self.make_env(final=True)

    def generate_instances(self, seed: int, final: bool) -> list[Instance]:
        return [self.instance]

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        metrics, (counts,) = self.score_episodes(self._evaluation_env, policy, seed, final)
        return metrics | {"counts": counts}

    def compute_references(self, seed: int) -> Metrics:
        return self.compute_instance_references(self.instance, self.solver_time)

    def print_report(self, metrics: Metrics) -> None:
        instance = self._get_named_instance()
        self.check_solution(instance, metrics["counts"])
        self.print_solution(instance, metrics["counts"], metrics["references"], metrics["illegal_actions"])

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.knapsack.picture import render_packing

        counts = metrics.get("counts") or self.evaluate(policy, TEST_SEED, final=True)["counts"]
        return render_packing(self._get_named_instance(), counts, "The policy's packing.")

    def _get_named_instance(self) -> Instance:
        return self._read_named_instance() if self._read_named_instance else self.instance


def _compute_dot_product(amounts: Sequence[Decimal], counts: Sequence[int]) -> Decimal:
    """`Instance` has an equivalent, but the environment's code must not take part in checking its own results."""
    with localcontext(EXACT_CONTEXT):
        return sum((amount * count for amount, count in zip(amounts, counts, strict=True) if count), Decimal(0))


def _round_bound(optimum: Optimum) -> float:
    """Return `optimum.bound` as a float, rounded up if the nearest float would understate it.

    A proven optimum of at most 2**53 is rounded to nearest, like a score. Otherwise an optimal packing with
    17-digit fractional values could score less than the bound, and training would not stop.
    """
    nearest = float(optimum.bound)
    if Decimal(nearest) >= optimum.bound or Decimal(repr(nearest)) == optimum.bound:
        return nearest
    return nearest if optimum.proven and optimum.bound <= 2**53 else math.nextafter(nearest, math.inf)

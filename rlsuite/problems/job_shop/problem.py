"""The job shop as an `InstanceProblem`. The score is minus the mean makespan."""

from decimal import Decimal
from pathlib import Path
from statistics import fmean
from typing import cast

from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.envs import make_vector_env
from rlsuite.envs.job_shop.dispatch import RULES
from rlsuite.envs.job_shop.env import JobShop
from rlsuite.errors import InputError
from rlsuite.evaluation.decoding import LogitsFunction
from rlsuite.problems.base import EPISODE_SCORES
from rlsuite.problems.job_shop.cp_sat import solve_shop
from rlsuite.problems.job_shop.dispatching import schedule_by_policy
from rlsuite.problems.job_shop.feasibility import check_schedule
from rlsuite.problems.job_shop.instance import Instance, Schedule, build_schedule, compute_makespan, list_dispatches
from rlsuite.problems.job_shop.jobs_file import read_jobs
from rlsuite.problems.job_shop.lower_bound import compute_lower_bound
from rlsuite.problems.minimization import MinimizationProblem
from rlsuite.problems.presentation import CaptionedImage, ProblemDescription, ReferenceKind
from rlsuite.problems.tables.reader import TableSettings

MAX_ROLLOUT_OPERATIONS = 5_000_000
_SOLVER, _BOUND = "CP-SAT", "lower bound"


class JobShopProblem(MinimizationProblem[Instance, Schedule, TableSettings]):
    """Random instances from `JobShop-v0`, and users' files."""

    description = ProblemDescription("Job shop", "mean makespan", "instances", is_cost=True, has_natural_zero=True)
    costs_key = "makespans"

    def generate_instances(self, seed: int, final: bool, with_noise: bool = True) -> list[Instance]:
        """Without `with_noise`, they have the nominal durations that a plan is made for."""
        with self.make_env(final) as env:
            env.reset(seed=seed)
            return [Instance.from_shop(env.get_shop(index, with_noise)) for index in range(env.num_envs)]

    def make_env(self, final: bool) -> JobShop:
        return cast(JobShop, super().make_env(final))

    @classmethod
    def read_instance(cls, path: Path, settings: TableSettings) -> Instance:
        return read_jobs(path, settings.decimal)

    @classmethod
    def check_solution(cls, instance: Instance, solution: Schedule) -> None:
        check_schedule(instance, solution)

    @classmethod
    def compute_objective(cls, instance: Instance, solution: Schedule) -> Decimal:
        return compute_makespan(instance, solution).copy_negate()

    @classmethod
    def validate_size(cls, instance: Instance, rollout_count: int) -> None:
        if rollout_count > (max_rollouts := MAX_ROLLOUT_OPERATIONS // instance.operation_count):
            raise InputError(
                f"operations times rollouts may be {MAX_ROLLOUT_OPERATIONS:,} at most: try --rollouts {max_rollouts}"
            )

    @classmethod
    def solve_instance(cls, instance: Instance, compute_logits: LogitsFunction, rollout_count: int = 1) -> Schedule:
        cls.validate_size(instance, rollout_count)
        return schedule_by_policy(instance, compute_logits, rollout_count)

    def evaluate(self, policy: PolicyFunction, seed: int, final: bool) -> Metrics:
        with self.make_env(final) as env:
            results = self.run_policy(env, policy, seed, final)
            if not final:
                return {"score": -float(results.final_info["makespan"].mean())}
            makespans = self._check_makespans(env, seed)
        scores = [-makespan for makespan in makespans]
        illegal_count = results.illegal_action_count
        return {
            "score": fmean(scores),
            EPISODE_SCORES: scores,
            "makespans": makespans,
            "illegal_actions": illegal_count,
        }

    def compute_references(self, seed: int) -> Metrics:
        """Return each rule's score, and under `details` each method's makespans."""
        details: dict[str, list[float | None]] = {}
        references: Metrics = {"details": details}
        with self.make_env(final=True) as env:
            for rule in RULES:
                env.reset(seed=seed)
                env.finish_by_rule(rule)
                makespans = self._check_makespans(env, seed)
                details[rule], references[rule.lower()] = list(makespans), -fmean(makespans)
        instances = self._get_instances(seed, final=True)
        plans = self.generate_instances(seed, final=True, with_noise=False)[: self.solver_instance_count]
        details[_SOLVER] = [self._execute_solver_order(*pair) for pair in zip(plans, instances, strict=False)]
        details[_BOUND] = [float(compute_lower_bound(instance)) for instance in instances]
        return references

    def describe_method(self, name: str) -> tuple[str, ReferenceKind]:
        if name == _SOLVER:
            return f"{_SOLVER}'s order after {self.solver_time:g} s", "solver"
        return name, "bound" if name == _BOUND else "rule"

    def render_image(self, policy: PolicyFunction, metrics: Metrics) -> CaptionedImage:
        from rlsuite.problems.job_shop.gantt import render_gantt_chart

        with cast(JobShop, make_vector_env(self.env, 1, self.env_config)) as env:
            self.run_policy(env, policy, TEST_SEED, final=True)
            instance, schedule = Instance.from_shop(env.get_shop(0, True)), _read_schedule(env, 0)
        content = render_gantt_chart(instance, schedule, "policy", "svg")
        return CaptionedImage(content, "svg", "The policy's schedule for one unseen shop. Each job has a colour.")

    def _check_makespans(self, env: JobShop, seed: int) -> list[float]:
        """Check the schedules of the finished episodes of `seed`."""
        instances = enumerate(self._get_instances(seed, final=True))
        return [-float(self.score_solution(instance, _read_schedule(env, index))) for index, instance in instances]

    def _execute_solver_order(self, plan: Instance, instance: Instance) -> float | None:
        """Each machine keeps the order that CP-SAT has found for `plan`, with the actual durations of `instance`."""
        if (schedule := solve_shop(plan, self.solver_time).schedule) is None:
            return None
        return -float(self.score_solution(instance, build_schedule(instance, list_dispatches(plan, schedule))))


def _read_schedule(env: JobShop, env_index: int) -> Schedule:
    start_times, machines = env.get_schedule(env_index)
    return Schedule([list(map(Decimal, times)) for times in start_times], machines)

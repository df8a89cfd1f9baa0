"""Problems whose episodes construct a solution to an instance, which is checked and scored outside the environment."""

from abc import ABC, abstractmethod
from decimal import Decimal
from pathlib import Path

from pydantic import Field

from rlsuite.core.amounts import EXACT_CONTEXT
from rlsuite.core.types import EnvConfig
from rlsuite.errors import InputError
from rlsuite.evaluation.decoding import LogitsFunction
from rlsuite.problems.base import Problem
from rlsuite.settings import Settings


class InfeasibleSolutionError(InputError):
    """A solution violates a constraint of its instance. The message names the constraint and the values."""


class SolverSettings(Settings):
    """The flag of every command that runs an exact solver on a user's instance."""

    solver_time: float = Field(5, ge=0, description="seconds that the solver may search for the optimum")


class InstanceProblem[Instance, Solution, FileSettings: Settings](Problem, ABC):
    """Scores the mean objective on generated instances. The exact solver gets `solver_time` seconds for each.

    An `InstanceSolver` applies the class methods to users' files.
    """

    def __init__(
        self,
        env: str,
        env_config: EnvConfig,
        episode_count: int = 100,
        validation_episode_count: int | None = None,
        solver_time: float = 1,
    ) -> None:
        super().__init__(env, env_config, episode_count, validation_episode_count)
        self.solver_time = solver_time
        self._instance_cache: dict[tuple[int, bool], list[Instance]] = {}

    @abstractmethod
    def generate_instances(self, seed: int, final: bool) -> list[Instance]:
        """Return the instances of `make_env(final)` after a reset with `seed`, one per environment."""

    @classmethod
    @abstractmethod
    def read_instance(cls, path: Path, settings: FileSettings) -> Instance:
        """Read a user's file, or raise an `InputError` that names `path` and the location in it."""

    @classmethod
    @abstractmethod
    def check_solution(cls, instance: Instance, solution: Solution) -> None:
        """Raise `InfeasibleSolutionError` unless `solution` is feasible. It shares no code with the environment."""

    @classmethod
    @abstractmethod
    def compute_objective(cls, instance: Instance, solution: Solution) -> Decimal:
        """Return the exact objective of a feasible `solution`. Higher is better, so a cost is negated."""

    @classmethod
    @abstractmethod
    def validate_size(cls, instance: Instance, rollout_count: int) -> None:
        """Raise `InputError` if `instance` is too large for `solve_instance` with `rollout_count`."""

    @classmethod
    @abstractmethod
    def solve_instance(cls, instance: Instance, compute_logits: LogitsFunction, rollout_count: int = 1) -> Solution:
        """Return the best of `rollout_count` solutions that a policy with these logits constructs."""

    @classmethod
    def score_solution(cls, instance: Instance, solution: Solution) -> Decimal:
        """Check `solution`, and return its objective."""
        cls.check_solution(instance, solution)
        return cls.compute_objective(instance, solution)

    def _get_instances(self, seed: int, final: bool) -> list[Instance]:
        """Every validation uses the same instances, and building them costs as much as solving them."""
        if (seed, final) not in self._instance_cache:
            self._instance_cache[seed, final] = self.generate_instances(seed, final)
        return self._instance_cache[seed, final]


def format_gap(score: Decimal | float, optimum: Decimal | float) -> str:
    """Format the relative gap. Subtracting before rounding to 3 significant digits keeps a near miss above 0%."""
    difference = EXACT_CONTEXT.subtract(Decimal(optimum), Decimal(score))
    return f"{100 * float(difference) / (abs(float(optimum)) or 1):.3g}%"

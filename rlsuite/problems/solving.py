"""What `rlsuite solve` knows of a problem."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np
from pydantic import Field

from rlsuite.core.terminal import show_status, strip_control_characters
from rlsuite.core.types import ArrayTree, EnvConfig, Metrics, PolicyState
from rlsuite.problems.instances import InstanceProblem, SolverSettings
from rlsuite.problems.tables.reader import prefix_errors
from rlsuite.settings import Settings

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
_SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods")


class SolvingPolicy(Protocol):
    """The part of a `TrainedPolicy` that a solver uses."""

    env: str
    env_config: EnvConfig
    trial_directory: Path
    supports_variable_size: bool

    def compute_logits(self, observations: ArrayTree) -> np.ndarray: ...

    def select_actions(
        self, observations: ArrayTree, state: PolicyState = None, episode_start: np.ndarray | None = None
    ) -> tuple[ArrayTree, PolicyState]: ...


class Solver[SettingsType: Settings](ABC):
    """Applies a stored policy to a user's input. The constructor validates that input, before torch's slow import."""

    settings_class: ClassVar[type[SettingsType]]
    """Its described fields are flags. One of them is named like the solver's key in `SOLVERS`."""
    experiment_name: ClassVar[str]
    """The experiment that trains a policy for it."""
    policy_envs: ClassVar[tuple[str, ...]]
    """The environments in which such a policy may have been trained."""
    shipped_policies: ClassVar[tuple[Path, ...]] = ()
    """The trial directories that `rlsuite solve EXPERIMENT_NAME` uses."""

    def __init__(self, settings: SettingsType) -> None:
        self.settings = settings

    def accepts_policy(self, policy: SolvingPolicy) -> bool:
        return policy.env in self.policy_envs

    @abstractmethod
    def print_results(self, policies: Sequence[SolvingPolicy], as_json: bool) -> None:
        """Solve the input with the user's one policy or the shipped ones, and print text or lines of JSON."""


class InstanceSolverSettings(SolverSettings):
    """The flags of every `InstanceSolver`."""

    rollouts: int = Field(1, ge=1, le=10_000, description="return the best of this many rollouts of the policy")
    optimum: bool = Field(True, description="compare with the solver")


def validate_output_paths(
    input_flag: str, input_paths: Sequence[Path], table: tuple[str, Path | None], image: tuple[str, Path | None]
) -> None:
    """Raise `ValueError` unless the flags `table` and `image`, each with its value, can be written safely."""
    if image[1] and image[1].suffix.lower() not in IMAGE_SUFFIXES:
        raise ValueError(f"{image[0]} {image[1]} must end in one of {', '.join(IMAGE_SUFFIXES)}")
    if table[1] and table[1].suffix.lower() in _SPREADSHEET_SUFFIXES:
        raise ValueError(f"{table[0]} writes CSV, so {table[1]} should end in .csv")
    used_paths = [path.expanduser().resolve() for path in input_paths]
    for flag, path in (table, image):
        if path is None:
            continue
        if len(input_paths) > 1:
            raise ValueError(f"{flag} holds one instance, but {input_flag} has {len(input_paths)} files")
        if (resolved := path.expanduser().resolve()) in used_paths:
            raise ValueError(f"{flag} {path} would overwrite another file of this command")
        used_paths.append(resolved)


class InstanceSolver[Instance, Solution, SettingsType: InstanceSolverSettings](Solver[SettingsType]):
    """Solves instance files of any size, and checks each solution before it is shown."""

    problem: ClassVar[type[InstanceProblem]]

    def __init__(self, settings: SettingsType) -> None:
        super().__init__(settings)
        self._instances = [self.problem.read_instance(path, settings) for path in self.get_paths()]
        for path, instance in zip(self.get_paths(), self._instances, strict=True):
            with prefix_errors(path):
                self.problem.validate_size(instance, settings.rollouts)

    @abstractmethod
    def get_paths(self) -> Sequence[Path]: ...

    @abstractmethod
    def compute_references(self, instance: Instance, solution: Solution, solver_time: float | None) -> Metrics:
        """Return what the policy's `solution` is compared with. If `solver_time` is None, no solver runs."""

    @abstractmethod
    def describe_solution(self, instance: Instance, solution: Solution, references: Metrics) -> Metrics:
        """Return the entries of `--json`."""

    @abstractmethod
    def print_solution(self, instance: Instance, solution: Solution, references: Metrics) -> None: ...

    def write_outputs(self, path: Path, instance: Instance, solution: Solution, references: Metrics) -> None:
        """Write the files that the user has asked for, about the instance in `path`."""

    def accepts_policy(self, policy: SolvingPolicy) -> bool:
        return policy.supports_variable_size and super().accepts_policy(policy)

    def select_policy(self, instance: Instance, policies: Sequence[SolvingPolicy]) -> SolvingPolicy:
        """Return the policy that suits `instance`, or raise `InputError`."""
        return policies[0]

    def solve_instance(self, instance: Instance, policy: SolvingPolicy) -> Solution:
        return self.problem.solve_instance(instance, policy.compute_logits, self.settings.rollouts)

    def get_policy_label(self) -> str:
        count = self.settings.rollouts
        return f"policy, best of {count:,} rollouts" if count > 1 else "policy, one rollout"

    def print_results(self, policies: Sequence[SolvingPolicy], as_json: bool) -> None:
        settings, paths, selected_policies = self.settings, self.get_paths(), []
        for path, instance in zip(paths, self._instances, strict=True):
            with prefix_errors(path):
                selected_policies.append(self.select_policy(instance, policies))
        for path, instance, policy in zip(paths, self._instances, selected_policies, strict=True):
            with show_status("solving"):
                solution = self.solve_instance(instance, policy)
            self.problem.check_solution(instance, solution)
            solver_time = settings.solver_time if settings.optimum else None
            with show_status("computing the references"):
                references = self.compute_references(instance, solution, solver_time)
            if as_json:
                record = {"file": str(path), **self.describe_solution(instance, solution, references)}
                print(json.dumps(record), flush=True)
            else:
                if len(paths) > 1:
                    print(f"\n{strip_control_characters(path)}")
                self.print_solution(instance, solution, references)
            self.write_outputs(path, instance, solution, references)

"""`rlsuite solve`: applies a stored policy to a user's input, without training and without Ray."""

from pathlib import Path

from rlsuite.core.process import prepare_process
from rlsuite.core.registry import load_object
from rlsuite.errors import InputError
from rlsuite.problems import SOLVERS
from rlsuite.problems.solving import Solver
from rlsuite.settings import Settings, TrustSettings


def list_solve_settings() -> list[type[Settings]]:
    """Return the classes whose described fields are the command's flags."""
    return [*(load_object(spec).settings_class for spec in SOLVERS.values()), TrustSettings]


def solve_input(run: str, arguments: dict[str, object], as_json: bool) -> None:
    """`run` is a directory, or the name of a shipped policy. `arguments` has the flags that were given."""
    trust_code = bool(arguments.get("trust_code"))
    solver = _create_solver({name: value for name, value in arguments.items() if name != "trust_code"})
    from rlsuite.policy import load_policy

    prepare_process(threads=1)
    # As with any name of a program, `./NAME` means the directory.
    shipped_policies = solver.shipped_policies if run == solver.experiment_name else ()
    if shipped_policies and Path(run, "summary.json").exists():
        raise InputError(f"{run} names the shipped policy and a run: write ./{run}, or change the working directory")
    policies = [load_policy(path, trust_code=trust_code) for path in shipped_policies or [Path(run)]]
    if not all(map(solver.accepts_policy, policies)):
        raise InputError(
            f"the policy in {run} knows only its own problem: train one with `rlsuite train {solver.experiment_name}`"
        )
    solver.print_results(policies, as_json)


def _create_solver(arguments: dict[str, object]) -> Solver:
    flags = [flag for flag in SOLVERS if flag in arguments]
    if not flags:
        raise InputError(f"{' or '.join(f'--{flag}' for flag in SOLVERS)} is required")
    if len(flags) > 1:
        raise InputError(f"--{flags[0]} and --{flags[1]} belong to different problems: drop one")
    solver_class: type[Solver] = load_object(SOLVERS[flags[0]])
    for name in arguments.keys() - solver_class.settings_class.model_fields:
        raise InputError(f"--{name.replace('_', '-')} does not apply to --{flags[0]}")
    return solver_class(solver_class.settings_class.from_mapping(arguments))

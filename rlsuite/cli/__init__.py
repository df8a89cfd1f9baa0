"""The `rlsuite` command, and the same for a single experiment file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rlsuite.cli.commands import COMMANDS, train_and_report
from rlsuite.cli.flags import Parser
from rlsuite.core.registry import get_importing_path
from rlsuite.core.signals import handle_stop_signals
from rlsuite.errors import InputError, TrainingError
from rlsuite.experiment import Experiment


def main() -> None:
    listing = "\n".join(f"  {name:10}{command.__doc__}" for name, command in COMMANDS.items())
    parser = Parser(prog="rlsuite", usage="rlsuite COMMAND [ARGUMENT...]", description=f"commands:\n{listing}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="each has its own --help")
    with _exit_on_error():
        COMMANDS[parser.parse_args(sys.argv[1:2]).command](sys.argv[2:])


def run_file(experiment_class: type[Experiment]) -> None:
    """Train `experiment_class` with this process's arguments. An experiment file calls it when it is run."""
    # A file without a `__main__` guard also gets here when a command or a worker imports it.
    if get_importing_path():
        return
    with _exit_on_error():
        train_and_report(experiment_class, sys.argv[1:], program=None)


def _raise_interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def _exit_on_error() -> Iterator[None]:
    # An item's name that the terminal cannot encode must not fail the whole report.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        with handle_stop_signals(_raise_interrupt):
            yield
    except (InputError, TrainingError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt as interrupt:
        print(": ".join(["interrupted", *interrupt.args]), file=sys.stderr)
        sys.exit(130)

"""Each command parses its arguments and makes one call. Its docstring is its help. Slow imports come after parsing."""

import argparse
import inspect
import os
from collections.abc import Callable
from pathlib import Path

from rlsuite.cli.flags import Parser, add_baseline_flag, add_flags, add_set_flag, parse_experiment_arguments
from rlsuite.core.terminal import show_status
from rlsuite.errors import TrainingError
from rlsuite.experiment import Experiment, TrialOptions, find_experiment, list_experiment_names
from rlsuite.reporting.evaluate import EvaluateSettings, evaluate_run
from rlsuite.reporting.run_summary import print_run_summary
from rlsuite.reporting.solve import list_solve_settings, solve_input
from rlsuite.reporting.viewing.settings import GameSettings, PlaySettings, WatchSettings
from rlsuite.runner import execute_plan
from rlsuite.runner.options import RunOptions
from rlsuite.runner.plan import RunPlan, plan_new_run
from rlsuite.runner.resume_plan import plan_resumed_run
from rlsuite.settings import TrustSettings


def _run_train(arguments: list[str]) -> None:
    """train an experiment"""
    parser = Parser(prog="rlsuite train", usage="rlsuite train NAME [FLAG...]")
    choices = f"{', '.join(list_experiment_names())}, or path/to/experiment.py"
    parser.add_argument("name", metavar="NAME", help=f"{choices}; each has its own --help")
    name = parser.parse_args(arguments[:1]).name
    # The flags can be parsed only once the experiment's file has been imported.
    framework = "tf2" if any(argument.rpartition("=")[2] == "tf2" for argument in arguments) else None
    train_and_report(find_experiment(name, framework), arguments[1:], f"rlsuite train {name}")


def _run_list(arguments: list[str]) -> None:
    """list the experiments"""
    _make_parser("list").parse_args(arguments)
    for name in list_experiment_names():
        print(f"{name:20}{(inspect.getdoc(find_experiment(name)) or '').splitlines()[0]}")


def _run_resume(arguments: list[str]) -> None:
    """continue an interrupted run, or train a finished one further"""
    parser = _make_parser("resume")
    parser.argument_default = argparse.SUPPRESS
    parser.add_argument("run", metavar="RUN", help="a run directory, or the URI of its copy in a storage")
    parser.add_argument("--time", help="this many more seconds for each trial (default: the rest of the budget)")
    parser.add_argument("--steps", help="this many more environment steps for each trial")
    for name in ("workers", "threads", "gpus", "address", "storage"):
        parser.add_argument(f"--{name}", help=(TrialOptions.model_fields | RunOptions.model_fields)[name].description)
    add_set_flag(parser, "a setting that can safely change, such as lr, or the new path in env=FILE.py:Class")
    add_flags(parser, TrustSettings)
    values = vars(parser.parse_args(arguments))
    run, trust_code, assignments = values.pop("run"), values.pop("trust_code", False), dict(values.pop("set"))
    with show_status("checking the run"):
        plan = plan_resumed_run(run, assignments | values, trust_code)
    _execute_and_report(plan)


def _run_evaluate(arguments: list[str]) -> None:
    """score a trained policy and its references"""
    parser = _make_policy_parser("evaluate")
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    add_flags(parser, EvaluateSettings)
    add_baseline_flag(parser)
    add_set_flag(parser, "env.KEY, or one of the experiment's own flags")
    values = vars(parser.parse_args(arguments))
    run, overrides, as_json = values.pop("run"), dict(values.pop("set")), values.pop("json")
    if "baselines" in values:
        overrides["baselines"] = values.pop("baselines")
    evaluate_run(run, EvaluateSettings.from_mapping(values), overrides, as_json)


def _run_export(arguments: list[str]) -> None:
    """write a trained policy as ONNX"""
    parser = _make_policy_parser("export")
    parser.add_argument("--onnx", type=Path, required=True, metavar="FILE", help="several agents get FILE-AGENT each")
    parser.add_argument("--last", action="store_true", help="export the latest policy instead of the best")
    add_flags(parser, TrustSettings)
    values = vars(parser.parse_args(arguments))
    from rlsuite.reporting.export import export_onnx

    export_onnx(values["run"], values["onnx"], "last" if values["last"] else "best", values.get("trust_code", False))


def _run_report(arguments: list[str]) -> None:
    """compare runs in one HTML page and a CSV"""
    parser = _make_parser("report")
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run directory")
    parser.add_argument("--out", type=Path, help="the page (default: report.html)")
    add_flags(parser, TrustSettings)
    values = parser.parse_args(arguments)
    from rlsuite.reporting.report import write_report

    # Environments render through SDL, which prints errors where there is no display.
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    write_report(values.runs, values.out, getattr(values, "trust_code", False))


def _run_solve(arguments: list[str]) -> None:
    """apply a general policy to your own input, such as knapsacks or a job shop"""
    parser = _make_parser("solve")
    parser.add_argument("run", metavar="RUN", help="a run directory, or job_shop for the policy in the package")
    parser.add_argument("--json", action="store_true", help="print one line of JSON per file")
    add_flags(parser, *list_solve_settings())
    values = vars(parser.parse_args(arguments))
    run, as_json = values.pop("run"), values.pop("json")
    solve_input(run, values, as_json)


def _run_watch(arguments: list[str]) -> None:
    """show a trained policy in a window, or write a GIF"""
    parser = _make_policy_parser("watch")
    add_flags(parser, WatchSettings)
    values = vars(parser.parse_args(arguments))
    run, settings = values.pop("run"), WatchSettings.from_mapping(values)
    from rlsuite.reporting.viewing.watch import watch_policy

    watch_policy(run, settings)


def _run_play(arguments: list[str]) -> None:
    """play Snake at the keyboard, or a game against a trained policy"""
    is_snake = "snake" in arguments
    parser = _make_parser("play")
    parser.add_argument("game", metavar="snake|RUN", help="snake, or a game's run directory; each has its own --help")
    add_flags(parser, PlaySettings if is_snake else GameSettings)
    values = vars(parser.parse_args(arguments))
    game = values.pop("game")
    if is_snake:
        settings = PlaySettings.from_mapping(values)
        from rlsuite.reporting.viewing.play import play_snake

        return play_snake(settings)
    from rlsuite.reporting.viewing.play_game import play_game

    play_game(Path(game), GameSettings.from_mapping(values))


COMMANDS: dict[str, Callable[[list[str]], None]] = {
    "train": _run_train,
    "list": _run_list,
    "resume": _run_resume,
    "evaluate": _run_evaluate,
    "solve": _run_solve,
    "watch": _run_watch,
    "play": _run_play,
    "export": _run_export,
    "report": _run_report,
}


def _make_parser(command: str) -> Parser:
    return Parser(prog=f"rlsuite {command}", description=COMMANDS[command].__doc__)


def _make_policy_parser(command: str) -> Parser:
    parser = _make_parser(command)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run directory, or one trial's directory")
    return parser


def train_and_report(experiment_class: type[Experiment], arguments: list[str], program: str | None) -> None:
    settings = parse_experiment_arguments(experiment_class, arguments, program)
    with show_status("checking the environment"):
        plan = plan_new_run(experiment_class, settings)
    plan.is_class_importable = True
    _execute_and_report(plan)


def _execute_and_report(plan: RunPlan) -> None:
    try:
        execute_plan(plan, owns_process=True)
    except TrainingError:
        if len(plan.run.trials) > 1:
            print_run_summary(plan.run, plan.experiment_class)
        raise
    print_run_summary(plan.run, plan.experiment_class)

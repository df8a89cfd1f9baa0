"""Settings' fields as command-line flags."""

import argparse
import inspect
import textwrap
import typing
from pathlib import Path
from typing import Any, NoReturn

import yaml

from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment
from rlsuite.learners import LEARNERS
from rlsuite.runner.options import RunOptions
from rlsuite.runner.search_space import format_dimension
from rlsuite.settings import Settings


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def add_flags(parser: argparse.ArgumentParser, *settings_classes: type[Settings]) -> None:
    """Add a flag for each described field. Values stay strings and absent flags are omitted, so pydantic decides."""
    fields = {name: field for settings in settings_classes for name, field in settings.model_fields.items()}
    for name, field in fields.items():
        if not field.description:
            continue
        options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": field.description.replace("%", "%%")}
        if field.default not in (None, "") and not field.is_required():
            options["help"] += f" (default: {field.default})"
        annotations = (field.annotation, *typing.get_args(field.annotation))
        literals = [annotation for annotation in annotations if typing.get_origin(annotation) is typing.Literal]
        if field.annotation in (bool, bool | None):
            options["action"] = argparse.BooleanOptionalAction
        elif field.annotation == list[Path]:
            options |= {"action": "extend", "nargs": "+", "metavar": "FILE"}
        elif literals:
            options["metavar"] = "|".join(choice for literal in literals for choice in typing.get_args(literal))
        parser.add_argument(f"--{name.replace('_', '-')}", **options)


def add_set_flag(parser: argparse.ArgumentParser, description: str) -> None:
    parser.add_argument(
        "--set", action="extend", nargs="+", default=[], type=parse_assignment, metavar="KEY=VALUE", help=description
    )


def add_baseline_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        action="append",
        dest="baselines",
        default=argparse.SUPPRESS,
        metavar="FILE.py:FUNCTION",
        help="compare with a rule of your own on the same episodes; repeatable",
    )


def parse_experiment_arguments(
    experiment_class: type[Experiment], arguments: list[str], program: str | None
) -> FlatConfig:
    """Return the settings that `rlsuite.train` takes."""
    epilog = _describe_settings(experiment_class)
    parser = Parser(prog=program, description=inspect.getdoc(experiment_class), epilog=epilog)
    add_flags(parser, experiment_class, RunOptions)
    # An experiment's own flag of either name takes precedence.
    if "baseline" not in experiment_class.model_fields:
        add_baseline_flag(parser)
    if "config" not in experiment_class.model_fields:
        description = "a YAML file of flags and --set keys, which those given here override"
        parser.add_argument("--config", default=argparse.SUPPRESS, metavar="FILE", help=description)
    add_set_flag(parser, "any setting; env.KEY for the environment's")
    parser.add_argument(
        "--grid", action="extend", nargs="+", type=_parse_grid_axis, metavar="KEY=A,B,C", help="train every combination"
    )
    values = vars(parser.parse_args(arguments))
    assignments, grid = dict(values.pop("set")), values.pop("grid")
    return assignments | values | ({"grid": dict(grid)} if grid else {})


def parse_assignment(text: str) -> tuple[str, Any]:
    name, separator, value = (part.strip() for part in text.partition("="))
    if not separator:
        raise argparse.ArgumentTypeError(f"write KEY=VALUE, not {text!r}")
    try:
        # This loader leaves numbers as strings, so decimals stay exact.
        return name, yaml.load(value, yaml.BaseLoader) if value.startswith(("[", "{")) else _parse_none(value)
    except yaml.YAMLError:
        raise argparse.ArgumentTypeError(f"{text}: write a list as [1, 2, 3]") from None


def _parse_grid_axis(text: str) -> tuple[str, list[object]]:
    name, separator, values = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"write KEY=A,B,C, not {text!r}")
    name, parsed_values = parse_assignment(f"{name}=[{values}]")
    return name, [_parse_none(value) for value in parsed_values]


def _parse_none(value: object) -> object:
    return None if str(value).lower() in ("none", "null") else value


def _describe_settings(experiment_class: type[Experiment]) -> str:
    dimensions = (f"{name} {format_dimension(dimension)}" for name, dimension in experiment_class.space.items())
    lines = [
        f"Without --time or --steps, training takes at most {experiment_class.default_time:g} s.",
        textwrap.fill(f"--sweep searches {', '.join(dimensions)}.", 100),
    ]
    for index, algo in enumerate(experiment_class.algorithms):
        lines.append(f"\n--set keys for --algo {algo}{'' if index else ' (the default)'}:")
        fields = LEARNERS[algo].load_settings_class().model_fields
        lines += [f"  {name:22}{field.description}" for name, field in fields.items()]
    return "\n".join(lines)

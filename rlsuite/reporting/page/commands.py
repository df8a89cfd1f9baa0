"""The shell commands that repeat or continue a run."""

import shlex
from collections.abc import Sequence

from rlsuite.core.json_values import format_value
from rlsuite.reporting.page.best_trial import BestTrial
from rlsuite.reporting.page.grouping import Group
from rlsuite.reporting.run_summary import format_repeat_command
from rlsuite.storage.records import RunManifest

_FLAGS = ("algo", "model", "time", "steps", "seed", "seeds", "samples")
_SWITCH_TYPES = (bool, bool | None)
# These change no result, and a storage's URI may hold a password.
_OMITTED_OPTIONS = ("address", "storage", "watch")


def list_commands(best: BestTrial, groups: Sequence[Group]) -> dict[str, str]:
    """Return the commands by their purpose."""
    run, record, experiment, commands = best.group.run, best.record, best.experiment, {}
    fields = type(experiment).model_fields if experiment else {}
    flag_names = [
        *(name for name, field in fields.items() if field.description and field.annotation not in _SWITCH_TYPES),
        *_FLAGS,
    ]
    for name, manifest in {group.run_name: group.run.manifest for group in groups}.items():
        suffix = ", without its resumes" if manifest.resumes else ""
        commands[f"Run {name}{suffix}"] = format_run_command(manifest, flag_names)
    if record.status in ("interrupted", "running", "waiting"):
        commands["The rest of its training"] = shlex.join(["rlsuite", "resume", str(run.path)])
    # Today's code does not train the weights of a format 1 run again.
    elif experiment and record.status == "finished" and run.read_trial(record).manifest.config.task:
        run_options = run.manifest.given.keys() - record.settings.keys() - fields.keys()
        command = format_repeat_command(run.manifest, record, experiment, run_options)
        if command and (len(run.trials) > 1 or record.settings.get("time")):
            commands["This policy alone, with a repeatable budget in steps"] = command
    return commands


def format_run_command(manifest: RunManifest, flag_names: Sequence[str]) -> str:
    """The stored `command` would not do: it is any script's arguments, and its paths are relative."""
    settings = {name: value for name, value in manifest.given.items() if name not in _OMITTED_OPTIONS}
    arguments, grid = ["rlsuite", "train", manifest.experiment], settings.pop("grid", None) or {}
    for name in flag_names:
        # Flags take any other type in a syntax of their own.
        if type(settings.get(name)) in (str, int, float) and not str(settings[name]).startswith("-"):
            arguments += [f"--{name.replace('_', '-')}", format_value(settings.pop(name))]
    for spec in settings.pop("baselines", ()):
        arguments += ["--baseline", spec]
    if settings.pop("sweep", None) in (True, "true"):
        arguments.append("--sweep")
    if grid:
        arguments += ["--grid", *(f"{name}={_format_axis(values)}" for name, values in grid.items())]
    if settings:
        arguments += ["--set", *(f"{name}={format_value(value)}" for name, value in settings.items())]
    return shlex.join(arguments)


def _format_axis(values: list[object]) -> str:
    """`--grid` reads a YAML list without its brackets, in which only plain words need no quotes."""
    is_plain = all(isinstance(value, str) and value.replace(".", "").replace("-", "").isalnum() for value in values)
    return ",".join(map(str, values)) if is_plain else format_value(values)[1:-1]

"""What a training command prints at its end."""

import shlex
from collections.abc import Callable, Collection, Sequence
from statistics import fmean

from rlsuite.core.json_values import format_value
from rlsuite.core.number_format import make_number_formatter
from rlsuite.core.terminal import print_table
from rlsuite.envs import ENVIRONMENTS
from rlsuite.experiment import Experiment, list_experiment_names
from rlsuite.problems.comparison import print_comparisons
from rlsuite.storage.ranking import find_best_trial, rank_points
from rlsuite.storage.records import RunManifest, TrialRecord
from rlsuite.storage.run_directory import RunDirectory


def print_run_summary(run: RunDirectory, experiment_class: type[Experiment]) -> None:
    recheck, best = run.summary.best, find_best_trial(run.trials)
    if has_ranking := len(run.trials) > 1 or recheck:
        print_ranking(run.trials)
    if best and (best.status == "finished" or recheck):
        if has_ranking:
            suffix = ", here scored again on new episodes" if recheck else ""
            print(f"The best on the validation episodes is {best.folder}{suffix}.")
        experiment = experiment_class.from_config(run.read_trial(best).get_config({}, trust_code=True))
        experiment.report(metrics := recheck or best.model_dump())
        print_comparisons(metrics)
        print(_describe_training(best))
    if recheck and recheck["command"]:
        print(f"Repeat it: {recheck['command']}")
    if run.storage.location:
        print(f"The run is also in {run.storage.location}")
    print(f"Curves: tensorboard --logdir {shlex.quote(str(run.path))}")


def _describe_training(trial: TrialRecord) -> str:
    if not trial.env_steps:
        return "The initial policy already has the best possible score, so no training was needed."
    description = f"Trained for {trial.env_steps:,} steps in {trial.train_seconds:.2f} s."
    if trial.has_updated:
        return description
    return f"{description} The policy is untrained: the budget ended before the first update (see learning_starts)."


def print_ranking(trials: list[TrialRecord]) -> None:
    points, rows = rank_points(trials), []
    format_score = make_score_formatter(trials)
    for rank, point in enumerate(points, 1):
        for trial in point.trials:
            cells: list[tuple[str, object]] = [("rank", rank)] if point.values else []
            cells += [(name, format_value(value)) for name, value in point.values.items()]
            if 1 < len(points) < len(trials):
                cells.append(("mean", format_score(fmean(point.scores)) if point.scores else ""))
            test_score = trial.score if trial.status == "finished" else None
            cells += [
                ("seed", trial.seed),
                ("validation", "" if trial.validation_score is None else format_score(trial.validation_score)),
                ("score", "" if test_score is None else format_score(test_score)),
                ("steps", f"{trial.env_steps:,}"),
                ("seconds", f"{trial.train_seconds:.2f}"),
                ("status", trial.status),
            ]
            rows.append([value for _, value in cells])
    print_table([header for header, _ in cells], rows)
    print()


def make_score_formatter(trials: Sequence[TrialRecord]) -> Callable[[float], str]:
    scores = (score for trial in trials for score in (trial.score, trial.validation_score))
    return make_number_formatter(score for score in scores if score is not None)


def format_repeat_command(
    manifest: RunManifest, trial: TrialRecord, experiment: Experiment, run_option_names: Collection[str]
) -> str | None:
    """Return the command that trains the same weights again, or None if there is no such command."""
    # Any other resume begins new episodes.
    is_resume_exact = experiment.task.env in ENVIRONMENTS and not experiment.workers
    if any(not is_resume_exact or resume.changes.keys() - {"time", "steps"} for resume in manifest.resumes):
        return None
    if ":" not in manifest.experiment and manifest.experiment not in list_experiment_names():
        return None
    # The run's own copy of the initial policy outlasts its source.
    settings = trial.settings | ({"init_from": str(experiment.init_from)} if experiment.init_from else {})
    # Neither a measured step time nor the registration of a model is the same in another process.
    derived = {name: settings[name] for name in (*experiment.task.timed_settings, "model.source") if name in settings}
    assignments = [
        f"{name}={format_value(settings.get(name, value))}"
        for name, value in (manifest.given | trial.point | derived).items()
        if name not in (*run_option_names, *experiment.run_settings, "time", "steps", "seed")
    ]
    # A budget in steps is repeatable, and one in seconds is not.
    command = [
        "rlsuite",
        "train",
        manifest.experiment,
        "--seed",
        str(trial.seed),
        "--steps",
        str(max(trial.env_steps, 1)),
    ]
    return shlex.join([*command, "--set", *assignments] if assignments else command)

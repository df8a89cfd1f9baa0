"""The report's CSV, with one row per trial."""

from collections.abc import Sequence
from statistics import fmean

from rlsuite.core.csv_output import render_csv
from rlsuite.core.terminal import strip_control_characters
from rlsuite.reporting.page.grouping import Group, compute_bootstrap_interval, find_differing_settings

_TRIAL_FIELDS = ("seed", "status", "score", "env_steps", "train_seconds")


def render_trials_csv(groups: Sequence[Group]) -> bytes:
    setting_names, rows = find_differing_settings(groups), list[dict[str, object]]()
    for group in groups:
        scores = group.point.scores
        low, high = compute_bootstrap_interval(scores) or (None, None)
        for trial in group.point.trials:
            comparisons = (trial.model_extra or {}).get("comparisons", {})
            rows.append(
                {
                    "run": strip_control_characters(group.name).strip(),
                    "experiment": group.run.summary.experiment,
                    **{field: getattr(trial, field) for field in _TRIAL_FIELDS},
                    "mean": fmean(scores) if scores else None,
                    "interval_low": low,
                    "interval_high": high,
                    **{f"reference.{key}": score for key, score in trial.reference_scores.items()},
                    **{f"difference.{key}": value["difference"] for key, value in comparisons.items()},
                    **{key: trial.settings.get(key) for key in setting_names},
                }
            )
    return render_csv(rows)

"""What the report says about stored results. The runs are released ones, with other figures written into them."""

import html
import json
import re
import shlex

import pytest
from released_runs import unpack_released_run

from rlsuite.cli.flags import parse_experiment_arguments
from rlsuite.experiment import find_experiment
from rlsuite.problems.comparison import compare_scores
from rlsuite.problems.presentation import ProblemDescription, Reference
from rlsuite.reporting.page.answer import build_answer
from rlsuite.reporting.page.best_trial import BestTrial
from rlsuite.reporting.page.commands import format_run_command
from rlsuite.reporting.page.grouping import read_groups, split_by_problem
from rlsuite.reporting.report import write_report
from rlsuite.storage.records import RunManifest

MAKESPAN = ProblemDescription(metric="makespan", is_cost=True, has_natural_zero=True)


def update_trials(run, **fields):
    summary = json.loads((run / "summary.json").read_text())
    summary["trials"] = [trial | fields for trial in summary["trials"]]
    (run / "summary.json").write_text(json.dumps(summary))
    return run


def read_report_text(run, **options):
    write_report([run], path := run / "report.html", **options)
    return html.unescape(re.sub("<[^>]*>", "", path.read_text()))


def make_reference(name, kind, makespans):
    """The policy's makespans are 90, 100 and 110."""
    return Reference(name, -sum(makespans) / 3, kind, compare_scores(makespans, [90, 100, 110]))


@pytest.mark.parametrize(
    ("references", "headline", "verdict"),
    [
        ([("A", "rule", [114, 125, 136]), ("B", "rule", [200] * 3)], "beats the best rule (A) by 20%", "ahead"),
        ([("A", "rule", [71, 80, 89]), ("chance", "random", [200] * 3)], "is 25% behind the rule “A”", "behind"),
        ([("A", "rule", [120, 95, 100])], "is within the noise of the rule “A”", "undecided"),
        ([("A", "rule", [90, 100, 110]), ("bound", "bound", [50] * 3)], "ties with the rule “A”", "undecided"),
        ([("optimum", "optimum", [90, 100, 109.997])], "is 0.001% from the optimum", "undecided"),
        (
            [("A", "rule", [90, 100, 110]), ("optimum", "optimum", [90, 100, 110])],
            "ties with the rule “A”, and reaches the optimum",
            "ahead",
        ),
    ],
)
def test_headline_for_a_cost(references, headline, verdict, tmp_path):
    # Its code is not trusted, so nothing is loaded.
    groups = read_groups([update_trials(unpack_released_run("user_file", tmp_path), score=-100)])
    best = BestTrial(groups, trust_code=False)
    best.description, best.references = MAKESPAN, [make_reference(*reference) for reference in references]
    answer = build_answer(best, groups)
    assert (answer.headline, answer.verdict) == (f"The policy {headline}.", verdict)
    assert float(answer.main_methods[0].value) == 100


def test_unproven_optimum_is_not_called_the_optimum(tmp_path):
    references = {"optimum": 50.0, "optimum_proven": False, "bound": 60.0}
    run = update_trials(unpack_released_run("user_file", tmp_path), score=50, error=0, references=references)
    assert "The policy ties with the solver's best solution." in read_report_text(run)


def test_environment_settings_separate_problems_but_the_mask_does_not(tmp_path):
    runs = []
    for name, env_config in {"original": {}, "unmasked": {"mask": False}, "larger": {"n_pms": 99}}.items():
        runs.append(unpack_released_run("vm_packing", tmp_path / name))
        record = json.loads((path := runs[-1] / "trials/seed-0/policy/policy.json").read_text())
        path.write_text(json.dumps(record | {"env_config": record["env_config"] | env_config}))
    problems = split_by_problem(read_groups(runs))
    assert [[group.run.path for group in groups] for groups in problems] == [runs[:2], runs[2:]]


def test_untrusted_code_is_imported_only_with_consent(tmp_path):
    run, marker = unpack_released_run("user_file", tmp_path), tmp_path / "imported"
    with (tmp_path / "chain.py").open("a") as file:
        file.write(f"\nopen({str(marker)!r}, 'w').close()\n")
    text = read_report_text(run)
    assert ("--trust-code" in text, "The policy scores -4.25" in text, marker.exists()) == (True, True, False)
    assert "What the policy does" in read_report_text(run, trust_code=True)
    assert marker.exists()


@pytest.mark.parametrize(
    ("fields", "expected_texts"),
    [
        ({"status": "interrupted"}, ["training was interrupted. The best score in validation", "rlsuite resume"]),
        ({"status": "failed", "score": None, "failure": "KeyError: <b>"}, ["training failed.", "KeyError: <b>"]),
    ],
)
def test_unfinished_run_has_no_final_score(fields, expected_texts, tmp_path):
    text = read_report_text(update_trials(unpack_released_run("user_file", tmp_path), **fields))
    assert "The policy scores" not in text
    assert [expected for expected in expected_texts if expected not in text] == []


def test_run_command_parses_to_the_same_settings_without_the_storage():
    grid = {"lr": ["0.01", "1e-3"], "hidden": [["8"], ["8", "8"]], "env.name": ["a, b", "c"]}
    settings = {"env": "my $dir/it's.py:Env", "seeds": "3", "env.title": "a; b", "contest": "true", "grid": grid}
    settings["baselines"] = ["rules.py:first", "rules.py:second"]
    given = settings | {"storage": "s3://user:password@bucket"}
    manifest = RunManifest(experiment="custom_env", command=[], given=given, settings={}, versions={})
    arguments = shlex.split(format_run_command(manifest, ["env", "seeds"]))
    assert arguments[:3] == ["rlsuite", "train", "custom_env"]
    assert parse_experiment_arguments(find_experiment("custom_env"), arguments[3:], None) == settings

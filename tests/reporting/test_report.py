"""The report, and the scores and curves of the runs that it is made from."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from released_runs import read_trials
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlsuite
from rlsuite.reporting.evaluate import EvaluateSettings, evaluate_run
from rlsuite.reporting.page.grouping import compute_bootstrap_interval
from rlsuite.reporting.report import write_report

SNAKE_SETTINGS = {"observation": "classic", "games": 10, "steps": 3000, "env.width": 8, "env.height": 8}


@pytest.fixture(scope="module")
def runs(ray_session, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    rlsuite.train("snake_dqn", out=directory / "=1+<b>$x$", seeds=2, **SNAKE_SETTINGS)
    rlsuite.train("snake_dqn", out=directory / "slow", lr=1e-5, **SNAKE_SETTINGS)
    return [directory / "=1+<b>$x$", directory / "slow"]


def test_evaluate_reproduces_final_score(runs, capsys):
    evaluate_run(runs[1], EvaluateSettings(), {}, as_json=True)
    assert json.loads(capsys.readouterr().out)["score"] == read_trials(runs[1])[0]["score"]
    evaluate_run(runs[1], EvaluateSettings(last=True), {"env.width": "5"}, as_json=True)
    assert json.loads(capsys.readouterr().out)["references"]["full_board"] == 37


def test_report_is_self_contained_and_escapes_run_names(runs, tmp_path):
    write_report(runs, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "=1+&lt;b&gt;$x$" in page
    assert not re.search(r'<b>|<script|(src|href)="(?!data:)', page)
    assert re.findall("<tr><td>(.*?)</td>", page.partition("Settings that differ")[2].partition("</table>")[0]) == [
        "lr"
    ]
    assert page.count("<section") == 1
    assert "--seeds</span> <span>2" in page
    rows = list(csv.DictReader((tmp_path / "page.csv").read_text().splitlines()))
    assert [(row["run"], row["seed"]) for row in rows] == [("'=1+<b>$x$", "0"), ("'=1+<b>$x$", "1"), ("slow", "0")]
    assert (rows[0]["interval_low"] != "", rows[2]["interval_low"], rows[2]["lr"]) == (True, "", "1e-05")


def test_bootstrap_interval_spans_two_standard_errors_on_each_side():
    assert compute_bootstrap_interval([0, 2] * 50) == pytest.approx((0.8, 1.2), abs=0.021)


def test_tensorboard_has_animation_and_only_documented_scalars(runs):
    events = EventAccumulator(str(runs[1] / "trials/seed-0")).Reload()
    assert events.Images("episode/animation")[-1].encoded_image_string.startswith(b"GIF")
    documentation = (Path(__file__).parents[2] / "docs/reference/run-directory.md").read_text()
    names = [tag.rpartition("/")[2] for tag in events.Tags()["scalars"] if not tag.startswith("reference/")]
    assert len(names) >= 20
    assert [name for name in names if f"{name}`" not in documentation] == []


def test_report_overwrites_only_its_unmodified_outputs(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("rlsuite.reporting.report.render_page", lambda *_: "")
    monkeypatch.chdir(tmp_path)
    for name in ("camping.csv", "report.html"):
        Path(name).write_text("user")
    for page_path in (Path("camping.html"), Path("camping.html"), None, None):
        write_report(runs, page_path)
    Path("camping-2.csv").write_text("edited")
    write_report(runs, Path("camping.html"))
    assert {path.name: path.read_text()[:4] for path in tmp_path.iterdir()} == {
        "camping.csv": "user",
        "report.html": "user",
        "camping-2.csv": "edit",
        "camping.html": "<!do",
        "camping-3.csv": "run,",
        "report-2.html": "<!do",
        "report-2.csv": "run,",
    }


def test_control_characters_in_run_name_become_spaces(runs, tmp_path):
    write_report([shutil.copytree(runs[1], tmp_path / "a\x01b\udcff")], tmp_path / "page.html")
    assert "Run a b :" in (tmp_path / "page.html").read_text()

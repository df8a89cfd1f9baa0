"""Every command works on every run that a released version wrote."""

import json

import onnxruntime
import pytest
from released_runs import ARCHIVE_BY_RUN, read_trials, unpack_released_run

import rlsuite
from rlsuite.reporting.evaluate import EvaluateSettings, evaluate_run
from rlsuite.reporting.export import export_onnx
from rlsuite.reporting.report import write_report
from rlsuite.storage.checkpoints import read_checkpoint_state
from rlsuite.storage.files import read_progress


@pytest.fixture(params=ARCHIVE_BY_RUN)
def run_directory(request, tmp_path):
    return unpack_released_run(request.param, tmp_path)


def test_evaluation_reproduces_stored_scores(run_directory, capsys):
    def compute_score(directory):
        evaluate_run(directory, EvaluateSettings(trust_code=True), {}, as_json=True)
        return json.loads(capsys.readouterr().out)["score"]

    trials = read_trials(run_directory)
    scores = [trial["score"] for trial in trials]
    assert [compute_score(run_directory / trial["folder"]) for trial in trials] == pytest.approx(scores, rel=1e-4)
    if len(trials) > 1:
        assert compute_score(run_directory) == pytest.approx(max(scores), rel=1e-4)


def test_export_and_report(run_directory, tmp_path):
    export_onnx(run_directory, tmp_path / "policy.onnx", "best")
    output_names = {onnxruntime.InferenceSession(path).get_outputs()[0].name for path in tmp_path.glob("*.onnx")}
    assert output_names == {"action"}
    write_report([run_directory], tmp_path / "report.html", trust_code=True)
    summary, page = json.loads((run_directory / "summary.json").read_text()), (tmp_path / "report.html").read_text()
    best_score = (summary.get("best") or max(summary["trials"], key=lambda trial: trial["score"]))["score"]
    assert f'<data value="{best_score:.6g}">' in page
    assert "What the policy does" in page
    assert "This section" not in page


def test_resume_continues_steps_curves_and_optimizer(ray_session, run_directory):
    def read_optimizer_step(trial_directory):
        state = read_checkpoint_state(max(trial_directory.glob("checkpoint_*")))
        return state["training"]["optimizers"]["policy"]["step"]

    stored_trials = read_trials(run_directory)
    directories = [run_directory / trial["folder"] for trial in stored_trials]
    curves, optimizer_steps = list(map(read_progress, directories)), list(map(read_optimizer_step, directories))
    resumed_trials = rlsuite.resume(run_directory, steps=100, trust_code=True)["trials"]
    assert len(resumed_trials) == len(stored_trials)
    for index, directory in enumerate(directories):
        assert resumed_trials[index]["status"] == "finished"
        assert resumed_trials[index]["env_steps"] >= stored_trials[index]["env_steps"] + 100
        assert read_progress(directory)[: len(curves[index])] == curves[index]
        assert read_optimizer_step(directory) > optimizer_steps[index]

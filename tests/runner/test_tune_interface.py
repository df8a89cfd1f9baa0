"""`rlsuite.train` with the caller's Tune searcher, scheduler and callbacks."""

import importlib
import json
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ray import tune
from ray.tune import schedulers
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import BasicVariantGenerator, ConcurrencyLimiter
from ray.tune.search.optuna import OptunaSearch
from rich.progress import Progress

import rlsuite
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task
from rlsuite.runner.callbacks import ResultCallback, SignalStopper
from rlsuite.runner.plan import plan_new_run
from rlsuite.runner.scheduler import prepare_scheduler
from rlsuite.runner.searcher import PlanSearcher
from rlsuite.storage.files import read_progress
from rlsuite.storage.policies import PolicyDirectory
from rlsuite.storage.records import TrialRecord

POINTS = [
    {"lr": 0.00123456, "gamma": 0.9, "num_epochs": 1, "entropy_coeff": 0.0123456},
    {"lr": 0.00654321, "gamma": 0.99, "num_epochs": 2, "entropy_coeff": 0.0654321},
]
SETTINGS = {"steps": 4096, "train_batch_size": 512}


@pytest.fixture(scope="module")
def experiment_class():
    # A local class is pickled by value, and workers cannot import this module.
    class TunedCorridor(Experiment):
        space = {  # noqa: RUF012
            "lr": tune.loguniform(1e-4, 1e-2),
            "gamma": tune.choice([0.9, 0.99]),
            "num_epochs": tune.randint(1, 3),
            "entropy_coeff": (0.01, 0.1),
        }

        def define(self):
            return Task("Corridor-v0", self.env_config, evaluate_every=1024)

        def references(self, seed):
            return {}

        def build_config(self):
            # The worker reports after every update, so a trial has intermediate results on a machine of any speed.
            importlib.import_module("rlsuite.runner.trial_loop")._REPORT_INTERVAL_SECONDS = 0.001
            return super().build_config()

    return TunedCorridor


@pytest.fixture(scope="module")
def sweep(ray_session, experiment_class, tmp_path_factory):
    """Two trials, of which the scheduler pauses each at its first result."""
    directory, paused_steps = tmp_path_factory.mktemp("tune"), {}

    class PauseOnceScheduler(schedulers.FIFOScheduler):
        def on_trial_result(self, tune_controller, trial, result):
            if str(trial) in paused_steps:
                return self.CONTINUE
            paused_steps[str(trial)] = result["env_steps"]
            return self.PAUSE

    class ResultRecorder(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **_):
            # Without `default`, this fails for any value that is not plain data.
            with (directory / f"{trial}.jsonl").open("a") as file:
                print(json.dumps(result), file=file)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        from mlflow import MlflowClient
        from ray.air.integrations.mlflow import MLflowLoggerCallback

        tracking_uri, searcher = (directory / "mlruns").as_uri(), OptunaSearch(points_to_evaluate=POINTS)
        summary = rlsuite.train(
            experiment_class,
            search_alg=ConcurrencyLimiter(searcher, max_concurrent=1),
            scheduler=PauseOnceScheduler(),
            callbacks=[MLflowLoggerCallback(tracking_uri, experiment_name="sweep"), ResultRecorder()],
            out=directory / "run",
            samples=2,
            **SETTINGS,
        )
        client = MlflowClient(tracking_uri)
        mlflow_runs = client.search_runs([client.get_experiment_by_name("sweep").experiment_id])
    return SimpleNamespace(
        directory=directory,
        trials={Path(trial["folder"]).name: trial for trial in summary["trials"]},
        study=searcher._ot_study,
        paused_steps=paused_steps,
        mlflow_runs={run.info.run_name: run for run in mlflow_runs},
    )


def read_results(sweep, trial_name):
    return [json.loads(line) for line in (sweep.directory / f"{trial_name}.jsonl").read_text().splitlines()]


def test_searcher_points_are_the_trial_settings(sweep):
    for (name, trial), point in zip(sweep.trials.items(), POINTS, strict=True):
        assert (trial["status"], trial["point"]) == ("finished", point)
        assert point.items() <= trial["settings"].items() <= read_results(sweep, name)[0]["config"].items()
        assert read_progress(sweep.directory / "run" / trial["folder"])[0]["learner/lr"] == point["lr"]


def test_searcher_receives_the_validation_scores(sweep):
    expected_scores = [trial["validation_score"] for trial in sweep.trials.values()]
    assert [trial.value for trial in sweep.study.trials] == expected_scores


def test_paused_trial_equals_an_uninterrupted_trial(sweep, experiment_class, tmp_path, monkeypatch):
    # The uninterrupted trial runs in this process, where `build_config` must not change the interval permanently.
    monkeypatch.setattr("rlsuite.runner.trial_loop._REPORT_INTERVAL_SECONDS", 0.001)
    assert sweep.paused_steps.keys() == sweep.trials.keys()
    for name, paused_steps in sweep.paused_steps.items():
        start_steps = [result["resumed_from"] for result in read_results(sweep, name) if "resumed_from" in result]
        assert start_steps == [0, paused_steps]
    paused = sweep.trials["point-1-seed-0"]
    (expected,) = rlsuite.train(experiment_class, out=tmp_path, **SETTINGS, **POINTS[1])["trials"]
    assert (paused["env_steps"], paused["score"]) == (expected["env_steps"], expected["score"])
    for version in ("last", "best"):
        np.testing.assert_equal(
            PolicyDirectory(sweep.directory / "run" / paused["folder"]).read_weights(version),
            PolicyDirectory(tmp_path / expected["folder"]).read_weights(version),
        )


def test_mlflow_logger_stores_settings_and_metrics(sweep):
    assert sweep.mlflow_runs.keys() == sweep.trials.keys()
    for name, trial in sweep.trials.items():
        run = sweep.mlflow_runs[name]
        assert run.info.status == "FINISHED"
        assert {
            key: str(value) for key, value in (trial["point"] | SETTINGS).items()
        }.items() <= run.data.params.items()
        assert run.data.metrics["env_steps"] == trial["env_steps"]
        assert run.data.metrics["evaluation/best_score"] == trial["validation_score"]
        assert run.data.metrics["learner/lr"] == trial["point"]["lr"]


def test_result_without_a_score_does_not_skip_a_pruning_rung():
    scheduler = prepare_scheduler(None, is_pruning=True)

    def report_scores(trial_id, scores):
        scheduler.on_trial_add(None, trial := SimpleNamespace(trial_id=trial_id))
        return [
            scheduler.on_trial_result(None, trial, {"progress": 0.3, "validation_score": score}) for score in scores
        ]

    assert report_scores("better", [2]) == [TrialScheduler.CONTINUE]
    assert report_scores("worse", [math.nan, 1]) == [TrialScheduler.CONTINUE, TrialScheduler.STOP]


@pytest.mark.parametrize(("is_stopping", "expected_status"), [(True, "interrupted"), (False, "pruned")])
def test_paused_trial_can_be_stopped(is_stopping, expected_status):
    callback, trial = ResultCallback(None, Progress(), 1), SimpleNamespace(trial_id="id")
    record = callback.records["id"] = TrialRecord(seed=0, folder="trial", settings={}, status="running")
    callback.is_stopping = is_stopping
    assert not SignalStopper(callback).stop_all()
    callback.on_trial_save(0, [trial], trial)
    assert SignalStopper(callback).stop_all() == is_stopping
    callback.on_trial_complete(0, [trial], trial)
    assert record.status == expected_status


@pytest.fixture
def assert_rejected(monkeypatch, tmp_path):
    monkeypatch.setattr("rlsuite.runner.connection.start_ray", lambda *_, **__: pytest.fail("start_ray was called"))

    def assert_train_raises(experiment_class, message, **arguments):
        with pytest.raises(InputError, match=message):
            rlsuite.train(experiment_class, out=tmp_path / "run", **arguments)
        assert not list(tmp_path.iterdir())

    return assert_train_raises


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"scheduler": schedulers.PopulationBasedTraining(hyperparam_mutations={"lr": [0.1, 0.2]})},
            "PopulationBasedTraining is not supported",
        ),
        ({"scheduler": schedulers.HyperBandForBOHB()}, "HyperBandForBOHB is not supported"),
        ({"scheduler": schedulers.ASHAScheduler(metric="episode_reward_mean")}, "metric='validation_score'"),
        ({"scheduler": schedulers.ASHAScheduler(mode="min")}, "mode='max'"),
        ({"scheduler": "asha"}, "TrialScheduler, not str"),
        ({"search_alg": OptunaSearch(metric="loss", mode="max")}, "metric='validation_score'"),
        ({"search_alg": OptunaSearch(metric="validation_score", mode="min")}, "mode='max'"),
        ({"search_alg": BasicVariantGenerator()}, "Searcher, not BasicVariantGenerator"),
        ({"search_alg": OptunaSearch(), "sweep": False}, "needs a sweep"),
        ({"sweep": True, **POINTS[0]}, "nothing to sweep"),
        ({"callbacks": [print]}, "Callback instances, not builtin_function"),
    ],
)
def test_unsupported_tune_argument_is_rejected_before_ray_starts(assert_rejected, experiment_class, arguments, message):
    assert_rejected(experiment_class, message, **arguments)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"gama": [0.9]}, "did you mean 'gamma'"),
        ({"gamma": tune.uniform(0.5, 2)}, "gamma=2"),
        ({"lr": tune.grid_search([0.1])}, "must be a pair, a list"),
        ({"lr": tune.sample_from(lambda _: 0.1)}, "must be a pair, a list"),
        ({"lr": tune.randn(0.01, 0.001)}, "OptunaSearch cannot search this space"),
        ({"entropy_coeff": (0, 0.1)}, "0 < lower < upper"),
        ({"lr": (0.1, 0.01)}, "0 < lower < upper"),
        ({"lr": (0.01, 0.02, 0.03)}, "0 < lower < upper"),
        ({"lr": []}, "at least one choice"),
    ],
)
def test_invalid_space_is_rejected_before_ray_starts(assert_rejected, experiment_class, monkeypatch, space, message):
    monkeypatch.setattr(experiment_class, "space", space)
    assert_rejected(experiment_class, message, sweep=True)


def test_searcher_cannot_override_a_given_setting(experiment_class):
    plan = plan_new_run(experiment_class, {"sweep": True, "gamma": 0.9})
    plan.run, callback = SimpleNamespace(trials=[]), ResultCallback(None, Progress(), 1)
    search_alg = OptunaSearch({"gamma": tune.uniform(0.5, 0.6)}, metric="validation_score", mode="max")
    assert PlanSearcher(plan, callback, search_alg, rounds_values=False).suggest("id") == PlanSearcher.FINISHED
    assert callback.errors == ["gamma is both given and in the space of search_alg: drop one"]

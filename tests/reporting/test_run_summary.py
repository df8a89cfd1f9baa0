import pytest

from rlsuite.experiment import find_experiment
from rlsuite.reporting.run_summary import format_repeat_command
from rlsuite.storage.records import ResumeRecord, RunManifest, TrialRecord


@pytest.mark.parametrize(
    ("name", "settings", "resume_changes", "is_repeatable"),
    [
        ("custom_env", {"env": "CartPole-v1"}, [], True),
        ("custom_env", {"env": "CartPole-v1"}, [{"steps": 9}], False),
        ("custom_env", {"env": "Corridor-v0"}, [{"steps": 9}], True),
        ("custom_env", {"env": "Corridor-v0", "workers": 1}, [{"steps": 9}], False),
        ("custom_env", {"env": "Corridor-v0"}, [{"lr": 0.1}], False),
        ("unlisted_experiment", {"env": "Corridor-v0"}, [], False),
    ],
)
def test_repeat_command_is_given_only_if_it_trains_the_same_weights(name, settings, resume_changes, is_repeatable):
    resumes = [ResumeRecord(at="", changes=changes) for changes in resume_changes]
    manifest = RunManifest(experiment=name, command=[], given=settings, settings={}, resumes=resumes, versions={})
    trial = TrialRecord(seed=3, folder="trial", settings=settings, env_steps=18)
    command = format_repeat_command(manifest, trial, find_experiment("custom_env").parse_settings(settings), ())
    expected = f"rlsuite train custom_env --seed 3 --steps 18 --set env={settings['env']}"
    assert command == (expected if is_repeatable else None)

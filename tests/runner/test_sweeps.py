import json
import shlex

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import rlsuite
from rlsuite.cli.flags import parse_experiment_arguments
from rlsuite.errors import InputError
from rlsuite.experiment import find_experiment, list_experiment_names
from rlsuite.runner.plan import RunPlan, plan_new_run
from rlsuite.runner.searcher import prepare_search


def test_grid_ranks_points_isolates_failures_and_prints_a_reproducing_command(ray_session, run_cli, tmp_path):
    flags = (
        "--steps 8000 --seeds 2 --observation classic --games 2 --set env.height=6 --grid lr=1e30,0.002 env.width=6,8"
    )
    result = run_cli("train", "snake_dqn", "--out", "my run", *flags.split())
    summary = json.loads((tmp_path / "my run/summary.json").read_text())
    outcomes = [
        (trial["settings"]["lr"], trial["point"]["env.width"], trial["seed"], trial["status"])
        for trial in summary["trials"]
    ]
    expected = {1e30: "failed", 0.002: "finished"}
    assert outcomes == [(lr, str(width), seed, expected[lr]) for lr in expected for width in (6, 8) for seed in (0, 1)]
    assert (result.returncode, "4 of 8 trial(s) failed" in result.stderr) == (1, True)
    assert (
        result.stdout.index("finished")
        < result.stdout.index("failed")
        < result.stdout.index(summary["best"]["command"])
    )

    with pytest.raises(InputError, match="lr is being searched"):
        rlsuite.resume(tmp_path / "my run", lr=0.1)
    settings = parse_experiment_arguments(
        find_experiment("snake_dqn"), shlex.split(summary["best"]["command"])[3:], None
    )
    (repeated_trial,) = rlsuite.train("snake_dqn", out=tmp_path / "again", **settings)["trials"]
    trial_directories = tmp_path / "again" / repeated_trial["folder"], tmp_path / "my run" / summary["best"]["folder"]
    assert len({(directory / "policy/last.safetensors").read_bytes() for directory in trial_directories}) == 1


def test_sweep_lists_each_trial_once_and_resumes_only_unpruned_trials(ray_session, tmp_path):
    summary = rlsuite.train(
        "custom_env", env="CartPole-v1", out=tmp_path, sweep=True, samples=6, time=2, gamma=0.99, episodes=5
    )
    trials = summary["trials"]
    assert len({trial["settings"]["lr"] for trial in trials}) == len(trials) == 6
    assert all(trial["point"].keys() == {"lr", "entropy_coeff"} and trial["score"] for trial in trials)
    assert {trial["status"] for trial in trials} <= {"finished", "pruned"}
    events = EventAccumulator(str(tmp_path / trials[0]["folder"])).Reload()
    (content,) = events.PluginTagToContent("hparams").values()
    assert (
        metadata.parse_session_start_info_plugin_data(content).hparams["lr"].number_value == trials[0]["settings"]["lr"]
    )
    for before, after in zip(trials, rlsuite.resume(tmp_path, steps=1)["trials"], strict=True):
        assert (after["env_steps"] > before["env_steps"]) == (before["status"] == "finished")


@pytest.mark.parametrize("name", list_experiment_names())
def test_every_declared_space_gives_valid_settings(name):
    experiment_class = find_experiment(name)
    required_settings = {"env": "CartPole-v1"} if name == "custom_env" else {}
    plans = [RunPlan(experiment_class, {**required_settings, "algo": algo}) for algo in experiment_class.algorithms[:2]]
    assert {key for plan in plans for key in plan.search_space} == experiment_class.space.keys()
    for plan in plans:
        point = prepare_search(plan, None, []).suggest("trial")
        assert point.keys() == plan.search_space.keys()
        assert point.items() <= plan.create_variant(point).task.learner.items()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": {"lr": [0.1, "fast"]}}, "lr='fast'"),
        ({"grid": {"gama": [1]}}, "did you mean 'gamma'"),
        ({"grid": {"seed": [1, 2]}}, "use --seeds"),
        ({"grid": {"lr": [1]}, "sweep": True}, "drop one"),
        ({"samples": 3}, "add --sweep"),
        ({"sweep": True, "samples": 600, "seeds": 2}, "1,000 at most"),
    ],
)
def test_invalid_search_is_rejected_before_ray_starts(settings, message):
    with pytest.raises(InputError, match=message):
        plan_new_run(find_experiment("corridor_reinforce"), settings)


def test_space_with_an_invalid_point_is_rejected_before_ray_starts():
    with pytest.raises(InputError, match="multiple of group_size=32"):
        plan_new_run(find_experiment("knapsack_general"), {"sweep": True, "num_envs": 48})

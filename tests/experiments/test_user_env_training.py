"""Training on users' environment files: scaling, step limits, invalid values and closing."""

import json
from functools import partial

import pytest
from user_env_files import write_user_env

import rlsuite
from rlsuite.errors import TrainingError


@pytest.fixture
def write_env(tmp_path):
    return partial(write_user_env, tmp_path)


@pytest.fixture
def train_trials(ray_session, tmp_path):
    return lambda env, **settings: rlsuite.train("custom_env", env=env, out=tmp_path / "run", **settings)["trials"]


@pytest.mark.parametrize(
    "class_body",
    [
        "observation_space, offset = spaces.Box(1000, 1001, (2,)), 1000",
        "observation_space, offset = spaces.Box(-np.inf, np.inf, (2,)), -5000",
        """
        action_space = spaces.Box(-np.finfo(np.float32).max, np.finfo(np.float32).max, (1,))
        def compute_reward(self, action): return 1 - abs(float(action[0]) - self.bit)
        """,
    ],
    ids=["declared offset", "observed offset", "float max actions"],
)
def test_offset_observations_and_nominal_action_bounds_are_learned(write_env, train_trials, class_body):
    (trial,) = train_trials(write_env(class_body), steps=30_000)
    assert trial["score"] > 9


def test_default_step_limit_is_raised_for_long_episodes(write_env, train_trials):
    class_body = """
        episode_length = 12_000
        def compute_reward(self, action): return 1000.0 * (self.step_count == 11_999)
    """
    (trial,) = train_trials(write_env(class_body), steps=1, episodes=2)
    assert (trial["score"], trial["references"]["random"], "truncated_episodes" in trial) == (1000, 1000, False)


def test_truncation_by_the_step_limit_is_reported(write_env, train_trials, run_cli, tmp_path):
    (trial,) = train_trials(write_env("episode_length = -1"), steps=1, episodes=2, **{"env.max_episode_steps": 30})
    assert (trial["truncated_episodes"], trial["max_episode_steps"]) == (2, 30)
    assert "2 episodes were truncated at the limit of 30 steps" in run_cli("evaluate", tmp_path / "run").stdout


def test_nan_observation_in_training_names_the_environment(write_env, train_trials):
    class_body = """
        total_steps = 0
        def observe(self):
            self.total_steps += 1
            return super().observe() * np.float32([1, np.nan if self.total_steps > 400 else 1])
    """
    with pytest.raises(TrainingError, match=r"Env gave an observation whose entry \[1\] is nan") as error_info:
        train_trials(write_env(class_body), steps=100_000)
    assert "reduce lr" not in str(error_info.value)


def test_every_environment_is_closed(write_env, train_trials, run_cli, tmp_path):
    # Keeping a reference to each copy rules out closing by garbage collection.
    class_body = f"""
        instances = []
        def __init__(self): self.log('created'); self.instances.append(self)
        def close(self): self.log('closed')
        def log(self, event):
            with open({str(tmp_path / "events")!r}, 'a') as file: print(event, file=file)
    """
    assert (
        run_cli("train", "custom_env", "--env", write_env(class_body), "--steps", 4000, "--out", "run").returncode == 0
    )
    assert run_cli("evaluate", "run", "--seed", 1).returncode == 0
    events = (tmp_path / "events").read_text().split()
    assert events.count("created") == events.count("closed") > 400


def test_tensorflow_trial_sees_no_gpu(write_env, run_cli, tmp_path, monkeypatch):
    class_body = f"""
        def __init__(self):
            import os, sys
            if 'tensorflow' in sys.modules:
                pathlib.Path({str(tmp_path / "devices")!r}).write_text(os.environ['CUDA_VISIBLE_DEVICES'])
    """
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    result = run_cli("train", "custom_env", "--env", write_env(class_body), "--steps", 1, "--framework", "tf2")
    assert (result.returncode, (tmp_path / "devices").read_text()) == (0, "")


def test_seeds_are_ranked_by_validation_score(write_env, train_trials, tmp_path):
    # Discrete actions would allow only four greedy policies, so that all seeds could tie.
    class_body = """
        action_space = spaces.Box(-1, 1, (1,))
        def compute_reward(self, action): return -abs(float(action[0]) - 0.5)
    """
    trials = train_trials(write_env(class_body), seed=1, seeds=4, steps=2048, episodes=20)
    best_trial = max(trials, key=lambda trial: trial["validation_score"])
    summary = json.loads((path := tmp_path / "run/summary.json").read_text())
    for trial in summary["trials"]:
        trial["score"] = -trial["validation_score"]
    path.write_text(json.dumps(summary))
    assert len({trial["validation_score"] for trial in trials}) == 4
    assert rlsuite.load_policy(tmp_path / "run").trial_directory == tmp_path / "run" / best_trial["folder"]


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_slow_validation_does_not_consume_time_budget(write_env, train_trials, tmp_path, algo):
    """Only the validation's batch is slow: each of its steps outlasts a tenth of the budget."""
    class_body = """
        def step(self, action):
            import greenlet, time
            if greenlet.getcurrent().parent and not any(pathlib.Path(__file__).parent.glob('run/*/*/checkpoint*')):
                time.sleep(0.002)
            return super().step(action)
    """
    (trial,) = train_trials(write_env(class_body), time=1, algo=algo, episodes=20)
    assert (trial["has_updated"], trial["validation_score"]) == (True, None)
    assert json.loads((tmp_path / "run/summary.json").read_text())["trials"][0]["status"] == "finished"


def test_workers_exit_without_running_finalisers_that_could_print(write_env, run_cli, tmp_path):
    module_body = f"""
        import os, ray
        class Finaliser:
            def __del__(self, path={str(tmp_path / "finalised")!r}, create=os.mkdir): create(path)
        if ray.is_initialized() and ray.get_runtime_context().get_actor_id():
            ray.finaliser = Finaliser()
    """
    result = run_cli("train", "custom_env", "--env", write_env(module_body=module_body), "--steps", 1, "--workers", 1)
    assert (result.returncode, "Traceback" in result.stderr, (tmp_path / "finalised").exists()) == (0, False, False)

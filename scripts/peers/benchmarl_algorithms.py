"""BenchMARL's MADDPG and MAPPO on spread, with no logger or checkpoint."""

import dataclasses
import sys
import tempfile
import time

import torch
from benchmarl.algorithms import MaddpgConfig, MappoConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.experiment.callback import Callback
from benchmarl.models import MlpConfig
from protocol import SteadyStateTimer, configure_torch, print_result, read_job
from torchrl.envs import ExplorationType, set_exploration_type
from torchrl_spread import EPISODE_STEPS, Spread, SpreadTask

ALGORITHMS = {"MADDPG": MaddpgConfig, "MAPPO": MappoConfig}
EVALUATION_INTERVAL_SECONDS, EVALUATION_EPISODES = 5, 500


class SpeedCallback(Callback):
    """Prints the steady-state result and exits."""

    def start_clock(self, job):
        self.timer = SteadyStateTimer(job["time"])

    def on_train_end(self, training_td, group):
        if self.timer.record_round(self.experiment.total_frames):
            print_result(self.timer.result)
            sys.exit()


class TargetCallback(Callback):
    """Prints the result and exits at the job's `target` or `time`. Evaluation is off the clock."""

    def start_clock(self, job):
        self.job, self.seconds, self.best_score, self.start_time = job, 0, -torch.inf, time.perf_counter()

    def on_train_end(self, training_td, group):
        if (elapsed := time.perf_counter() - self.start_time) < EVALUATION_INTERVAL_SECONDS:
            return
        self.seconds += elapsed
        with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
            steps = Spread(EVALUATION_EPISODES, seed=0).rollout(EPISODE_STEPS, self.experiment.policy)
        self.best_score = max(self.best_score, float(steps["next", "agents", "reward"].sum(1).mean()))
        if self.best_score >= self.job["target"] or self.seconds >= self.job["time"]:
            result = {"train_seconds": self.seconds, "env_steps": self.experiment.total_frames}
            print_result(result | {"score": self.best_score, "target": self.job["target"]})
            sys.exit()
        self.start_time = time.perf_counter()


def main():
    job = read_job()
    configure_torch()
    task = SpreadTask("spread", {}) if job.get("env") == "batched" else VmasTask.SIMPLE_SPREAD.get_from_yaml()
    # BenchMARL's default is 100.
    task.config["max_steps"] = EPISODE_STEPS
    model = MlpConfig(num_cells=job["hidden"], layer_class=torch.nn.Linear, activation_class=torch.nn.ReLU)
    algorithm, settings = ALGORITHMS[job["algo"]].get_from_yaml(), dict(job["settings"])
    algorithm = dataclasses.replace(
        algorithm, **{name: settings.pop(name) for name in vars(algorithm).keys() & settings.keys()}
    )
    with tempfile.TemporaryDirectory() as output_directory:
        config = dataclasses.replace(
            ExperimentConfig.get_from_yaml(),
            evaluation=False,
            render=False,
            loggers=[],
            create_json=False,
            save_folder=output_directory,
            adam_extra_kwargs={"fused": True},
            max_n_frames=10**9,
            **settings,
        )
        callback = TargetCallback() if "target" in job else SpeedCallback()
        experiment = Experiment(task, algorithm, model, job["seed"], config, callbacks=[callback])
        callback.start_clock(job)
        experiment.run()


if __name__ == "__main__":
    main()

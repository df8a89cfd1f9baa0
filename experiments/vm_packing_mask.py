"""Does an action mask matter, and can masked PPO place virtual machines better than best fit?"""

from pathlib import Path
from typing import Literal

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.types import FlatConfig, Metrics
from rlsuite.envs.vm_packing.env import VMPackingSettings
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task
from rlsuite.problems.vm_packing import VMPackingProblem, print_mask_ablation

PPO: FlatConfig = {
    "minibatch_size": 2048,
    "num_epochs": 1,
    "lr": 0.002,
    "lr_halving_steps": 2_000_000,
    # A good placement gains a fraction of a point, much later. That shows only in whole episodes on equal demands.
    "gamma": 1,
    "lambda_": 1,
    "group_size": 8,
}
SCORER_OPTIONS = {"features": "machines", "hidden": [48, 24], "feature_gain": 1}


class VMPackingMask(Experiment):
    """Place arriving VMs on machines with masked PPO, and compare with first fit and best fit.

    For a larger data centre, try --set env.n_pms=200 env.step_limit=288.
    """

    algorithms = ("ppo",)
    models = ("item_scorer", "kp_mask", "mlp")
    default_time = 120
    space = {"lr": (5e-4, 0.01), "entropy_coeff": (1e-3, 0.1), "lambda_": [0.9, 0.97, 1]}
    run_settings = ("compare",)

    env: Literal["VMPacking-v0", "VMPacking-v1"] = Field("VMPacking-v0", description="in v1, VMs depart")
    mask: bool = Field(True, description="hide the machines on which the VM does not fit")
    episodes: int = Field(1000, ge=1, le=10_000, description="demand sequences in each evaluation")
    compare: bool = Field(False, description="train with and without the mask, by default on 3 seeds, and plot both")

    def define(self) -> Task:
        if "mask" in self.env_config:
            raise InputError("env.mask is a flag here: use --mask or --no-mask")
        settings = VMPackingSettings.from_mapping({"mask": self.mask, **self.env_config}, "environment setting")
        model = self.model or ("item_scorer" if self.framework == "torch" else "kp_mask")
        # About a million machine states per update.
        num_envs = 8 * min(max(120_000 // (settings.episode_steps * settings.n_pms), 1), 32)
        return Task(
            env=self.env,
            env_config=settings.model_dump(),
            model=model,
            model_options=SCORER_OPTIONS if model == "item_scorer" else {},
            learner=PPO | {"num_envs": num_envs, "train_batch_size": num_envs * settings.episode_steps},
            evaluate_every=500_000,
        )

    def create_problem(self) -> VMPackingProblem:
        return VMPackingProblem(self.task.env, self.task.env_config, self.episodes)

    @classmethod
    def expand_run_settings(cls, settings: FlatConfig) -> FlatConfig:
        # The value may still be text, such as "false".
        if not cls.from_mapping({"compare": settings.get("compare", False)}).compare:
            return settings
        if settings.get("sweep") in (True, "true"):
            raise InputError("--compare and --sweep both choose the points: drop one")
        return {"seeds": 3, **settings, "grid": {**settings.get("grid", {}), "mask": [True, False]}}

    def on_run_end(self, summary: Metrics) -> None:
        if self.compare:
            from rlsuite.reporting.plots import plot_run

            path = Path(summary["folder"], "compare.png")
            plot_run(summary, [("env_steps", "evaluation/score"), ("env_steps", "episode/completed")], path)
            print_mask_ablation(summary["trials"], path)


if __name__ == "__main__":
    run_file(VMPackingMask)

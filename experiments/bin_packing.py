"""Can PPO pack arriving items into fewer bins than best fit and sum of squares?"""

from collections.abc import Collection
from itertools import compress
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.types import FlatConfig, Metrics
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task

# The items decide most of a return, so each group of rollouts gets the same items and shares a baseline.
PPO: FlatConfig = {"num_envs": 256, "group_size": 8, "num_epochs": 1}
# Keeping a second bin open pays off much later. With a higher lr or less entropy, the policy may settle on best fit.
LONG_HORIZON: FlatConfig = {
    **{"gamma": 0.995, "lambda_": 0.8, "entropy_coeff": 0.15},
    **{"train_batch_size": 6400, "minibatch_size": 512, "lr": 0.001, "lr_halving_steps": 2_000_000},
}
# Small items soon fill any gap, so later rewards only add noise.
SHORT_HORIZON: FlatConfig = {
    **{"gamma": 0.95, "lambda_": 0.8, "entropy_coeff": 0.05},
    **{"train_batch_size": 12_800, "minibatch_size": 1024, "lr": 0.003, "lr_halving_steps": 1_000_000},
}
SCORER_OPTIONS = {"features": "bins", "hidden": [32, 16], "feature_gain": 1}
# The scorer's weights fit any episode length, and short episodes show it more endings.
MAX_TRAINING_ITEMS = 300
MAX_EVALUATION_ITEMS = 20_000_000
VALIDATION_ITEMS = 200_000


class BinPacking(Experiment):
    """Pack arriving items into bins with masked PPO, and compare with best fit and sum of squares.

    For your own items, try --set env.bin_capacity=20 env.item_sizes=3,7,8 env.item_probs=0.5,0.3,0.2.
    """

    models = ("item_scorer", "kp_mask", "mlp")
    default_time = 20
    space = {"lr": (5e-4, 0.01), "entropy_coeff": (0.01, 0.3), "gamma": [0.95, 0.99, 0.997, 1]}

    env: Literal[
        "BinPacking-v0", "BinPacking-v1", "BinPacking-v2", "BinPacking-v3", "BinPacking-v4", "BinPacking-v5"
    ] = Field("BinPacking-v0", description="even ids have bins of size 9, and odd ids of size 100")
    episodes: int = Field(1000, ge=1, le=10_000, description="item sequences in the final score")

    def define(self) -> Task:
        with make_vector_env(self.env, 1, self.env_config) as env:
            settings = env.settings
        if self.episodes * settings.step_limit > MAX_EVALUATION_ITEMS:
            raise InputError(
                f"episodes={self.episodes} times env.step_limit={settings.step_limit} exceeds "
                f"{MAX_EVALUATION_ITEMS:,} items: reduce one"
            )
        model = self.model or ("item_scorer" if self.framework == "torch" else "kp_mask")
        is_scorer = model == "item_scorer"
        if is_scorer and not settings.mask:
            raise InputError("the model item_scorer needs the action mask: drop env.mask=false, or add --model mlp")
        sizes = list(compress(settings.item_sizes, settings.item_probs))
        has_small_items = min(sizes) == 1 and 10 * max(sizes) <= settings.bin_capacity
        return Task(
            env=self.env,
            env_config=settings.model_dump(),
            training_only={"step_limit": min(settings.step_limit, MAX_TRAINING_ITEMS)} if is_scorer else {},
            model=model,
            model_options=SCORER_OPTIONS if is_scorer else {},
            learner=PPO | (SHORT_HORIZON if has_small_items else LONG_HORIZON),
            # Validation scores are noisy, so frequent ones would select early policies by luck.
            evaluate_every=8_000_000,
            evaluation={
                "episode_count": self.episodes,
                "validation_episode_count": min(self.episodes, VALIDATION_ITEMS // settings.step_limit),
            },
        )

    def for_evaluation(self, overrides: Collection[str]) -> Self:
        """An evaluation takes the user's `step_limit`, and never the shorter one of training."""
        return super().for_evaluation([name for name in overrides if name != "env.step_limit"])

    def on_run_end(self, summary: Metrics) -> None:
        from rlsuite.policy import load_policy
        from rlsuite.problems.bin_packing.plot import render_packings
        from rlsuite.storage.files import write_output

        # In a grid, the best trial's environment may differ from this experiment's.
        policy, path = load_policy(summary["folder"], trust_code=True), Path(summary["folder"], "episode.png")
        write_output(path, render_packings(policy.env, policy.env_config, policy.select_actions))
        print(f"One episode: {path}")


if __name__ == "__main__":
    run_file(BinPacking)

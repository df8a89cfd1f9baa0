"""Can masked PPO find the best packing of one knapsack?"""

from pathlib import Path

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.types import FlatConfig
from rlsuite.envs.knapsack.instance import Instance
from rlsuite.envs.knapsack.settings import ENV_IDS, KnapsackSettings
from rlsuite.experiment import Experiment, Task
from rlsuite.problems.instances import SolverSettings
from rlsuite.problems.knapsack.options import ItemsSettings, resolve_instance, validate_training_size
from rlsuite.problems.knapsack.problem import FixedKnapsackProblem

PPO = {
    "train_batch_size": 512,
    "num_epochs": 2,
    "lr": 0.005,
    "gamma": 1,
    "lambda_": 0.9,
    "entropy_coeff": 0.05,
    "price_budget": True,
}
DQN = {"gamma": 1, "n_step": 1, "target_update_every": 25, "epsilon_end": 0.05, "epsilon_steps": 20_000}


class KnapsackMask(SolverSettings, ItemsSettings, Experiment):
    """Pack one knapsack with masked PPO, and compare with the exact optimum.

    With no flags it packs a five-item example whose optimum is 36. For random items, try --set env.N=200.
    """

    algorithms = ("ppo", "dqn")
    models = ("item_scorer", "kp_mask", "mlp")
    space = {"lr": (5e-4, 0.02), "entropy_coeff": (0.003, 0.2), "num_epochs": [1, 2, 4], "n_step": [1, 3]}
    training_settings = ("env.randomize_params_on_reset",)

    items: Path | None = Field(None, description="a CSV or TSV with weight and value columns, or a benchmark file")
    mask: bool = Field(True, description="hide the items that cannot be packed; --no-mask is the ablation")

    def define(self) -> Task:
        instance, settings = self._resolve_instance()
        validate_training_size(instance, settings)
        episode_length = sum(instance.pack_by_ratio())
        # Self-imitation and per-item offsets are valid only while the instance stays the same.
        is_fixed = not settings.randomize_params_on_reset
        model = self.model or ("item_scorer" if self.framework == "torch" else "kp_mask")
        learner: FlatConfig
        if self.algo == "ppo":
            restart_steps = max(30_000, 2000 * episode_length) if is_fixed and model == "item_scorer" else None
            has_history = self.memory or (self.frame_stack or 1) > 1
            learner = {**PPO, "self_imitation": float(is_fixed and not has_history), "restart_steps": restart_steps}
        else:
            # A transition holds about 32 bytes per item, so the replay buffer stays under 200 MB.
            replay_capacity = min(50_000, 6_000_000 // len(instance.weights))
            learner = {**DQN, "reward_scale": 1 / float(max(instance.values) or 1), "replay_capacity": replay_capacity}
        return Task(
            env=ENV_IDS[instance.variant],
            env_config=settings.model_dump(mode="json", exclude_defaults=True, exclude={"randomize_params_on_reset"}),
            training_only={"randomize_params_on_reset": not is_fixed},
            model=model,
            model_options={"offsets": is_fixed} if model == "item_scorer" else {},
            learner=learner,
            evaluate_every=max(512, 32 * episode_length),
        )

    def create_problem(self) -> FixedKnapsackProblem:
        read_named_instance = (lambda: self._resolve_instance()[0]) if self.items else None
        return FixedKnapsackProblem(self.task.env, self.task.env_config, self.solver_time, read_named_instance)

    def _resolve_instance(self) -> tuple[Instance, KnapsackSettings]:
        return resolve_instance(self, self.items, {"mask": self.mask, **self.env_config})


if __name__ == "__main__":
    run_file(KnapsackMask)

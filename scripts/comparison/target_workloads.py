"""The rows of the time-to-target table. We use our defaults, and each peer the best that tune_peers.py finds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmark_utils import PROJECT_ROOT

from comparison.processes import AGILERL, BATCHED_BENCHMARL, MASKABLE_PPO, RECURRENT_PPO, SB3, Peer
from comparison.speed_workloads import make_knapsack_job, make_mappo_job
from rlsuite.core.seeding import VALIDATION_SEED
from rlsuite.core.types import FlatConfig
from rlsuite.experiment import find_experiment

PEER_ENVS_FILE = PROJECT_ROOT / "scripts/peers/plain_envs.py"
MIN_PEER_TIMEOUT = 15
SB3_KNAPSACK_SCORER = {
    "policy": "ItemScorerPolicy",
    "settings": {"n_steps": 8, "batch_size": 512, "n_epochs": 2, "learning_rate": 0.015, "ent_coef": 0.05, "gamma": 1},
}
SB3_KNAPSACK_MLP = {
    "settings": {"n_steps": 32, "batch_size": 512, "n_epochs": 4, "learning_rate": 3e-3, "ent_coef": 0.06, "gamma": 1}
}
SB3_SNAKE = {
    **{"env": "Snake", "algo": "DQN", "num_envs": 16, "hidden": [256], "episodes": 32, "evaluate_every": 0.25},
    "settings": {"train_freq": 2, "batch_size": 256, "learning_rate": 3e-3, "gamma": 0.9, "exploration_fraction": 2e-5}
    | {"exploration_final_eps": 0.01, "target_update_interval": 300},
}
SB3_VM_PACKING = {
    **{"env": "VMPacking", "algo": "MaskablePPO", "num_envs": 64, "normalize_rewards": True},
    **{"episodes": 200, "evaluate_every": 5, "target": "best fit"},
    "settings": {"n_steps": 32, "batch_size": 512, "n_epochs": 4, "learning_rate": 1e-3, "gamma": 0.99},
}
AGILERL_SPREAD = {
    "settings": {"batch_size": 512, "learn_step": 32, "lr_actor": 1e-3, "lr_critic": 0.005, "gamma": 0.9, "tau": 0.05}
    | {"O_U_noise": False, "expl_noise": 0.3}
}
BENCHMARL_SPREAD = make_mappo_job(256, 1600, 3, lr=0.02, gamma=0.85, lmbda=0.5, entropy_coef=0.01) | {"env": "batched"}
SB3_RECURRENT_CARTPOLE = {
    **{"env": "make_cartpole_without_velocities", "algo": "RecurrentPPO", "policy": "MlpLstmPolicy", "num_envs": 8},
    **{"hidden": [64], "policy_kwargs": {"lstm_hidden_size": 64, "ortho_init": False}},
    **{"normalize_rewards": True, "normalize_observations": True, "episodes": 20, "evaluate_every": 0.7},
    "settings": {"n_steps": 32, "batch_size": 256, "n_epochs": 4, "learning_rate": 3e-3, "gamma": 0.98},
}
SB3_DOOR_KEY = {
    **{"env": "make_door_key", "algo": "PPO", "policy": "CnnPolicy", "num_envs": 16, "hidden": [64]},
    **{"normalize_rewards": True, "episodes": 20, "evaluate_every": 0.7},
    "settings": {"n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 2e-3, "gamma": 0.97}
    | {"ent_coef": 0.02},
}


class TargetWorkload(NamedTuple):
    experiment: str
    settings: FlatConfig
    peer: Peer
    peer_job: FlatConfig
    get_target: Callable[[], float]
    """Returns the validation score to reach."""
    peer_timeout_factor: float = 10
    """A peer that has not reached the target is stopped at this multiple of our time."""

    def make_peer_job(self, seed: int, timeout: float) -> FlatConfig:
        """A `target` in `peer_job` takes precedence, for a peer whose validation episodes are not ours."""
        return {"target": self.get_target(), **self.peer_job, "seed": seed, "time": timeout}


def compute_reference(experiment: str, settings: FlatConfig, name: str) -> float:
    return find_experiment(experiment).from_settings(settings).references(VALIDATION_SEED)[name]


def make_knapsack_workload(seed: int, model: str, peer_job: FlatConfig) -> TargetWorkload:
    """`seed` chooses the instance. Both sides have the same timeout."""
    settings = {"variant": "binary", "env.seed": seed, "model": model, "time": MIN_PEER_TIMEOUT}
    job = make_knapsack_job(seed) | {"episodes": 1} | peer_job
    get_optimum = partial(compute_reference, "knapsack_mask", settings, "optimum")
    return TargetWorkload("knapsack_mask", settings, MASKABLE_PPO, job, get_optimum, peer_timeout_factor=1)


def make_target_workloads(seed: int) -> dict[str, TargetWorkload]:
    return {
        "knapsack with the item scorer, the optimum": make_knapsack_workload(seed, "item_scorer", SB3_KNAPSACK_SCORER),
        "knapsack with an MLP, the optimum": make_knapsack_workload(seed, "mlp", SB3_KNAPSACK_MLP),
        "VM packing, best fit": TargetWorkload(
            "vm_packing_mask",
            {"time": 12},
            MASKABLE_PPO,
            SB3_VM_PACKING,
            partial(compute_reference, "vm_packing_mask", {}, "best_fit"),
        ),
        "spread, -9.6": TargetWorkload("maddpg", {"time": 25, "episodes": 1}, AGILERL, AGILERL_SPREAD, lambda: -9.6),
        "MAPPO on spread, -8.0": TargetWorkload(
            "maddpg", {"algo": "mappo", "time": 70, "episodes": 1}, BATCHED_BENCHMARL, BENCHMARL_SPREAD, lambda: -8, 5
        ),
        "Snake with 11 flags, 30": TargetWorkload(
            "snake_dqn", {"time": 3, "observation": "classic", "games": 1}, SB3, SB3_SNAKE, lambda: 30
        ),
        "CartPole without velocities, 475": TargetWorkload(
            "custom_env",
            {"env": f"{PEER_ENVS_FILE}:make_cartpole_without_velocities", "memory": "gru", "time": 12},
            RECURRENT_PPO,
            SB3_RECURRENT_CARTPOLE,
            lambda: 475,
        ),
        "MiniGrid DoorKey-5x5, 0.9": TargetWorkload(
            "custom_env", {"env": f"{PEER_ENVS_FILE}:make_door_key", "time": 12}, SB3, SB3_DOOR_KEY, lambda: 0.9
        ),
    }

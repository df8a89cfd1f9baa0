"""The rows of the speed tables. Both sides have equal networks, batches, environment counts and update rates."""

from collections.abc import Mapping
from typing import NamedTuple

from benchmark_utils import PROJECT_ROOT

from comparison.processes import AGILERL, BATCHED_BENCHMARL, BENCHMARL, MASKABLE_PPO, REJAX, SB3, SBX, STOCK_RLLIB, Peer
from rlsuite.core.types import FlatConfig
from rlsuite.envs.knapsack.settings import KnapsackSettings

SAME_ENV, NATIVE_ENV = "same", "native"
SMALL_NETWORK, LARGE_NETWORK = [64, 64], [256, 256]
CARTPOLE_FORMS = {
    SAME_ENV: {"env": f"{PROJECT_ROOT}/scripts/peers/plain_envs.py:make_serial_cartpole"},
    NATIVE_ENV: {"env": "CartPole-v1"},
}
PPO_SETTINGS = {
    **{"num_envs": 64, "train_batch_size": 4096, "minibatch_size": 512, "num_epochs": 4},
    **{"lr": 1e-3, "grad_clip": 0.5, "entropy_coeff": 0.01},
}
# SB3 and SBX clip a PPO gradient's norm at 0.5 by default.
SB3_PPO_JOB = {
    **{"algo": "PPO", "num_envs": 64, "hidden": SMALL_NETWORK},
    "settings": {"n_steps": 64, "batch_size": 512, "n_epochs": 4, "learning_rate": 1e-3, "ent_coef": 0.01},
}
REPLAY_CAPACITY = 100_000


class SpeedWorkload(NamedTuple):
    experiment: str
    settings: FlatConfig
    peer_jobs: Mapping[Peer, FlatConfig]
    env_forms: Mapping[str, FlatConfig] = {NATIVE_ENV: {}}
    """The tables that it is in, each with the settings that select our environment there."""
    needs_gpu: bool = False


def make_knapsack_job(seed: int, **env_config: object) -> FlatConfig:
    instance = KnapsackSettings(seed=seed).make_instance("binary")
    items = {"weights": list(map(int, instance.weights)), "values": list(map(int, instance.values))}
    config = {**items, "capacity": 200, **env_config}
    return {"env": "Knapsack", "algo": "MaskablePPO", "num_envs": 64, "config": config}


def make_rejax_job(hidden: list[int]) -> FlatConfig:
    batches = {"num_envs": 64, "num_steps": 64, "num_minibatches": 8, "num_epochs": 4}
    return {"env": "CartPole-v1", "hidden": hidden, "settings": batches | {"learning_rate": 1e-3, "max_grad_norm": 0.5}}


def make_gymnasium_ppo_workloads() -> dict[str, SpeedWorkload]:
    settings = PPO_SETTINGS | {"hidden": SMALL_NETWORK, "episodes": 1}
    cartpole_job, pendulum_job = (SB3_PPO_JOB | {"env": env} for env in ("CartPole-v1", "Pendulum-v1"))
    return {
        "PPO, CartPole, 64x64": SpeedWorkload(
            "custom_env",
            settings,
            {SBX: cartpole_job, SB3: cartpole_job, REJAX: make_rejax_job(SMALL_NETWORK)},
            CARTPOLE_FORMS,
        ),
        "PPO, CartPole as a BatchedEnv, 64x64": SpeedWorkload(
            "custom_env",
            settings | {"env": f"{PROJECT_ROOT}/scripts/peers/batched_cartpole.py:BatchedCartPole"},
            {REJAX: make_rejax_job(SMALL_NETWORK)},
        ),
        "PPO, CartPole, 256x256": SpeedWorkload(
            "custom_env",
            settings | {"env": "CartPole-v1", "hidden": LARGE_NETWORK},
            {REJAX: make_rejax_job(LARGE_NETWORK)},
        ),
        "PPO, Pendulum, 64x64": SpeedWorkload(
            "custom_env", settings, {SBX: pendulum_job, SB3: pendulum_job}, {SAME_ENV: {"env": "Pendulum-v1"}}
        ),
    }


def make_knapsack_workloads(seed: int) -> dict[str, SpeedWorkload]:
    settings = PPO_SETTINGS | {"variant": "binary", "env.seed": seed, "model": "mlp", "solver_time": 0}
    # No peer has these extensions.
    settings |= {"self_imitation": 0, "price_budget": False}
    job = make_knapsack_job(seed, full_table=True)
    rllib_settings = {name: value for name, value in PPO_SETTINGS.items() if name != "num_envs"}
    gpu_settings = {"hidden": LARGE_NETWORK, "num_envs": 4096, "train_batch_size": 131_072, "minibatch_size": 16_384}
    return {
        "masked PPO, knapsack, 64x64": SpeedWorkload("knapsack_mask", settings, {MASKABLE_PPO: SB3_PPO_JOB | job}),
        **{
            f"masked PPO, knapsack, kp_mask in {framework}": SpeedWorkload(
                "knapsack_mask",
                settings | {"model": "kp_mask", "framework": framework},
                {STOCK_RLLIB: job | {"framework": framework, "settings": rllib_settings}},
            )
            for framework in ("torch", "tf2")
        },
        "masked PPO, knapsack, 256x256, 4096 environments": SpeedWorkload(
            "knapsack_mask", settings | gpu_settings, {}, needs_gpu=True
        ),
    }


def make_dqn_settings(
    hidden: list[int], env_count: int, rollout_length: int, batch_size: int, gamma: float
) -> tuple[FlatConfig, FlatConfig]:
    """Return our settings and SB3's job for the plain DQN that SB3 and SBX have, with one update per rollout."""
    steps_per_update, target_update_steps, learning_starts, max_norm = env_count * rollout_length, 1024, 1000, 10
    # SB3 skips the network on an exploring step, so its rate is steady only at a constant epsilon.
    epsilon = 0.05
    settings = {
        **{"hidden": hidden, "num_envs": env_count, "rollout_length": rollout_length, "train_batch_size": batch_size},
        **{"steps_per_update": steps_per_update, "target_update_every": target_update_steps // steps_per_update},
        **{"n_step": 1, "double_q": False, "dueling": False, "td_loss": "huber", "grad_clip": max_norm, "tau": 1},
        **{"lr": 1e-3, "gamma": gamma, "epsilon_start": epsilon, "epsilon_end": epsilon},
        **{"learning_starts": learning_starts, "replay_capacity": REPLAY_CAPACITY},
    }
    sb3_settings = {
        **{"train_freq": rollout_length, "batch_size": batch_size, "target_update_interval": target_update_steps},
        **{"learning_rate": 1e-3, "gamma": gamma, "exploration_initial_eps": epsilon, "exploration_final_eps": epsilon},
        **{"max_grad_norm": max_norm, "learning_starts": learning_starts, "buffer_size": REPLAY_CAPACITY},
    }
    return settings, {"algo": "DQN", "num_envs": env_count, "hidden": hidden, "settings": sb3_settings}


def make_dqn_workloads() -> dict[str, SpeedWorkload]:
    settings, job = make_dqn_settings(LARGE_NETWORK, env_count=16, rollout_length=4, batch_size=256, gamma=0.99)
    job |= {"env": "CartPole-v1"}
    workloads = {
        "DQN, CartPole, 256x256": SpeedWorkload(
            "custom_env", settings | {"algo": "dqn", "episodes": 1}, {SBX: job, SB3: job}, CARTPOLE_FORMS
        )
    }
    for env_count, rollout_length, batch_size in ((16, 4, 256), (256, 1, 512)):
        settings, job = make_dqn_settings([256], env_count, rollout_length, batch_size, gamma=0.9)
        settings |= {"observation": "classic", "curriculum": False, "games": 1}
        workloads[f"DQN, Snake, {env_count} games"] = SpeedWorkload(
            "snake_dqn", settings, {SB3: job | {"env": "Snake"}}
        )
    return workloads


def make_sac_workloads() -> dict[str, SpeedWorkload]:
    """The paper's algorithm, which is also the peers' default. With one update per step, steps count updates."""
    lr, learning_starts = 3e-4, 256
    shared = {"tau": 0.005, "gamma": 0.99, "learning_starts": learning_starts}
    settings = {
        **{"algo": "sac", "episodes": 1, "hidden": LARGE_NETWORK, "critic_hidden": LARGE_NETWORK, "twin_q": True},
        **{"num_envs": 1, "steps_per_update": 1, "train_batch_size": 256, "policy_delay": 1, "n_step": 1},
        **{"lr": lr, "actor_lr": lr, "alpha_lr": lr, "initial_alpha": 1, "replay_capacity": REPLAY_CAPACITY},
    }
    sb3_settings = {"train_freq": 1, "gradient_steps": 1, "batch_size": 256, "learning_rate": lr}
    job = {"algo": "SAC", "env": "Pendulum-v1", "num_envs": 1, "hidden": LARGE_NETWORK}
    job["settings"] = shared | sb3_settings | {"buffer_size": REPLAY_CAPACITY}
    return {
        "SAC, Pendulum, 256x256": SpeedWorkload(
            "custom_env", shared | settings, {SBX: job, SB3: job}, {SAME_ENV: {"env": "Pendulum-v1"}}
        )
    }


def make_maddpg_workloads() -> dict[str, SpeedWorkload]:
    settings = {"train_batch_size": 512, "steps_per_update": 16, "learning_starts": 512, "n_step": 1, "policy_delay": 1}
    settings |= {"critic_hidden": SMALL_NETWORK, "replay_capacity": REPLAY_CAPACITY, "episodes": 1}
    benchmarl_settings = {
        **{"off_policy_n_envs_per_worker": 256, "off_policy_collected_frames_per_batch": 256},
        **{"off_policy_n_optimizer_steps": 16, "off_policy_train_batch_size": 512},
        **{"off_policy_memory_size": REPLAY_CAPACITY, "clip_grad_val": 5, "share_policy_params": True},
    }
    return {
        "MADDPG, spread, shared weights": SpeedWorkload(
            "maddpg",
            settings | {"num_envs": 256, "hidden": SMALL_NETWORK, "share_weights": True, "grad_clip": 5},
            {BENCHMARL: {"algo": "MADDPG", "hidden": SMALL_NETWORK, "settings": benchmarl_settings}},
        ),
        # AgileRL's actor has an encoder, a latent layer and a head, so three hidden layers.
        "MADDPG, spread, separate weights": SpeedWorkload(
            "maddpg",
            settings | {"num_envs": 16, "hidden": [64] * 3, "share_weights": False},
            {AGILERL: {"settings": {"batch_size": 512, "learn_step": 16}}},
            {SAME_ENV: {"env": "mpe2.simple_spread_v4", "env.continuous_actions": True}},
        ),
    }


def make_mappo_job(env_count: int, minibatch_size: int, epoch_count: int, **settings: object) -> FlatConfig:
    batches = {
        **{"on_policy_n_envs_per_worker": env_count, "on_policy_collected_frames_per_batch": 25 * env_count},
        **{"on_policy_minibatch_size": minibatch_size, "on_policy_n_minibatch_iters": epoch_count},
    }
    return {
        "algo": "MAPPO",
        "hidden": SMALL_NETWORK,
        "settings": batches | {"prefer_continuous_actions": False} | settings,
    }


def make_mappo_workloads() -> dict[str, SpeedWorkload]:
    settings = {"num_envs": 256, "train_batch_size": 6400, "minibatch_size": 800, "num_epochs": 4, "grad_clip": 5}
    job = make_mappo_job(256, 800, 4, entropy_coef=0.03)
    return {
        "MAPPO, spread": SpeedWorkload(
            "maddpg",
            settings | {"algo": "mappo", "hidden": SMALL_NETWORK, "episodes": 1, "env.continuous_actions": False},
            {BENCHMARL: job, BATCHED_BENCHMARL: job | {"env": "batched"}},
        )
    }


def make_speed_workloads(seed: int) -> dict[str, SpeedWorkload]:
    return {
        **make_gymnasium_ppo_workloads(),
        **make_knapsack_workloads(seed),
        **make_dqn_workloads(),
        **make_sac_workloads(),
        **make_maddpg_workloads(),
        **make_mappo_workloads(),
    }


def get_peer_env_forms(peer: Peer, workload: SpeedWorkload) -> list[str]:
    """Return the tables in which `peer` is compared. Rejax cannot step a Python class."""
    return [NATIVE_ENV] if peer == REJAX else list(workload.env_forms)

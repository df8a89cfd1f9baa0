"""SBX's PPO, DQN and SAC, on the same jobs as SB3's."""

import jax
import optax
from protocol import configure_torch, read_job
from sb3_training import run_job
from sbx import DQN, PPO, SAC


def main():
    job = read_job()
    # SBX's buffers are SB3's, which return torch tensors.
    configure_torch()
    policy_kwargs = {"net_arch": job["hidden"], "activation_fn": jax.nn.relu}
    if job["algo"] == "DQN":
        # SB3's DQN always clips its gradient, and SBX's has no such argument.
        clipping = optax.clip_by_global_norm(job["settings"].pop("max_grad_norm"))
        policy_kwargs["optimizer_class"] = lambda learning_rate: optax.chain(clipping, optax.adam(learning_rate))
    run_job(job, {"PPO": PPO, "DQN": DQN, "SAC": SAC}[job["algo"]], policy_kwargs)


if __name__ == "__main__":
    main()

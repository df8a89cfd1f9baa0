"""RL4CO's POMO: trains for `seconds`, and returns its routes for the job's `instances`. See benchmark_routing.py."""

import contextlib
import time
import warnings

import torch
from protocol import configure_torch, print_result, read_job
from rl4co.envs import CVRPEnv, TSPEnv
from rl4co.models import POMO
from rl4co.utils.ops import unbatchify
from tensordict import TensorDict

# RL4CO's own recipe divides the learning rate by 10 near the end.
DECAY_FROM, DECAY = 0.85, 0.1
INSTANCES_PER_CALL = 10


def train_policy(job, env):
    """Lightning's trainer would add its own overhead to each batch, so this calls the model directly."""
    sizes = {"embed_dim": job["width"], "feedforward_hidden": 4 * job["width"], "num_heads": job["heads"]}
    model = POMO(env, policy_kwargs=sizes | {"num_encoder_layers": job["layers"]})
    optimizer = torch.optim.Adam(model.parameters(), job["lr"], weight_decay=1e-6, fused=True)
    start_time, instance_count = time.perf_counter(), 0
    while (fraction := (time.perf_counter() - start_time) / job["seconds"]) < 1:
        optimizer.param_groups[0]["lr"] = job["lr"] * (DECAY if fraction > DECAY_FROM else 1)
        state = env.reset(batch := env.generator(job["batch"]))
        output = model.policy(state, env, phase="train", num_starts=job["starts"])
        rewards, log_likelihoods = (unbatchify(output[key], job["starts"]) for key in ("reward", "log_likelihood"))
        optimizer.zero_grad()
        model.calculate_loss(state, batch, output, rewards, log_likelihoods)["loss"].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        instance_count += job["batch"]
    return model.policy.eval(), instance_count


def to_batch(instances):
    points = torch.tensor([instance["points"] for instance in instances])
    # Our instances have their origin at the depot or the centroid, and RL4CO's fill the unit square.
    points += 0.5 - (points.amin(1, keepdim=True) + points.amax(1, keepdim=True)) / 2
    if "loads" not in instances[0]:
        return TensorDict({"locs": points}, len(points))
    loads = torch.tensor([instance["loads"] for instance in instances])
    return TensorDict({"depot": points[:, 0], "locs": points[:, 1:], "demand": loads[:, 1:]}, len(points))


@torch.inference_mode()
def decode_instances(policy, env, instances):
    """Return the actions of the rollout from the first node, and of the best of those from 100 nodes."""
    state = env.reset(to_batch(instances))
    output = policy(state, env, phase="test", decode_type="multistart_greedy", num_starts=100)
    rewards, actions = unbatchify(output["reward"], 100), unbatchify(output["actions"], 100)
    return actions[:, 0].tolist(), actions[torch.arange(len(actions)), rewards.argmax(1)].tolist()


def main():
    job = read_job()
    configure_torch()
    torch.manual_seed(job["seed"])
    env_class = TSPEnv if job["problem"] == "tsp" else CVRPEnv
    results = {"1": [], "100": []}
    with contextlib.redirect_stdout(None), warnings.catch_warnings(action="ignore"):
        training_env = env_class(generator_params={"num_loc": job["nodes"]}, check_solution=False)
        policy, instance_count = train_policy(job, training_env)
        env = env_class(generator_params={"num_loc": 100})
        for start in range(0, len(job["instances"]), INSTANCES_PER_CALL):
            first, best = decode_instances(policy, env, job["instances"][start : start + INSTANCES_PER_CALL])
            results["1"] += first
            results["100"] += best
    print_result({"actions": results, "instance_count": instance_count})


if __name__ == "__main__":
    main()

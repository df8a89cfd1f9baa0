"""The measurements in docs/problems/maddpg.md: scripts/run scripts/benchmark_maddpg.py PART..."""

import argparse
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from benchmark_utils import RLSUITE_COMMAND, join_formatted, measure_command, print_header, print_row, train_trials

import rlsuite
from rlsuite.core.types import FlatConfig, PolicyFunction
from rlsuite.data.policies import make_random_policy
from rlsuite.problems.multi_agent.problem import MultiAgentProblem
from rlsuite.problems.multi_agent.scripted import make_scripted_policy

SEED_COUNT = 3
ORIGINAL_MADDPG = {"share_weights": False, "n_step": 1, "policy_delay": 1}
# PPO's steps cost about half as much.
CROSS_PLAY_SETTINGS = {
    "MADDPG": {"steps": 500_000},
    "DDPG": {"steps": 500_000, "local_critics": "all"},
    "MAPPO": {"steps": 1_000_000, "algo": "mappo"},
    "IPPO": {"steps": 1_000_000, "algo": "ippo"},
}
# Lowe et al. (2017), appendix 8.1 and their code: one update of 1,024 transitions per 100 steps.
PAPER_SETTINGS = {
    **ORIGINAL_MADDPG,
    **{"lr": 0.01, "actor_lr": 0.01, "lr_halving_steps": None, "gamma": 0.95, "tau": 0.01, "grad_clip": 0.5},
    **{"train_batch_size": 1024, "steps_per_update": 100, "learning_starts": 25_600, "num_envs": 100},
    **{"reward_scale": 1, "output_penalty": 1e-3, "replay_capacity": 1_000_000, "env.continuous_actions": False},
}
PAPER_STEPS = 25 * 25_000
# This seed's episodes were used for no training, selection or tuning.
HELD_OUT_SEED = 2017


def benchmark_scores(settings_by_run: dict[str, FlatConfig]) -> None:
    print_header("Run", "Metric", "By seed")
    for name, settings in settings_by_run.items():
        metrics_by_seed = [
            {"score": trial["score"], **trial.get("shares", {})}
            | {f"{match['side']} won against {match['against']}": match["won"] for match in trial.get("matches", [])}
            for trial in train_trials("maddpg", **{"seeds": SEED_COUNT, **settings})
        ]
        for key in metrics_by_seed[0]:
            print_row([name, key, join_formatted((metrics[key] for metrics in metrics_by_seed), ".3f")])


def train_policies(env: str, settings: FlatConfig) -> list[PolicyFunction]:
    """Return one greedy policy per seed."""
    settings = {"env": env, "seeds": SEED_COUNT, "episodes": 1, **settings}
    with tempfile.TemporaryDirectory() as run_directory:
        trials = rlsuite.train("maddpg", out=run_directory, **settings)["trials"]
        return [rlsuite.load_policy(Path(run_directory, trial["folder"])).select_actions for trial in trials]


def benchmark_cross_play(env: str) -> None:
    print_header("Adversaries", "Others", "Metric", "By seed")
    policies = {name: train_policies(env, settings) for name, settings in CROSS_PLAY_SETTINGS.items()}
    problem = MultiAgentProblem(env, {}, episode_count=1000)
    with problem.open_evaluator(env, HELD_OUT_SEED, final=True) as evaluator:
        action_space = evaluator.env.single_action_space
        baselines = {
            "scripted": make_scripted_policy(problem.rules.script, action_space),
            "random": make_random_policy(action_space, np.random.default_rng([HELD_OUT_SEED, 1])),
        }
        policies |= {name: [policy] * SEED_COUNT for name, policy in baselines.items()}
        for name, opponent_name in product(policies, repeat=2):
            if name in baselines and opponent_name in baselines:
                continue
            # The opponents are rotated by one seed, so that no policy plays the opponent that it was trained with.
            opponents = policies[opponent_name][1:] + policies[opponent_name][:1]
            pairs = zip(policies[name], opponents, strict=True)
            matches = [evaluator.evaluate_sides(policy, opponent, opponent_name)[0] for policy, opponent in pairs]
            for key in (key for key in matches[0] if key not in ("side", "against")):
                print_row([name, opponent_name, key, join_formatted((match[key] for match in matches), ".2f")])


def benchmark_paper_tag() -> None:
    """In the paper, each pairing trains together, and its last policies play each other."""
    print_header("Adversaries", "Prey", "Touches per episode, by seed", "Against the scripted prey")
    pairings = {
        ("MADDPG", "MADDPG"): [],
        ("MADDPG", "DDPG"): "agent",
        ("DDPG", "MADDPG"): "adversary",
        ("DDPG", "DDPG"): "all",
    }
    problem = MultiAgentProblem("simple_tag", {"continuous_actions": False}, episode_count=1000)
    for names, local_critics in pairings.items():
        settings = PAPER_SETTINGS | {"local_critics": local_critics, "steps": PAPER_STEPS, "episodes": 1}
        with (
            tempfile.TemporaryDirectory() as directory,
            problem.open_evaluator("simple_tag", HELD_OUT_SEED, True) as evaluator,
        ):
            trials = rlsuite.train("maddpg", env="simple_tag", seeds=SEED_COUNT, out=directory, **settings)["trials"]
            policies = [
                rlsuite.load_policy(Path(directory, trial["folder"]), "last").select_actions for trial in trials
            ]
            script = make_scripted_policy(problem.rules.script, evaluator.env.single_action_space)
            columns = [
                [evaluator.evaluate_sides(*pair, "")[0]["touches"] for pair in zip(policies, prey, strict=True)]
                for prey in (policies, [script] * SEED_COUNT)
            ]
        print_row([*names, *(join_formatted(column, ".2f") for column in columns)])


def benchmark_memory() -> None:
    with tempfile.TemporaryDirectory() as run_directory:
        flags = ["--out", run_directory, "--steps", "100000", "--episodes", "25", "--set", "env.N=10"]
        print_header("Spread with 10 agents and full replay, s", "Peak PSS, GB")
        print_row(measure_command([*RLSUITE_COMMAND, "train", "maddpg", *flags], sample_memory=True))


PARTS = {
    "spread": partial(benchmark_scores, {"default": {}, "plain MADDPG": ORIGINAL_MADDPG}),
    "speaker": partial(
        benchmark_scores, {"speaker-listener": {"env": "simple_speaker_listener", "time": 100, "seeds": 5}}
    ),
    "give-way": partial(benchmark_scores, {"give-way": {"env": "give_way", "time": 60}}),
    "pong": partial(benchmark_scores, {"pong": {"env": "pong", "time": 60}}),
    "tag": partial(benchmark_cross_play, "simple_tag"),
    "paper-tag": benchmark_paper_tag,
    "adversary": partial(benchmark_cross_play, "simple_adversary"),
    "memory": benchmark_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parts = parser.parse_args().parts
    rlsuite.start_ray()
    for part in parts:
        PARTS[part]()


if __name__ == "__main__":
    main()

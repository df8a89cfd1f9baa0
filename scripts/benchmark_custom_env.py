"""The measurements in docs/how-to/own-problem.md: scripts/run scripts/benchmark_custom_env.py [ENV] [ALGO]"""

import sys

from benchmark_utils import join_formatted, print_header, print_row, train_trials

import rlsuite

RUNS = [
    {"env": "Taxi-v3", "algo": "ppo"},
    *({"env": "CartPole-v1", "algo": algo} for algo in ("ppo", "dqn", "reinforce")),
    {"env": "Pendulum-v1", "algo": "ppo"},
]


def main() -> None:
    rlsuite.start_ray()
    print_header("Environment", "Algorithm", "Mean return after 30 s, by seed")
    for settings in (run for run in RUNS if set(sys.argv[1:]) <= set(run.values())):
        scores = [trial["score"] for trial in train_trials("custom_env", seeds=3, time=30, **settings)]
        print_row([settings["env"], settings["algo"], join_formatted(scores, ".2f")])


if __name__ == "__main__":
    main()

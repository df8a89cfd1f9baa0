"""The measurements in docs/how-to/mappo.md and docs/problems/games.md.

Usage: scripts/run scripts/benchmark_mappo.py PART...
"""

import argparse
import copy
from functools import partial
from pathlib import Path

import numpy as np
from benchmark_utils import PROJECT_ROOT, join_formatted, print_header, print_row, train_run

import rlsuite
from rlsuite.core.types import Metrics
from rlsuite.envs import make_env
from rlsuite.policy import TrainedPolicy

RULES = PROJECT_ROOT / "scripts/baseline_rules.py"


def measure_team(options: Metrics, experiment: str, rules: list[str], **settings: object) -> None:
    print_header("Task", "Return, by seed", "Random", "Rule", "Policy minus the rule", "Steps")
    with train_run(experiment, baseline=[f"{RULES}:{rule}" for rule in rules], **settings | options) as summary:
        trials = summary["trials"]
    references = trials[0]["references"]
    for rule in rules:
        leads = [trial["comparisons"][rule] for trial in trials]
        print_row(
            [
                settings["env"],
                join_formatted((trial["score"] for trial in trials), ".2f"),
                f"{references['random']:.2f}",
                f"{rule}: {references[rule]:.2f}",
                ", ".join(
                    f"{lead['difference']:.2f} ± {lead['interval'][1] - lead['difference']:.2f}" for lead in leads
                ),
                join_formatted((trial["env_steps"] for trial in trials), ","),
            ]
        )


def count_lines(env: object, policy: TrainedPolicy, seat: str) -> np.ndarray:
    """Return how many lines of play from the position of `env` end in the policy's loss, a draw and its win."""
    if any(env.terminations.values()):
        return np.eye(3, dtype=int)[env.rewards[seat] + 1]
    observation = env.observe(mover := env.agent_selection)
    actions = [policy.act({seat: observation})[seat]] if mover == seat else np.flatnonzero(observation["action_mask"])
    counts = np.zeros(3, int)
    for action in actions:
        (next_env := copy.deepcopy(env)).step(action)
        counts += count_lines(next_env, policy, seat)
    return counts


def measure_game(options: Metrics, env_name: str, seconds: float) -> None:
    with train_run("custom_env", **{"env": env_name, "time": seconds} | options) as summary:
        trials = summary["trials"]
        print_header("Against", "Seat", "Wins, %", "Losses, %")
        for matches in zip(*(trial["matches"] for trial in trials), strict=True):
            rates = [join_formatted((100 * match[key] for match in matches), ".1f") for key in ("win", "loss")]
            print_row([matches[0]["against"], matches[0]["seat"], *rates])
        print("Steps:", join_formatted((trial["env_steps"] for trial in trials), ","), trials[0]["references"])
        if "tictactoe" in env_name:
            print_header("Seed", "Seat", "Lines that it loses", "draws", "wins")
            (env := make_env(env_name).unwrapped).reset()
            for trial in trials:
                policy = rlsuite.load_policy(Path(summary["folder"], trial["folder"]))
                for seat in env.possible_agents:
                    print_row([trial["seed"], seat, *count_lines(env, policy, seat)])


_measure_builtin = partial(measure_team, experiment="maddpg", time=100)
_measure_installed = partial(measure_team, experiment="custom_env")
PARTS = {
    "spread": partial(_measure_builtin, env="simple_spread", rules=["steer_to_assigned_landmark"]),
    "speaker": partial(_measure_installed, env="simple_speaker_listener", rules=["name_and_approach_goal"]),
    "reference": partial(_measure_installed, env="mpe2.simple_reference_v3", rules=["exchange_goals"]),
    "pursuit": partial(
        _measure_installed,
        env="pettingzoo.sisl.pursuit_v6",
        rules=["move_at_random", "chase_nearest_evader"],
        episodes=10,
        time=180,
    ),
    "tictactoe": partial(measure_game, env_name="pettingzoo.classic.tictactoe_v3", seconds=120),
    "connect-four": partial(measure_game, env_name="pettingzoo.classic.connect_four_v3", seconds=600),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--time", type=float, help="seconds of training, instead of the part's own")
    parser.add_argument("--algo", choices=["mappo", "ippo"], default="mappo")
    parser.add_argument("--parallel", type=int, help="how many seeds run at once (default: one per core)")
    options = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    parallel_count = options.pop("parallel", None)
    if options["seeds"] > 1:
        rlsuite.start_ray(num_cpus=parallel_count)
    for part in options.pop("parts"):
        PARTS[part](options)


if __name__ == "__main__":
    main()

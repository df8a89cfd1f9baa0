"""The measurements in docs/problems/inventory.md: scripts/run scripts/benchmark_inventory.py [PART ...] [--seeds N]"""

import argparse
import itertools
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from benchmark_utils import join_formatted, print_header, print_row, train_run

import rlsuite
from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.types import Metrics, PolicyFunction
from rlsuite.data.policies import make_rule_policy
from rlsuite.envs.inventory.history import generate_weekly_demands
from rlsuite.problems.base import Problem
from rlsuite.problems.comparison import compare_scores

PENALTIES, LEAD_TIMES = (4, 9, 19, 39), (2, 3, 4)
PORT_EPISODE_COUNT = 1000
PORT_RULES: dict[str, tuple[str, PolicyFunction]] = {
    "InvManagement-v1": ("order 20", make_rule_policy(lambda states: np.full((len(states), 3), 20, np.int16))),
    "Newsvendor-v0": ("order 0.75 of the mean", make_rule_policy(lambda states: 0.75 * states[:, 4:5])),
}


def train_inventory(options: Metrics, **settings: object) -> list[Metrics]:
    with train_run("inventory", **settings | options) as summary:
        return summary["trials"]


def format_leads(leads: list[Metrics], format_spec: str) -> str:
    half_widths = [lead["interval"][1] - lead["difference"] for lead in leads]
    pairs = zip(leads, half_widths, strict=True)
    return ", ".join(f"{lead['difference']:{format_spec}} ± {width:{format_spec}}" for lead, width in pairs)


def measure_lost_sales(options: Metrics, penalties: tuple[int, ...] = PENALTIES) -> None:
    print_header("Penalty", "Lead time", "Optimum", "Policy's gap, by seed", "Capped base-stock", "Base-stock")
    for penalty, lead_time in itertools.product(penalties, LEAD_TIMES):
        trials = train_inventory(options, penalty=penalty, lead_time=lead_time)
        optimum, details = (trials[0]["references"][key] for key in ("optimum", "details"))
        # A policy without an exact cost has its simulated one.
        gaps = [(trial["exact_score"] or trial["score"]) / optimum - 1 for trial in trials]
        rule_gaps = [
            f"{details[name]['exact_score'] / optimum - 1:.2%}" for name in ("capped_base_stock", "base_stock")
        ]
        print_row([penalty, lead_time, f"{-optimum:.3f}", join_formatted(gaps, ".3%"), *rule_gaps])


def print_profit_rows(options: Metrics, limit_key: str, settings_by_name: dict[str, Metrics]) -> None:
    print_header("Environment", "Profit, by seed", "Lead over the best rule", "Rules", limit_key.replace("_", " "))
    for name, settings in settings_by_name.items():
        trials = train_inventory(options, **settings)
        references = trials[0]["references"]
        best_rule = max(references["details"], key=references.get)
        scores = join_formatted([trial["score"] for trial in trials], ".1f")
        leads = format_leads([trial["leads"][best_rule] for trial in trials], ".1f")
        rules = ", ".join(f"{rule.replace('_', ' ')} {references[rule]:.1f}" for rule in references["details"])
        print_row([name, scores, leads, rules, f"{references[limit_key]:.1f}"])


def measure_multi_echelon(options: Metrics) -> None:
    settings = {"problem": "multi_echelon", "time": 120}
    variants = {"InvManagement-v0": settings | {"env.backlog": True}, "InvManagement-v1": settings}
    print_profit_rows(options, "perfect_information", variants)


def measure_newsvendor(options: Metrics) -> None:
    print_profit_rows(options, "optimum", {"Newsvendor-v0": {"problem": "newsvendor"}})


def measure_history(options: Metrics) -> None:
    print_header("Growth", "Cost, by seed", "Lead over capped base-stock", "Capped base-stock", "Forecast base-stock")
    for growth in (0, 1):
        with tempfile.TemporaryDirectory() as directory:
            demands = generate_weekly_demands(728, seed=1 + growth, growth=growth)
            path = Path(directory, "sales.csv")
            path.write_text(
                "\n".join(["period,quantity", *(f"{index},{demand}" for index, demand in enumerate(demands))])
            )
            trials = train_inventory(options, demand=path)
        costs = join_formatted([-trial["score"] for trial in trials], ".2f")
        leads = format_leads([trial["leads"]["capped_base_stock"] for trial in trials], ".2f")
        rule_costs = [f"{-trials[0]['references'][name]:.2f}" for name in ("capped_base_stock", "forecast_base_stock")]
        print_row([f"{growth:.0%}", costs, leads, *rule_costs])


def measure_port(options: Metrics) -> None:
    print_header("or-gymnasium, through custom_env", "Return, by seed", "Lead over the rule", "Rule")
    for name, (rule_name, rule) in PORT_RULES.items():
        problem = Problem(f"or_gymnasium:{name}", {}, PORT_EPISODE_COUNT)
        with train_run("custom_env", env=problem.env, **options) as summary:
            policies = [rlsuite.load_policy(Path(summary["folder"], trial["folder"])) for trial in summary["trials"]]
        expected = problem.evaluate(rule, TEST_SEED, final=True)
        results = [problem.evaluate(policy.select_actions, TEST_SEED, final=True) for policy in policies]
        leads = [compare_scores(result["episode_scores"], expected["episode_scores"]) for result in results]
        scores = join_formatted([result["score"] for result in results], ".1f")
        print_row([name, scores, format_leads(leads, ".1f"), f"{rule_name}: {expected['score']:.1f}"])


PARTS: dict[str, Callable[[Metrics], None]] = {
    "lost_sales": measure_lost_sales,
    "multi_echelon": measure_multi_echelon,
    "newsvendor": measure_newsvendor,
    "history": measure_history,
    "port": measure_port,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parser.add_argument("--seeds", type=int, default=3, help="they run in parallel, one per core")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--time", type=float, help="seconds of training (default: 60, and 120 for multi_echelon)")
    parser.add_argument("--penalties", type=int, nargs="+", default=PENALTIES, help="the rows of lost_sales")
    arguments = parser.parse_args()
    options = {"seeds": arguments.seeds, "seed": arguments.seed} | ({"time": arguments.time} if arguments.time else {})
    parts = PARTS | {"lost_sales": partial(measure_lost_sales, penalties=arguments.penalties)}
    if arguments.seeds > 1:
        rlsuite.start_ray()
    for part in arguments.parts or parts:
        parts[part](options)


if __name__ == "__main__":
    main()

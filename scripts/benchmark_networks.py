"""The measurements in docs/how-to/networks.md: scripts/run scripts/benchmark_networks.py attention|module"""

import argparse
import tempfile

from benchmark_utils import PROJECT_ROOT, join_formatted, print_header, print_row, train_trials
from comparison.processes import RunConfig, fill_cache, run_train_command
from comparison.speed import extract_steady_state

DELIVERY = PROJECT_ROOT / "examples/delivery_env.py"
MODULE_VARIANTS = {
    "`mlp`": {},
    "a user's module": {"model": f"{PROJECT_ROOT}/scripts/peers/own_mlp.py:OwnMLP"},
}


def compare_attention() -> None:
    print_header("Model", "Mean return after 20 s, by seed", "Best fee per distance")
    settings = {"env": f"{DELIVERY}:Delivery", "baseline": f"{DELIVERY}:select_best_rate", "episodes": 1000}
    for model in ("attention", "mlp"):
        trials = train_trials("custom_env", **settings, model=model, seeds=3, time=20)
        scores = join_formatted((trial["score"] for trial in trials), ".2f")
        print_row([model, scores, trials[0]["references"]["select_best_rate"]])


def compare_module() -> None:
    config = RunConfig(seed_count=3, seconds=3, device="cpu", core=0, uses_ray=True, uses_peers=False)
    settings, rates = {"env": "CartPole-v1", "episodes": 1}, {name: [] for name in MODULE_VARIANTS}
    with tempfile.TemporaryDirectory() as cache:
        for overrides in MODULE_VARIANTS.values():
            fill_cache("custom_env", settings | overrides, config, cache)
        for seed in range(config.seed_count):
            for name, overrides in MODULE_VARIANTS.items():
                result = run_train_command("custom_env", settings | overrides | {"time": 5}, seed, config, cache)
                steady_state = extract_steady_state(result["rows"])
                rates[name].append(steady_state["env_steps"] / steady_state["train_seconds"])
    print_header("Network", "Steps/s, by seed")
    for name, values in rates.items():
        print_row([name, join_formatted(values, ",.0f")])


def main() -> None:
    parts = {"attention": compare_attention, "module": compare_module}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()


if __name__ == "__main__":
    main()

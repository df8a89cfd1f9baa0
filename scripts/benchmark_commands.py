"""Times each command on a small input and at ten times the usual size: scripts/run scripts/benchmark_commands.py"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmark_utils import RLSUITE_COMMAND, measure_command, print_header, print_row


class Case(NamedTuple):
    command: str
    """`{size}` is `small` or `large`."""
    large_input: str = ""
    """Without one, the command runs once."""
    large_flags: str = ""
    small_flags: str = ""


def make_train_case(arguments: str, large_input: str = "", large_flags: str = "") -> Case:
    """One step leaves what no budget covers: start-up, the references and the final evaluation."""
    return Case(f"train {arguments} --steps 1 --out {arguments.split()[0]}-{{size}}", large_input, large_flags)


# CP-SAT is turned off, since it would add its time limit.
CASES = [
    Case("list"),
    make_train_case("knapsack_mask", "2,000 items", "--variant binary --set env.N=2000"),
    make_train_case("knapsack_general"),
    make_train_case("job_shop --solver-time 0", "100 jobs on 30 machines", "--set env.jobs=100 env.machines=30"),
    make_train_case("vm_packing_mask", "500 machines", "--set env.n_pms=500"),
    make_train_case("bin_packing", "1,000 items", "--set env.step_limit=1000"),
    make_train_case("inventory", "a mean demand of 50", "--set env.mean_demand=50"),
    make_train_case("snake_dqn", "a board of 100 by 76", "--set env.width=100 env.height=76"),
    make_train_case("maddpg", "30 agents", "--set env.N=30"),
    make_train_case("corridor_reinforce", "10 seeds, in Tune", "--seeds 10"),
    Case("resume corridor_reinforce-{size} --steps 1", "10 seeds, in Tune"),
    Case("evaluate vm_packing_mask-{size}", "500 machines"),
    Case("export knapsack_mask-{size} --onnx policy.onnx", "2,000 items"),
    Case("solve knapsack_general-small --items {size}.csv", "1,000 items", "--capacity 25000", "--capacity 250"),
    Case("solve job_shop --no-optimum --jobs {size}.txt", "100 jobs on 30 machines"),
    Case("solve inventory-{size} --stock 5 --pipeline 5,0,7"),
    Case("watch snake_dqn-{size} --gif episode.gif", "a board of 100 by 76"),
]


def write_inputs(stem: Path, item_count: int, job_count: int, machine_count: int) -> None:
    rng = np.random.default_rng(0)
    items = rng.integers(1, 100, (item_count, 2))
    np.savetxt(stem.with_suffix(".csv"), items, "%d", delimiter=",", header="weight,value", comments="")
    routes = rng.permuted(np.tile(np.arange(machine_count), (job_count, 1)), axis=1)
    operations = np.stack([routes, rng.integers(1, 100, routes.shape)], axis=-1).reshape(job_count, -1)
    np.savetxt(stem.with_suffix(".txt"), operations, "%d", header=f"{job_count} {machine_count}", comments="")


def measure_seconds(command: str, size: str, flags: str, directory: str) -> str:
    seconds, _ = measure_command([*RLSUITE_COMMAND, *f"{command.format(size=size)} {flags}".split()], cwd=directory)
    return f"{seconds:.1f}"


def main() -> None:
    print_header("Command", "Small input, s", "Large input", "s")
    with tempfile.TemporaryDirectory() as directory:
        write_inputs(Path(directory, "small"), item_count=10, job_count=6, machine_count=6)
        write_inputs(Path(directory, "large"), item_count=1000, job_count=100, machine_count=30)
        for command, large_input, large_flags, small_flags in CASES:
            small_seconds = measure_seconds(command, "small", small_flags, directory)
            large_seconds = large_input and measure_seconds(command, "large", large_flags, directory)
            label = " ".join(word.partition("-")[0] for word in command.split()[:2])
            print_row([f"`{label}`", small_seconds, large_input, large_seconds])


if __name__ == "__main__":
    main()

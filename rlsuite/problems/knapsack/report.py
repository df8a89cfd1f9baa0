"""Prints a packing beside the optimum and ratio greedy."""

from collections.abc import Mapping
from decimal import Decimal

from rlsuite.core.terminal import print_table
from rlsuite.envs.knapsack.instance import Instance, compute_total
from rlsuite.problems.instances import format_gap


def print_packing(instance: Instance, counts: list[int], details: Mapping[str, str], illegal_action_count: int) -> None:
    """`counts` has the copies of each item, and `details` the references as exact decimal strings."""
    names = instance.names or [str(item) for item in range(len(counts))]
    rows = [
        [name, count, f"{compute_total([weight], [count]):f}", f"{compute_total([value], [count]):f}"]
        for name, count, weight, value in zip(names, counts, instance.weights, instance.values, strict=True)
        if count
    ]
    weight, value = instance.compute_weight(counts), instance.compute_value(counts)
    print_table(["item", "count", "weight", "value"], rows, ["total", sum(counts), f"{weight:f}", f"{value:f}"])
    lines = {"Capacity": f"{instance.capacity:f} ({instance.variant})", "Packed value": f"{value:f}"}
    if "optimum" in details:
        solver_value, bound = Decimal(details["optimum"]), Decimal(details["bound"])
        if bound in (solver_value, value):
            lines |= {"Optimum": details["bound"], "Gap": format_gap(value, bound)}
        else:
            lines["Optimum"] = f"not proven in time; the solver found {solver_value:f}, and the bound is {bound:f}"
            lines["Gap"] = f"between {format_gap(value, max(solver_value, value))} and {format_gap(value, bound)}"
    lines |= {"Ratio greedy": details["ratio_greedy"], "Illegal actions": str(illegal_action_count)}
    print()
    for label, text in lines.items():
        print(f"{label + ':':17}{text}")

"""How policies are scored: the episodes, baselines and report of each problem."""

SOLVERS = {
    "items": "rlsuite.problems.knapsack.solving:ItemsSolver",
    "stock": "rlsuite.problems.inventory.solving:OrderSolver",
    "jobs": "rlsuite.problems.job_shop.solving:JobsSolver",
    "nodes": "rlsuite.problems.routing.solving:NodesSolver",
}
"""The `Solver` that each flag of `rlsuite solve` selects."""
ENV_PROBLEMS = {
    "Knapsack-v3": "rlsuite.problems.knapsack.online:OnlineKnapsackProblem",
    **{f"BinPacking-v{version}": "rlsuite.problems.bin_packing.problem:BinPackingProblem" for version in range(6)},
}
"""The `Problem` of an environment that has classical rules, in any experiment that names no other."""

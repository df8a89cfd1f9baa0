"""The knapsack problem: items files, the feasibility check, the exact solver and reports."""

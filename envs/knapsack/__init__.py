"""The knapsack environments, their settings and their instances."""

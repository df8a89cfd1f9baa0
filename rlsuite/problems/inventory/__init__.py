"""Inventory problems: tuned classical rules, exact optima, bounds, and a planner's demand files."""

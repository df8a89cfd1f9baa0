"""Online bin packing: its heuristics, its offline bound, its report and its plot."""

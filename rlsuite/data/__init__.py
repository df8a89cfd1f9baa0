"""From environments to training batches: the collector, rollouts, replay and returns."""

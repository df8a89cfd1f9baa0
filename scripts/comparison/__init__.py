"""The comparison with peer libraries that `scripts/benchmark` runs."""

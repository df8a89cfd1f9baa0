"""Third-party environments behind the `BatchedEnv` interface."""

"""An experiment of your own, with its settings in a YAML file.

rlsuite train examples/delivery_experiment.py --config examples/delivery.yaml
"""

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.experiment import Experiment, Task


class DeliveryExperiment(Experiment):
    """Choose which customers a courier serves, and in which order."""

    algorithms = ("ppo", "reinforce")

    customers: int = Field(12, ge=1, description="customers in each episode")

    def define(self) -> Task:
        # The path is relative to this file.
        return Task(
            env="delivery_env.py:Delivery",
            env_config={"customer_count": self.customers, **self.env_config},
            learner={"lr": 0.002, "gamma": 1},
        )


if __name__ == "__main__":
    run_file(DeliveryExperiment)

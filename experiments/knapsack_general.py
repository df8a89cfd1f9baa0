"""Can one policy, trained on random knapsacks, pack any other?"""

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.types import FlatConfig
from rlsuite.envs.knapsack.random_instances import RandomKnapsackSettings
from rlsuite.experiment import Experiment, Task
from rlsuite.problems.knapsack.problem import KnapsackProblem

# Packings differ only in their last few actions, and small instances reach those sooner.
TRAINING_INSTANCES = {"sizes": [10, 60], "classes": ["uncorrelated"] * 4 + ["weak", "strong"]}
LEARNER: FlatConfig = {
    "baseline": "shared",
    "num_envs": 128,
    "group_size": 16,
    "gamma": 1,
    "lr": 0.005,
    "lr_halving_steps": 1_000_000,
    # Beam search can only explore actions to which the policy still assigns some probability.
    "entropy_coeff": 0.02,
}
VALIDATION_INSTANCE_COUNT = 1000


class KnapsackGeneral(Experiment):
    """Train one policy on a new random 0/1 knapsack per episode, for `rlsuite solve`.

    Choose the instances with --set env.sizes=10,60 env.classes=uncorrelated,weak,strong env.capacity_share=0.1,0.5.
    The score is the mean value packed on unseen 100-item instances: uncorrelated, unless you set the classes.
    """

    algorithms = ("reinforce",)
    models = ("legal_item_scorer", "item_scorer")
    default_time = 600
    space = {"lr": (1e-3, 0.02), "entropy_coeff": (0.003, 0.1), "group_size": [8, 16, 32]}

    instances: int = Field(200, ge=1, le=10_000, description="unseen instances in the final score")
    solver_time: float = Field(1, ge=0, description="seconds that the exact solver may take on each of them")

    def define(self) -> Task:
        training = RandomKnapsackSettings.from_mapping(TRAINING_INSTANCES | self.env_config, "environment setting")
        classes = training.classes if "classes" in self.env_config else ["uncorrelated"]
        return Task(
            env="FreshKnapsack-v0",
            env_config={"sizes": 100, "capacity_share": 0.5, "classes": classes},
            training_only=training.model_dump(),
            model="legal_item_scorer",
            learner=LEARNER,
            evaluate_every=1_500_000,
        )

    def create_problem(self) -> KnapsackProblem:
        task = self.task
        return KnapsackProblem(task.env, task.env_config, self.instances, VALIDATION_INSTANCE_COUNT, self.solver_time)


if __name__ == "__main__":
    run_file(KnapsackGeneral)

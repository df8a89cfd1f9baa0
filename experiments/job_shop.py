"""Can one policy, trained on small random job shops, schedule large ones better than the dispatching rules?"""

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.types import FlatConfig
from rlsuite.envs.job_shop.instance import JobShopSettings
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task
from rlsuite.problems.job_shop.problem import JobShopProblem

# In a small shop each decision shows more clearly in the makespan, and the policy carries over to large ones.
TRAINING_SIZES = {"jobs": [10, 18], "machines": [7, 11], "candidates": 8}
# A tenth of the training shops are irregular, as users' files are.
IRREGULARITIES = {
    **dict.fromkeys(["skip_probability", "revisit_probability", "alternative_probability", "release_spread"], 0.25),
    "plain_share": 0.9,
}
PPO: FlatConfig = {
    "num_envs": 512,
    "train_batch_size": 32768,
    "minibatch_size": 1024,
    "num_epochs": 1,
    "gamma": 1,
    "lr": 0.002,
    "lr_halving_steps": 1_500_000,
    "entropy_coeff": 0.02,
}
_VALIDATION_OPERATIONS, _MAX_BATCH_OPERATIONS = 120_000, 1_000_000


class JobShop(Experiment):
    """Train one dispatching policy on a new random job shop per episode, for `rlsuite solve`.

    The score is minus the mean makespan on unseen shops with 20 jobs and 15 machines. Settings such as
    --set env.jobs=30 env.machines=10,20 env.duration_noise=0.3 apply to training and to that score.
    """

    algorithms = ("ppo",)
    models = ("candidate_scorer", "attention")
    default_time = 300
    space = {"lr": (1e-3, 0.01), "entropy_coeff": (0.002, 0.05), "lambda_": [0.9, 0.95, 0.98]}

    instances: int = Field(100, ge=1, le=10_000, description="unseen instances in the final score")
    solver_instances: int = Field(10, ge=0, description="how many of them CP-SAT gets")
    solver_time: float = Field(1, ge=0, description="its seconds for each")

    def define(self) -> Task:
        evaluation = JobShopSettings.from_mapping(self.env_config, "environment setting")
        irregularities = {} if IRREGULARITIES.keys() & self.env_config.keys() else IRREGULARITIES
        training = JobShopSettings.from_mapping(TRAINING_SIZES | irregularities | self.env_config)
        operation_count = training.jobs[1] * training.machines[1]
        # This bounds the memory of large training shops.
        num_envs = min(PPO["num_envs"], max(_MAX_BATCH_OPERATIONS // operation_count, 1))
        return Task(
            env="JobShop-v0",
            env_config=evaluation.model_dump(),
            training_only=training.model_dump(),
            model="candidate_scorer",
            learner=PPO | {"num_envs": num_envs},
            evaluate_every=1_500_000,
        )

    def create_problem(self) -> JobShopProblem:
        env, env_config = self.task.env, self.task.env_config
        settings = JobShopSettings.from_mapping(env_config)
        operation_count = settings.jobs[1] * settings.machines[1]
        if self.instances > (max_count := _MAX_BATCH_OPERATIONS // operation_count):
            raise InputError(f"shops of {operation_count:,} operations allow --instances {max_count} at most")
        validation_count = min(_VALIDATION_OPERATIONS // operation_count, 1000)
        return JobShopProblem(
            env, env_config, self.instances, validation_count, self.solver_time, self.solver_instances
        )


if __name__ == "__main__":
    run_file(JobShop)

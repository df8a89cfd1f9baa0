"""Does REINFORCE learn to read a flag and walk to the rewarded end of a corridor?"""

from rlsuite.cli import run_file
from rlsuite.envs.corridor import CorridorSettings
from rlsuite.experiment import Experiment, Task
from rlsuite.problems.corridor import CorridorProblem


class CorridorReinforce(Experiment):
    """Walk to the flagged end of a corridor with REINFORCE, from every start.

    Try --set env.length=15, or --set baseline=none.
    """

    algorithms = ("reinforce", "ppo", "dqn")
    default_time = 20
    space = {"lr": (1e-4, 0.05), "entropy_coeff": (1e-3, 0.1)}

    def define(self) -> Task:
        env_config = CorridorSettings.from_mapping(self.env_config, "environment setting").model_dump()
        return Task("Corridor-v0", env_config, model="mlp", learner={"lr": 0.005}, evaluate_every=2000)

    def create_problem(self) -> CorridorProblem:
        return CorridorProblem(self.task.env, self.task.env_config)


if __name__ == "__main__":
    run_file(CorridorReinforce)

"""Can one policy, trained on small random instances, route any number of stops better than the classical heuristics?"""

from typing import Literal

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.types import FlatConfig
from rlsuite.envs.routing.instance import TourSettings, VehicleSettings
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task
from rlsuite.learners.settings import REINFORCESettings
from rlsuite.problems.routing.problem import ENVS, RoutingProblem

# In a small instance each decision shows more clearly in the length, and the policy carries over to large ones.
TRAINING_INSTANCES = {"nodes": 50, "clustered_share": 0.3, "varied_share": 0.3}
REINFORCE: FlatConfig = {
    "baseline": "shared",
    "group_size": 16,
    "gamma": 1,
    "keep_rate": 4,
    "entropy_coeff": 0.02,
    "grad_clip": 1,
}
PRESETS: dict[str, dict[str, FlatConfig]] = {
    # On a CPU, an attention layer gains no more than the updates that it costs.
    "small": {
        "env": {},
        "training": {},
        "model": {"width": 48, "layers": 0},
        "learner": {"num_envs": 128, "lr": 0.012, "lr_halving_steps": 750_000},
    },
    "large": {
        "env": {"neighbors": 10},
        "training": {"nodes": 100},
        "model": {"width": 96, "layers": 3, "heads": 4},
        "learner": {"num_envs": 2048, "lr": 0.001, "lr_halving_steps": 100_000_000},
    },
}
_VALIDATION_NODES, _MAX_BATCH_NODES = 50_000, 2_000_000
_STEPS_PER_VALIDATION = 8000
"""In each environment."""


class Routing(Experiment):
    """Train one routing policy on a new random instance per episode, for `rlsuite solve`.

    The score is minus the mean length on unseen uniform instances with 100 nodes, with one rollout each. Settings
    such as --set env.nodes=200 env.clustered_share=1 apply to training and to that score.
    """

    algorithms = ("reinforce",)
    models = ("attention",)
    default_time = 300
    training_settings = ("preset",)
    space = {"lr": (2e-3, 0.03), "entropy_coeff": (0.005, 0.06), "group_size": [8, 16, 32]}

    problem: Literal["tsp", "cvrp"] = Field("tsp", description="one tour, or routes from a depot with a capacity")
    preset: Literal["small", "large"] | None = Field(
        None, description="the size of the network and of its batches (default: large with --gpus)"
    )
    instances: int = Field(100, ge=1, le=10_000, description="unseen instances in the final score")
    solver_instances: int = Field(10, ge=0, description="how many of them PyVRP gets")
    solver_time: float = Field(1, ge=0, description="its seconds for each")

    def define(self) -> Task:
        preset = PRESETS[self.preset or ("large" if self.gpus else "small")]
        settings_class = TourSettings if self.problem == "tsp" else VehicleSettings
        evaluation = settings_class.from_mapping(preset["env"] | self.env_config, "environment setting")
        # A capacity suits one number of customers, and the varied instances draw their own.
        training_instances = {} if "capacity" in self.env_config else TRAINING_INSTANCES | preset["training"]
        training = settings_class.from_mapping(preset["env"] | training_instances | self.env_config)
        return Task(
            env=ENVS[self.problem],
            env_config=evaluation.model_dump(),
            training_only=training.model_dump(),
            model="attention",
            model_options=preset["model"],
            learner=REINFORCE | preset["learner"] | self._size_batch(preset["learner"]["num_envs"], training.nodes),
            evaluate_every=_STEPS_PER_VALIDATION * preset["learner"]["num_envs"],
        )

    def _size_batch(self, num_envs: int, node_count: int) -> FlatConfig:
        """An update holds the observations of every step, so large instances get fewer environments."""
        overrides = {"group_size": self.learner.get("group_size", REINFORCE["group_size"])}
        group_size = REINFORCESettings.from_mapping(overrides).group_size
        group_count = min(num_envs, max(num_envs * 200 // node_count, 1)) // group_size
        num_envs = max(group_count, 1) * group_size
        settings = {"num_envs": num_envs, "episodes_per_update": self.learner.get("num_envs", num_envs)}
        return settings | ({"keep_rate": None} if self.memory else {})

    def create_problem(self) -> RoutingProblem:
        env, env_config = self.task.env, self.task.env_config
        node_count = int(env_config["nodes"])
        if self.instances > (max_count := _MAX_BATCH_NODES // node_count):
            raise InputError(f"instances of {node_count:,} nodes allow --instances {max_count} at most")
        validation_count = min(max(_VALIDATION_NODES // node_count, 1), 1000)
        return RoutingProblem(
            env, env_config, self.instances, validation_count, self.solver_time, self.solver_instances
        )


if __name__ == "__main__":
    run_file(Routing)

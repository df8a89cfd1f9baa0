"""Can a learned ordering policy beat tuned base-stock rules, and how near is it to the optimum?"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from rlsuite.cli import run_file
from rlsuite.core.registry import load_object
from rlsuite.core.seeding import TEST_SEED
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import EnvConfig, Metrics
from rlsuite.envs import make_vector_env
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment, Task
from rlsuite.problems.inventory import recipes
from rlsuite.problems.inventory.demand_file import DemandFileSettings, read_demand
from rlsuite.problems.inventory.problem import InventoryProblem


class Variant(NamedTuple):
    problem_class: str
    """A string, because some of these import SciPy, which would slow down every command."""
    make_recipe: Callable[[Any], recipes.Recipe]
    episode_count: int


_SUPPLY_CHAIN = Variant("multi_echelon:MultiEchelonProblem", recipes.make_multi_echelon_recipe, 1000)
VARIANTS = {
    "LostSales-v0": Variant("lost_sales:LostSalesProblem", recipes.make_lost_sales_recipe, 500),
    "InvManagement-v0": _SUPPLY_CHAIN,
    "InvManagement-v1": _SUPPLY_CHAIN,
    "Newsvendor-v0": Variant("newsvendor:NewsvendorProblem", recipes.make_newsvendor_recipe, 5000),
    "DemandHistory-v0": Variant("back_test:BackTestProblem", recipes.make_history_recipe, 1000),
}
_ENV_FLAGS = ("lead_time", "penalty", "holding_cost")


class Inventory(DemandFileSettings, Experiment):
    """Learn how much to order with PPO, and compare with tuned base-stock, capped base-stock and constant orders.

    For a product of your own, try --demand sales.csv --lead-time 3 --penalty 9 --holding-cost 1.
    """

    models = ("ordinal", "mlp")
    space = {"lr": (5e-4, 0.01), "lambda_": [0.5, 0.8, 0.9, 1], "num_epochs": [1, 2, 4]}

    problem: Literal["lost_sales", "multi_echelon", "newsvendor"] = Field("lost_sales", description="what to solve")
    lead_time: int | None = Field(None, description="periods from an order to its arrival (default: 4 for lost sales)")
    penalty: float | None = Field(None, description="the cost of a unit of lost demand (default: 9)")
    holding_cost: float | None = Field(
        None, description="the cost of a unit that is left over after a period (default: 1)"
    )
    episodes: int | None = Field(None, ge=2, le=10_000, description="demand sequences in each simulated evaluation")

    def define(self) -> Task:
        env_name, env_config = self._resolve_env()
        with make_vector_env(env_name, 1, env_config) as env:
            recipe = VARIANTS[env_name].make_recipe(env)
        model = self.model or (recipe.model if self.framework == "torch" else "mlp")
        return Task(
            env=env_name,
            env_config=env_config,
            model=model,
            model_options=recipe.model_options | (recipe.head_options if model == recipe.model else {}),
            learner=recipe.learner,
            evaluate_every=1_000_000,
            training_only=recipe.training_only,
            notices=list(recipe.notices),
        )

    def _resolve_env(self) -> tuple[str, EnvConfig]:
        env_config = dict(self.env_config)
        for name in _ENV_FLAGS:
            if (value := getattr(self, name)) is None:
                continue
            flag = f"--{name.replace('_', '-')}"
            if self.problem != "lost_sales" and (self.problem, name) != ("newsvendor", "lead_time"):
                raise InputError(f"{flag} does not apply to --problem {self.problem}: use its env.KEY settings")
            if name in env_config:
                raise InputError(f"{flag} and env.{name} set the same value: drop one, or use --set {name}=VALUE")
            env_config[name] = value
        if self.demand:
            return "DemandHistory-v0", env_config | self._read_history(self.demand, env_config)
        if flags := self.list_file_flags():
            raise InputError(f"{flags[0]} needs --demand")
        if self.problem == "multi_echelon":
            with make_vector_env("InvManagement-v1", 1, env_config) as env:
                return "InvManagement-v0" if env.settings.backlog else "InvManagement-v1", env_config
        return "LostSales-v0" if self.problem == "lost_sales" else "Newsvendor-v0", env_config

    def _read_history(self, path: Path, env_config: EnvConfig) -> EnvConfig:
        if self.problem != "lost_sales":
            raise InputError(f"--demand needs --problem lost_sales, not {self.problem}")
        calendar, demands = read_demand(path, self)
        history = {"history": demands, "part": "resampled", "period_length": calendar.describe_step()}
        history["next_period"] = calendar.get_label(len(demands))
        if conflicts := history.keys() & env_config.keys():
            raise InputError(f"--demand decides env.{min(conflicts)}: remove that setting")
        return history

    def create_problem(self) -> InventoryProblem:
        variant = VARIANTS[self.task.env]
        problem_class = load_object(f"rlsuite.problems.inventory.{variant.problem_class}")
        return problem_class(self.task.env, self.task.env_config, self.episodes or variant.episode_count)

    def on_run_end(self, summary: Metrics) -> None:
        from rlsuite.policy import load_policy
        from rlsuite.problems.inventory.episode_plot import render_episode
        from rlsuite.storage.files import write_output

        # In a grid, the best trial may have other settings than this experiment.
        policy = load_policy(summary["folder"], trust_code=True)
        experiment = self.with_task(Task(policy.env, policy.env_config))
        path = Path(summary["folder"], "episode.png")
        write_output(path, render_episode(experiment.create_problem(), policy.select_actions, TEST_SEED))
        print(strip_control_characters(f"One episode's stock and orders: {path}"))


if __name__ == "__main__":
    run_file(Inventory)

"""`rlsuite solve --stock`: the order for a stated stock and pipeline."""

import json
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from rlsuite.core.types import Metrics
from rlsuite.envs.inventory.forecast import Forecaster
from rlsuite.envs.inventory.history import (
    MAX_DEMAND,
    HistorySettings,
    build_observations,
    compute_features,
    convert_orders,
)
from rlsuite.envs.inventory.lost_sales import LostSalesSettings
from rlsuite.errors import InputError
from rlsuite.problems.inventory.demand_file import DemandFileSettings, read_demand
from rlsuite.problems.solving import Solver, SolvingPolicy
from rlsuite.problems.tables.reader import prefix_errors
from rlsuite.settings import as_list

Quantity = Annotated[float, Field(ge=0, le=1000 * MAX_DEMAND)]


class OrderSettings(DemandFileSettings):
    stock: Quantity = Field(description="the stock on hand, including this period's delivery")
    pipeline: Annotated[list[Quantity], BeforeValidator(lambda value: as_list([] if value == "" else value))] | None = (
        Field(None, description="the deliveries of the next lead_time - 1 periods, the next one first, such as 5,0,7")
    )


class OrderSolver(Solver[OrderSettings]):
    settings_class = OrderSettings
    experiment_name = "inventory"
    policy_envs = ("LostSales-v0", "DemandHistory-v0")

    def __init__(self, settings: OrderSettings) -> None:
        super().__init__(settings)
        if not settings.demand and (flags := settings.list_file_flags()):
            raise InputError(f"{flags[0]} needs --demand")
        self._series = read_demand(settings.demand, settings) if settings.demand else None

    def accepts_policy(self, policy: SolvingPolicy) -> bool:
        if policy.env in ("InvManagement-v0", "InvManagement-v1", "Newsvendor-v0"):
            raise InputError(f"--stock needs a policy for lost sales or --demand, not {policy.env}: use load_policy")
        return super().accepts_policy(policy)

    def print_results(self, policies: Sequence[SolvingPolicy], as_json: bool) -> None:
        (policy,) = policies
        result = self._solve_lost_sales(policy) if policy.env == "LostSales-v0" else self._solve_history(policy)
        if as_json:
            return print(json.dumps(result))
        print(f"Order {result['order']:,} now. It arrives in {result['lead_time']} period(s).")
        if "forecast" in result:
            forecasts = " ".join(f"{value:.1f}" for value in result["forecast"])
            print(f"Forecast from {result['period']} to the arrival: {forecasts}")

    def _solve_lost_sales(self, policy: SolvingPolicy) -> Metrics:
        if self._series:
            raise InputError("this policy was not trained on a history: drop --demand, or train with it")
        settings = LostSalesSettings.from_mapping(policy.env_config)
        actions = _select_actions(policy, self._get_pipelines(settings.lead_time).astype(np.float32))
        return {"order": int(actions[0]), "lead_time": settings.lead_time}

    def _solve_history(self, policy: SolvingPolicy) -> Metrics:
        settings = HistorySettings.from_mapping(policy.env_config)
        pipelines, period = self._get_pipelines(settings.lead_time), settings.next_period or "the end of the history"
        if self._series:
            calendar, demands = self._series
            with prefix_errors(self.settings.demand):  # type: ignore[arg-type]
                if settings.period_length not in (None, calendar.describe_step()):
                    raise InputError(
                        f"a period is {calendar.describe_step()}, but the policy's is {settings.period_length}"
                    )
                overrides = {"history": demands, "training_periods": len(demands) - 1}
                settings = HistorySettings.from_mapping(policy.env_config | overrides)
            period = calendar.get_label(len(demands))
        # Nothing is held back for a back-test here, so the forecaster sees the whole history.
        history = np.array(settings.history)
        forecaster = Forecaster.fit_history(history, settings.season_length)
        features = compute_features(forecaster, history, settings.lead_time)[-1:]
        orders = convert_orders(_select_actions(policy, build_observations(pipelines, features)), features)
        forecasts = features[0, : settings.lead_time + 1] * features[0, -1]
        return {
            "order": int(orders[0]),
            "lead_time": settings.lead_time,
            "period": period,
            "forecast": forecasts.tolist(),
        }

    def _get_pipelines(self, lead_time: int) -> np.ndarray:
        """Return [1, lead_time]: the stock, then the orders in transit."""
        pipeline = self.settings.pipeline or []
        if len(pipeline) != lead_time - 1:
            raise InputError(
                f"--pipeline has {len(pipeline)} number(s), but lead_time={lead_time} needs {lead_time - 1}: "
                "this period's delivery is part of --stock, and a period without a delivery is 0"
            )
        return np.array([[self.settings.stock, *pipeline]])


def _select_actions(policy: SolvingPolicy, observations: np.ndarray) -> np.ndarray:
    actions, state = policy.select_actions(observations)
    if state is not None:
        raise InputError("this policy needs earlier periods too, because it has memory or frame_stack: use load_policy")
    return actions

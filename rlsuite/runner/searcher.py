"""The Tune searcher that serves a plan's trials, and asks Optuna or the user's searcher for a sweep's points."""

import contextlib
import math

import numpy as np
from ray.tune.search import Searcher

from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.runner.callbacks import NotPickled, ResultCallback
from rlsuite.runner.plan import RunPlan
from rlsuite.runner.search_space import to_domains
from rlsuite.runner.trainable import build_tune_config, validate_objective
from rlsuite.runner.trial_executor import METRIC
from rlsuite.storage.ranking import SearchPoint

_RANDOM_POINT_COUNT = 6


def prepare_search(plan: RunPlan, search_alg: Searcher | None, points: list[SearchPoint]) -> Searcher:
    """Return the searcher of a sweep that already has `points`. A sweep stores no searcher state."""
    if search_alg is None:
        import optuna
        from ray.tune.search.optuna import OptunaSearch

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # With its first seed, a resumed sweep would draw the same random points again.
        seed = int(np.random.SeedSequence([plan.experiment.seed, len(points)]).generate_state(1)[0])
        search_alg = OptunaSearch(sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_POINT_COUNT, seed=seed))
    if not isinstance(search_alg, Searcher):
        raise InputError(f"search_alg must be a ray.tune.search.Searcher, not {type(search_alg).__name__}")
    validate_objective("search_alg", search_alg.metric, search_alg.mode)
    try:
        # It is False for a searcher that has a space of its own.
        uses_plan_space = search_alg.set_search_properties(METRIC, "max", to_domains(plan.search_space))
    except ValueError as error:
        raise InputError(f"{type(search_alg).__name__} cannot search this space: {error}") from None
    if uses_plan_space and not plan.search_space:
        raise InputError("there is nothing to sweep: every setting of the search space has been given")
    for point in points:
        if _is_complete(point) and math.isfinite(point.validation_score):
            # Not every searcher takes earlier results, or ones from outside its space.
            with contextlib.suppress(NotImplementedError, ValueError):
                search_alg.add_evaluated_point(point.values, point.validation_score)
    return search_alg


def _is_complete(point: SearchPoint) -> bool:
    return all(trial.status in ("finished", "pruned", "failed") for trial in point.trials)


class PlanSearcher(NotPickled, Searcher):
    """One point of `search_alg` is one trial per seed, and its result is their mean validation score."""

    def __init__(
        self, plan: RunPlan, callback: ResultCallback, search_alg: Searcher | None, rounds_values: bool
    ) -> None:
        """`rounds_values` is False for the user's searcher, whose points must be trained exactly."""
        super().__init__()
        self._rounds_values = rounds_values
        self._plan, self._callback, self._search_alg = plan, callback, search_alg
        self._open_points: dict[str, SearchPoint] = {}

    def suggest(self, trial_id: str) -> FlatConfig | str | None:
        plan = self._plan
        if not plan.queue and plan.remaining_sample_count and not self._callback.is_stopping:
            assert self._search_alg
            self._report_complete_points()
            point = self._search_alg.suggest(trial_id)
            if not isinstance(point, dict):
                return point
            with self._callback.stop_on_error():
                if fixed_names := point.keys() & plan.overrides.keys():
                    raise InputError(f"{min(fixed_names)} is both given and in the space of search_alg: drop one")
                point = {name: self._round_value(name, value) for name, value in point.items()}
                self._open_points[trial_id] = SearchPoint(point, plan.add_point(point, plan.create_variant(point)))
        if self._callback.is_stopping or not plan.queue:
            return Searcher.FINISHED
        self._callback.records[trial_id], spec = plan.pop_trial()
        return build_tune_config(spec)

    def _round_value(self, name: str, value: object) -> object:
        """Three digits are enough on a log scale, and can be read and typed."""
        bounds = self._plan.search_space.get(name) if self._rounds_values else None
        if isinstance(bounds, tuple) and bounds[0] <= (rounded := float(f"{value:.3g}")) <= bounds[1]:
            return rounded
        return value.item() if isinstance(value, np.generic) else value

    def on_trial_complete(self, *_: object, **__: object) -> None:
        """Tune calls this before the callback has recorded the result, so points are reported later."""

    def _report_complete_points(self) -> None:
        for point_id, point in list(self._open_points.items()):
            if self._search_alg and _is_complete(point):
                del self._open_points[point_id]
                has_score = math.isfinite(score := point.validation_score)
                result = {METRIC: score, "score": score} if has_score else None
                self._search_alg.on_trial_complete(point_id, result, error=not has_score)

    def close(self) -> None:
        self._report_complete_points()

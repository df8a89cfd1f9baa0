"""A trial as Tune runs it in a worker. RLlib and torch are imported there, and not in the driver."""

import logging
import os

from ray import tune
from ray.exceptions import RayActorError
from ray.tune.experiment import Trial

from rlsuite.core.process import prepare_process, skip_interpreter_teardown
from rlsuite.core.types import FlatConfig, Metrics
from rlsuite.errors import InputError
from rlsuite.runner.plan import TrialSpec
from rlsuite.runner.trial_executor import METRIC, RunContext, TrialExecutor, build_error_result
from rlsuite.runner.trial_process import import_rllib
from rlsuite.storage.records import TrialConfig

_PLACEMENT_KEY = "trial"


def validate_objective(argument_name: str, metric: str | None, mode: str | None) -> None:
    """Raise `InputError` if a searcher's or scheduler's own `metric` or `mode` is not to maximise `METRIC`."""
    if metric not in (None, METRIC, "score") or mode not in (None, "max"):
        raise InputError(f"{argument_name} must have metric={METRIC!r} and mode='max', or neither")


def build_tune_config(spec: TrialSpec) -> FlatConfig:
    """Return the trial's config, with the rest of `spec` under one more key."""
    placement = spec._asdict()
    return placement.pop("config").to_tune_config() | {_PLACEMENT_KEY: placement}


def _parse_tune_config(config: FlatConfig) -> TrialSpec:
    settings = dict(config)
    placement = settings.pop(_PLACEMENT_KEY)
    return TrialSpec(TrialConfig.from_tune_config(settings), **placement)


def get_trial_name(trial: Trial) -> str:
    """Return the name that loggers show: that of the trial's directory."""
    return trial.config[_PLACEMENT_KEY]["name"].rpartition("/")[2]


def request_resources(config: FlatConfig) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory(
        [{"CPU": config["threads"], "GPU": config["gpus"]}, *[{"CPU": 1}] * config["workers"]]
    )


class TrialTrainable(tune.Trainable):
    def setup(self, config: FlatConfig, context: RunContext, environment: dict[str, str]) -> None:
        logging.getLogger("ray").setLevel(logging.ERROR)
        skip_interpreter_teardown()
        os.environ.update(environment)
        self._context = context
        self._executor: TrialExecutor | None = None

    def reset_config(self, new_config: FlatConfig) -> bool:
        """Train the next trial in this process, which saves importing everything again."""
        self.cleanup()
        return True

    def step(self) -> Metrics:
        try:
            if self._executor is None:
                import_rllib()
                prepare_process(self.config["threads"])
                self._executor = TrialExecutor(self._context, _parse_tune_config(self.config))
            return self._executor.run_step()
        except RayActorError:
            # A sampler's node is gone, and Tune will restart the trial.
            raise
        except Exception as error:
            return build_error_result(error)

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """A scheduler is pausing the trial. The next `step` begins from the trial's own latest checkpoint."""
        self.cleanup()

    def load_checkpoint(self, checkpoint: object) -> None:
        """`step` finds the checkpoint itself."""

    def cleanup(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.close()

"""The Ray of a run under Tune. This module does not import Tune, which `start_ray` does while Ray starts."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import ray

from rlsuite.core.registry import list_source_files
from rlsuite.ray_runtime.cluster import validate_resources
from rlsuite.ray_runtime.logs import suppress_ray_logs
from rlsuite.ray_runtime.startup import get_cluster_address, start_ray
from rlsuite.runner.plan import RunPlan
from rlsuite.runner.trial_process import get_trial_environment

_TUNE_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # A failed trial's last result has no other metric.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}


@contextmanager
def connect_to_ray(plan: RunPlan) -> Iterator[bool]:
    """Yield whether it is a cluster. A Ray that starts here also ends here, since its workers suit this run only."""
    address = get_cluster_address(plan.options.address)
    # With enough pending trials, a process that has finished one is always reused for the next.
    pending_limit = {"TUNE_MAX_PENDING_TRIALS_PG": "2" if plan.options.sweep else "16"}
    with mock.patch.dict(os.environ, _TUNE_ENVIRONMENT | pending_limit), suppress_ray_logs():
        files = {path for spec in plan.list_code() for path in list_source_files(spec)} if address else ()
        has_started = start_ray(address, worker_env=get_trial_environment(plan.variants), files=files)
        # `ray.init` has set the level. Tune would log each failure three times, and `run_trials` raises it once.
        logging.getLogger("ray").setLevel(logging.CRITICAL)
        try:
            is_cluster = bool(address) or len(ray.nodes()) > 1
            for variant in () if is_cluster else plan.variants:
                validate_resources(dict(variant))
            yield is_cluster
        finally:
            if has_started:
                ray.shutdown()

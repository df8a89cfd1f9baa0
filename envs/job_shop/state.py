"""The records that hold an episode's state. An `estimate` uses only what is known at the time of the decision."""

from typing import Any

import numpy as np

type Records = Any
"""One record or an array of them. In compiled code, their fields are attributes."""

NONE = -1
"""The index of no job, operation or machine."""


def make_dtype(floats: str, integers: str = "") -> np.dtype:
    fields = [(name, np.float64) for name in floats.split()] + [(name, np.int32) for name in integers.split()]
    return np.dtype(fields, align=True)


SHOP = make_dtype(
    "time mean_duration bound",
    "job_count machine_count operation_count dispatched_count machine candidate_count",
)
"""`machine` is the one that needs a job at `time`."""
JOB = make_dtype("release ready ready_estimate", "operation first_operation end_operation machine")
"""`operation` is the next one to dispatch. It waits for `machine`, which is `NONE` once all are dispatched."""
MACHINE = make_dtype("ready ready_estimate load", "last_operation shortest_tail_operation")
"""`load` is the nominal work that is not yet dispatched. `shortest_tail_operation` heads a list of that work."""
OPERATION = make_dtype(
    "duration tail queued_tail congested_tail noise_factor start end planned_end",
    "machine first_option end_option rank next_by_tail",
)
"""`machine` and the nominal `duration` are provisional until it is dispatched, as number `rank` of the episode.
`tail` is the work that follows it in its job. The two other tails add estimates of the time in queues."""
OPTION = make_dtype("duration", "machine")

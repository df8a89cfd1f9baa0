"""What a policy sees of a job shop. Times count from now in mean durations, so that the unit does not matter.

Stored policies depend on every feature and constant here. The functions that call each other stay in one file,
because Numba's cache misses a change in another.
"""

import numpy as np

from rlsuite.core.jit import compile_function
from rlsuite.envs.job_shop.state import NONE, Records, make_dtype

_JOB_FEATURES, _DESCRIBED_OPERATIONS, _OPERATION_FEATURES = 32, 3, 8
CANDIDATE_FEATURES, SHOP_FEATURES = _JOB_FEATURES + _DESCRIBED_OPERATIONS * _OPERATION_FEATURES, 16

_MACHINE_OUTLOOK = make_dtype("free first_arrival queued near far far_tail min_tail bound criticality starvation")
"""`queued`, `near` and `far` are upcoming work, discounted by its arrival, and `far_tail` weights its tails.
`criticality` is 1 at the highest `bound`. `starvation` is that, discounted by the work at hand."""
_SHOP_OUTLOOK = make_dtype(
    "horizon machine_bound job_bound job_bound_sum job_bound_squares queued_max queued_sum congested_max "
    "congested_sum operation_count unseen_arrival",
    "job_count bottleneck",
)
"""A job's bound is the time that it still needs. `queued` and `congested` are the same with those longer tails."""

# These bound the time of a step: the operations that are read of each job, of each candidate, and of each machine.
_JOB_LOOKAHEAD, _CANDIDATE_LOOKAHEAD, _MACHINE_LOOKAHEAD = 4, 32, 6
_NEAR, _FAR = 2.5, 7.0
# Each further operation of a job also has a queue to pass.
_QUEUE_DELAY = 0.5
# Fast arithmetic assumes finite values.
_NEVER = 1e200
_compile = compile_function(fastmath=True, error_model="numpy")


@_compile
def _squash(value: float, scale: float) -> float:
    """Map any `value` into [-1, 1], and `scale` to a half."""
    return value / (abs(value) + scale)


@_compile
def _discount(distance: float, scale: float) -> float:
    return scale * scale / (scale * scale + distance * distance)


@_compile
def _summarize_jobs(shop: Records, jobs: Records, operations: Records, outlook: Records, machines: Records) -> None:
    """Add each unfinished job to the shop's `outlook`, and its next operations to the outlooks of the `machines`."""
    scale = 1 / shop.mean_duration
    outlook.job_bound = outlook.job_bound_sum = outlook.job_bound_squares = outlook.operation_count = 0
    outlook.queued_max = outlook.queued_sum = outlook.congested_max = outlook.congested_sum = 0
    outlook.job_count, outlook.unseen_arrival = 0, _NEVER
    for index in range(shop.job_count):
        job = jobs[index]
        if job.machine == NONE:
            continue
        arrival, operation = max(job.ready_estimate - shop.time, 0) * scale, operations[job.operation]
        end = arrival + operation.duration * scale
        bound, queued = end + operation.tail * scale, end + operation.queued_tail * scale
        congested = end + operation.congested_tail * scale
        outlook.job_bound, outlook.queued_max = max(outlook.job_bound, bound), max(outlook.queued_max, queued)
        outlook.congested_max = max(outlook.congested_max, congested)
        outlook.job_bound_sum += bound
        outlook.job_bound_squares += bound * bound
        outlook.queued_sum += queued
        outlook.congested_sum += congested
        outlook.job_count += 1
        outlook.operation_count += job.end_operation - job.operation
        machines[job.machine].queued += operation.duration * scale * _discount(arrival, _FAR)
        for step in range(min(_JOB_LOOKAHEAD, job.end_operation - job.operation)):
            operation = operations[job.operation + step]
            machine, duration = machines[operation.machine], operation.duration * scale
            machine.first_arrival, distance = min(machine.first_arrival, arrival), arrival + _QUEUE_DELAY * step
            far = duration * _discount(distance, _FAR)
            machine.near += duration * _discount(distance, _NEAR) ** 2
            machine.far += far
            machine.far_tail += far * operation.tail * scale
            arrival = max(arrival, machine.free) + duration
        if job.operation + _JOB_LOOKAHEAD < job.end_operation:
            outlook.unseen_arrival = min(outlook.unseen_arrival, arrival)


@_compile
def _bound_machines(shop: Records, records: Records, operations: Records, outlook: Records, machines: Records) -> None:
    """Complete the outlooks. A machine needs its first arrival, its load, and the tail of its last operation."""
    scale = 1 / shop.mean_duration
    outlook.machine_bound, outlook.bottleneck = 1e-9, 0
    for index in range(shop.machine_count):
        machine, entry = machines[index], records[index].shortest_tail_operation
        arrival = min(machine.first_arrival, outlook.unseen_arrival)
        machine.first_arrival = machine.bound = machine.free
        if entry != NONE and arrival < _NEVER:
            later_work = 0.0
            for _ in range(_MACHINE_LOOKAHEAD):
                operation = operations[entry]
                if operation.rank == NONE:
                    # Only the operations with shorter tails can usefully follow this one.
                    machine.min_tail = max(machine.min_tail, (operation.tail - later_work) * scale)
                    later_work += operation.duration
                entry = operation.next_by_tail
                if entry == NONE:
                    break
            machine.first_arrival = max(machine.free, arrival)
            machine.bound = machine.first_arrival + records[index].load * scale + machine.min_tail
        if machine.bound > outlook.machine_bound:
            outlook.machine_bound, outlook.bottleneck = machine.bound, index
    outlook.horizon = max(outlook.machine_bound, outlook.job_bound)
    for index in range(shop.machine_count):
        machine = machines[index]
        machine.criticality = _discount(outlook.machine_bound - machine.bound, 1 + 0.08 * outlook.machine_bound)
        machine.starvation = machine.criticality * _discount(machine.free + machine.near, _NEAR)


@_compile
def _describe_shop(shop: Records, outlook: Records, machines: Records, row: np.ndarray) -> None:
    bound_sum = criticality_sum = starvation_sum = queued_sum = busy_count = 0.0
    for index in range(shop.machine_count):
        machine = machines[index]
        bound_sum += machine.bound
        criticality_sum += machine.criticality
        starvation_sum += machine.starvation
        queued_sum += machine.queued * machine.criticality
        busy_count += machine.free > 0
    current_machine, horizon, mean_job_bound = (
        machines[shop.machine],
        outlook.horizon,
        outlook.job_bound_sum / outlook.job_count,
    )
    row[0] = _squash(horizon, 15)
    row[1] = _squash(horizon - current_machine.bound, 3)
    row[2] = _squash(outlook.job_bound - outlook.machine_bound, 4)
    row[3] = _squash(horizon - bound_sum / shop.machine_count, 6)
    row[4] = _squash(horizon - mean_job_bound, 8)
    row[5] = _squash(criticality_sum, 4)
    row[6] = _squash(starvation_sum, 1.5)
    row[7] = _squash(queued_sum / criticality_sum, 2)
    row[8] = _squash(shop.candidate_count - 2.0, 3)
    row[9] = _squash(current_machine.near, 3)
    row[10] = _squash(current_machine.far, 4)
    row[11] = _squash(outlook.job_count / shop.machine_count, 1.5)
    row[12] = busy_count / shop.machine_count
    row[13] = _squash(np.sqrt(max(outlook.job_bound_squares / outlook.job_count - mean_job_bound**2, 0)), 3)
    row[14] = _squash(mean_job_bound, 8)
    row[15] = _squash(float(shop.machine_count), 12)


@_compile
def _describe_candidates(
    shop: Records,
    jobs: Records,
    operations: Records,
    candidates: np.ndarray,
    outlook: Records,
    machines: Records,
    rows: np.ndarray,
) -> None:
    """Fill the first 21 columns: each candidate's next operation, and its urgency beside the other jobs'."""
    scale, current_machine, horizon = 1 / shop.mean_duration, machines[shop.machine], outlook.horizon
    earliest_end, max_work, second_work = _NEVER, 0.0, 0.0
    for position in range(shop.candidate_count):
        job = jobs[candidates[position]]
        operation = operations[job.operation]
        earliest_end = min(earliest_end, (max(job.ready_estimate - shop.time, 0) + operation.duration) * scale)
        work = operation.duration + operation.tail
        max_work, second_work = max(max_work, work), max(second_work, min(max_work, work))
    for position in range(shop.candidate_count):
        job = jobs[candidates[position]]
        operation, operation_count = operations[job.operation], job.end_operation - job.operation
        delay, duration = max(job.ready_estimate - shop.time, 0) * scale, operation.duration * scale
        tail, end = operation.tail * scale, delay + duration
        queued, congested = end + operation.queued_tail * scale, end + operation.congested_tail * scale
        other_work = (second_work if operation.duration + operation.tail == max_work else max_work) * scale
        values = (
            _squash(delay, 0.5),
            _squash(duration - 1, 1),
            min(tail / horizon, 1.0),
            _squash(operation_count - 1.0, 4),
            1.0 if delay else 0.0,
            _squash(delay, 0.5) * current_machine.criticality,
            _squash(end - earliest_end, 1),
            _squash(tail - current_machine.min_tail, 3),
            _squash(operation_count - outlook.operation_count / outlook.job_count, 4),
            _squash(horizon - end - other_work, 3),
            _squash(duration + tail - other_work, 2),
            _squash(horizon - end - tail, 4),
            _squash(outlook.job_bound - end - tail, 3),
            _squash(end + tail - outlook.job_bound_sum / outlook.job_count, 3),
            _squash(horizon - queued, 3),
            _squash(outlook.queued_max - queued, 3),
            _squash(queued - outlook.queued_sum / outlook.job_count, 3),
            _squash(horizon - congested, 3),
            _squash(outlook.congested_max - congested, 3),
            _squash(congested - outlook.congested_sum / outlook.job_count, 3),
            _squash(congested - end - tail, 3),
        )
        for column in range(len(values)):
            rows[position, column] = values[column]


@_compile
def _describe_route(
    shop: Records, job: Records, operations: Records, outlook: Records, machines: Records, row: np.ndarray
) -> None:
    """Fill the other columns: the work that a candidate brings to critical machines, and its next three machines."""
    scale, horizon = 1 / shop.mean_duration, outlook.horizon
    delay = max(job.ready_estimate - shop.time, 0) * scale
    arrival = loaded_arrival = delay + operations[job.operation].duration * scale
    near = far = starvation = criticality = worst_last = 0.0
    best_last = horizon
    for step in range(min(job.end_operation - job.operation - 1, _CANDIDATE_LOOKAHEAD)):
        operation = operations[job.operation + 1 + step]
        machine, duration, tail = machines[operation.machine], operation.duration * scale, operation.tail * scale
        if step < _DESCRIBED_OPERATIONS:
            offset = _JOB_FEATURES + step * _OPERATION_FEATURES
            row[offset] = machine.criticality
            row[offset + 1] = _squash(duration - 1, 1)
            row[offset + 2] = _squash(max(horizon - machine.bound, 0), 4) - 0.5
            row[offset + 3] = _squash(machine.first_arrival - arrival, 1)
            row[offset + 4] = _squash(machine.first_arrival + machine.queued - arrival, 1.5)
            row[offset + 5] = _squash(machine.free + machine.near - 2, 2)
            row[offset + 6] = _squash(machine.free + machine.far - 4, 3)
            row[offset + 7] = _squash(tail - machine.far_tail / (machine.far + 1e-9), 2)
        distance = arrival - delay + _QUEUE_DELAY * step
        near += machine.criticality * duration * _discount(distance, _NEAR)
        far += machine.criticality * duration * _discount(distance, _FAR)
        starvation += machine.starvation * duration * _discount(distance, 1.5 * _NEAR)
        criticality += machine.criticality
        # These two say how much it would cost if this job were the last on one of its machines.
        worst_last = max(worst_last, machine.bound - machine.min_tail + tail)
        best_last = min(best_last, tail + outlook.machine_bound - machine.bound)
        if operation.machine == outlook.bottleneck and not row[21]:
            row[21], row[22] = _discount(distance, 4), _squash(tail - machine.min_tail, 3)
            row[23] = _squash(duration, 1)
        arrival = max(arrival, machine.free) + duration
        loaded_arrival += duration + 1.5 * (machine.bound / horizon) ** 4
    row[24], row[25], row[26] = _squash(near, 0.5), _squash(far, 1.5), _squash(starvation, 0.4)
    row[27], row[28], row[29] = _squash(criticality, 3), _squash(worst_last - horizon, 5), _squash(best_last, 3)
    row[30] = _squash(horizon - loaded_arrival, 4)
    row[31] = _squash(machines[operations[job.end_operation - 1].machine].bound - horizon, 3)


@_compile
def describe_shops(
    env_indices: np.ndarray,
    shops: Records,
    all_jobs: Records,
    all_machines: Records,
    all_operations: Records,
    all_candidates: np.ndarray,
    candidate_features: np.ndarray,
    shop_features: np.ndarray,
) -> None:
    """Fill the rows `env_indices` of the two arrays of features, and update each shop's `bound` on the makespan."""
    outlooks, machines = np.empty(1, _SHOP_OUTLOOK), np.empty(all_machines.shape[1], _MACHINE_OUTLOOK)
    for env in env_indices:
        shop, jobs, records, operations = shops[env], all_jobs[env], all_machines[env], all_operations[env]
        rows, candidates, outlook = candidate_features[env], all_candidates[env], outlooks[0]
        rows.fill(0)
        if not shop.candidate_count:
            shop_features[env].fill(0)
            shop.bound = 0
            for index in range(shop.machine_count):
                shop.bound = max(shop.bound, records[index].ready)
            continue
        for index in range(shop.machine_count):
            machine = machines[index]
            machine.free = max(records[index].ready_estimate - shop.time, 0) / shop.mean_duration
            machine.first_arrival = _NEVER
            machine.queued = machine.near = machine.far = machine.far_tail = machine.min_tail = 0
        _summarize_jobs(shop, jobs, operations, outlook, machines)
        _bound_machines(shop, records, operations, outlook, machines)
        shop.bound = shop.time + outlook.horizon * shop.mean_duration
        _describe_shop(shop, outlook, machines, shop_features[env])
        _describe_candidates(shop, jobs, operations, candidates, outlook, machines, rows)
        for position in range(shop.candidate_count):
            _describe_route(shop, jobs[candidates[position]], operations, outlook, machines, rows[position])

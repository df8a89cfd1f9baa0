"""The job shop's dynamics, compiled by Numba. The arguments are one environment's records, unless they say otherwise.

The functions that call each other stay in this file, because Numba's cache misses a change in another one.
"""

import numpy as np

from rlsuite.core.jit import compile_function
from rlsuite.envs.job_shop.instance import Shop
from rlsuite.envs.job_shop.state import NONE, Records

RULES = ("SPT", "MWKR", "MOPNR", "FIFO")
"""Shortest processing time, most work remaining, most operations remaining, and first in the machine's queue."""
# Actual durations are multiples of this, so that floating-point sums of them are exact.
_NOISY_RESOLUTION = 2.0**-6


@compile_function(inline="always")
def apply_noise(duration: float, noise_factor: float) -> float:
    if noise_factor == 1:
        return duration
    return np.ceil(duration * noise_factor / _NOISY_RESOLUTION) * _NOISY_RESOLUTION


@compile_function()
def load_shop(
    instance: Shop, shop: Records, jobs: Records, machines: Records, operations: Records, options: Records
) -> None:
    """Begin an episode of `instance`, in records that are zero."""
    shop.job_count, shop.machine_count = len(instance.releases), instance.machine_count
    shop.operation_count = count = len(instance.option_offsets) - 1
    for index in range(len(instance.option_machines)):
        options[index].machine, options[index].duration = (
            instance.option_machines[index],
            instance.option_durations[index],
        )
    for index in range(instance.machine_count):
        machines[index].last_operation = machines[index].shortest_tail_operation = NONE
    # The operations without a choice go first, so that the others can even out the loads.
    for is_flexible in (False, True):
        for index in range(count):
            operation = operations[index]
            operation.first_option, operation.end_option = (
                instance.option_offsets[index],
                instance.option_offsets[index + 1],
            )
            if (operation.end_option - operation.first_option > 1) == is_flexible:
                least_load = np.inf
                for option_index in range(operation.first_option, operation.end_option):
                    option = options[option_index]
                    load = machines[option.machine].load + option.duration
                    if load < least_load:
                        least_load, operation.machine, operation.duration = load, option.machine, option.duration
                machines[operation.machine].load = least_load
                operation.rank, operation.noise_factor = NONE, 1
                shop.mean_duration += operation.duration / count
    if not shop.mean_duration:
        shop.mean_duration = 1

    tails = np.zeros(count)
    for index in range(shop.job_count):
        job = jobs[index]
        job.first_operation, job.end_operation = instance.job_offsets[index], instance.job_offsets[index + 1]
        job.operation = job.first_operation
        job.release = job.ready = job.ready_estimate = instance.releases[index]
        for later in range(job.end_operation - 1, job.first_operation, -1):
            tails[later - 1] = operations[later - 1].tail = tails[later] + operations[later].duration
        _route_job(job, machines, operations, options)
    queued_tails = _add_queue_delays(instance, operations, tails)
    congested_tails = _add_queue_delays(instance, operations, _add_queue_delays(instance, operations, queued_tails))
    for index in np.argsort(tails)[::-1]:
        operations[index].queued_tail, operations[index].congested_tail = queued_tails[index], congested_tails[index]
        machine = machines[operations[index].machine]
        operations[index].next_by_tail, machine.shortest_tail_operation = machine.shortest_tail_operation, index


@compile_function()
def _add_queue_delays(instance: Shop, operations: Records, tails: np.ndarray) -> np.ndarray:
    """Return longer `tails` [operation], because one machine's operations cannot all end as late as theirs allow.

    Each gets half of its delay on its machine alone, which then passes on to the earlier operations of its job.
    """
    new_tails, machine_tails = tails.copy(), np.zeros(instance.machine_count)
    for index in np.argsort(tails):
        operation = operations[index]
        tail = max(machine_tails[operation.machine], tails[index])
        new_tails[index], machine_tails[operation.machine] = (tails[index] + tail) / 2, tail + operation.duration
    for job in range(len(instance.releases)):
        for later in range(instance.job_offsets[job + 1] - 1, instance.job_offsets[job], -1):
            new_tails[later - 1] = max(new_tails[later - 1], new_tails[later] + operations[later].duration)
    return new_tails


@compile_function()
def _route_job(job: Records, machines: Records, operations: Records, options: Records) -> None:
    """Queue the job's next operation at the machine on which it would end first."""
    if job.operation == job.end_operation:
        job.machine = NONE
        return
    operation = operations[job.operation]
    if operation.end_option - operation.first_option > 1:
        machines[operation.machine].load -= operation.duration
        earliest_end = np.inf
        for index in range(operation.first_option, operation.end_option):
            option = options[index]
            end = max(job.ready_estimate, machines[option.machine].ready_estimate) + option.duration
            if end < earliest_end:
                earliest_end, operation.machine, operation.duration = end, option.machine, option.duration
        machines[operation.machine].load += operation.duration
    job.machine = operation.machine


@compile_function()
def _select_machine(shop: Records, jobs: Records, machines: Records, operations: Records, noise: float) -> None:
    """Advance to the earliest time at which a machine is free and has a job."""
    time = np.inf
    for index in range(shop.job_count):
        job = jobs[index]
        if job.machine != NONE:
            start = max(job.ready, machines[job.machine].ready)
            if start < time:
                time, shop.machine = start, job.machine
    if not noise:
        shop.time = time
        return
    # A job that changes its queue cannot start in the past, because later events have been seen.
    shop.time = time = max(time, shop.time)
    for index in range(shop.job_count):
        job = jobs[index]
        if job.operation > job.first_operation:
            job.ready_estimate = _estimate_end(operations[job.operation - 1], time, noise)
    for index in range(shop.machine_count):
        machine = machines[index]
        if machine.last_operation != NONE:
            machine.ready_estimate = _estimate_end(operations[machine.last_operation], time, noise)


@compile_function()
def _estimate_end(operation: Records, time: float, noise: float) -> float:
    if operation.end <= time:
        return operation.end
    if operation.start > time:
        return max(operation.planned_end, time + operation.duration)
    # An overdue operation still needs about this long.
    return max(operation.start + operation.duration, time + noise * operation.duration / 2)


@compile_function()
def _dispatch_job(
    job: Records, shop: Records, jobs: Records, machines: Records, operations: Records, options: Records, noise: float
) -> None:
    operation, machine = operations[job.operation], machines[shop.machine]
    operation.start = max(job.ready, shop.time)
    operation.end = operation.start + apply_noise(operation.duration, operation.noise_factor)
    operation.planned_end = max(job.ready_estimate, shop.time) + operation.duration
    operation.rank, machine.last_operation = shop.dispatched_count, job.operation
    job.ready = machine.ready = operation.end
    job.ready_estimate = machine.ready_estimate = operation.planned_end
    machine.load -= operation.duration
    shop.dispatched_count += 1
    job.operation += 1
    _route_job(job, machines, operations, options)
    while machine.shortest_tail_operation != NONE:
        shortest = operations[machine.shortest_tail_operation]
        if shortest.rank == NONE:
            break
        machine.shortest_tail_operation = shortest.next_by_tail
    # With one option for every operation, no job changes its queue.
    if operations[shop.operation_count - 1].end_option > shop.operation_count:
        for index in range(shop.job_count):
            if jobs[index].machine == shop.machine:
                _route_job(jobs[index], machines, operations, options)


@compile_function()
def _list_candidates(
    shop: Records, jobs: Records, operations: Records, candidates: np.ndarray, queue: np.ndarray
) -> None:
    """These are the jobs that could start before any of them could end, so that every schedule is active."""
    earliest_end, queue_length = np.inf, 0
    for index in range(shop.job_count):
        job = jobs[index]
        if job.machine == shop.machine:
            earliest_end = min(earliest_end, max(job.ready_estimate, shop.time) + operations[job.operation].duration)
            queue[queue_length] = index
            queue_length += 1
    count = 0
    for position in range(queue_length):
        job = jobs[queue[position]]
        if job.ready_estimate < earliest_end or job.ready <= shop.time:
            queue[count] = queue[position]
            count += 1
    shop.candidate_count = min(count, len(candidates))
    if count <= len(candidates):
        for position in range(count):
            candidates[position] = queue[position]
        return
    remaining_work = np.empty(count)
    for position in range(count):
        operation = operations[jobs[queue[position]].operation]
        remaining_work[position] = operation.duration + operation.tail
    order = np.argsort(-remaining_work)
    for position in range(len(candidates)):
        candidates[position] = queue[order[position]]


@compile_function()
def advance_shops(
    env_indices: np.ndarray,
    actions: np.ndarray,
    shops: Records,
    all_jobs: Records,
    all_machines: Records,
    all_operations: Records,
    all_options: Records,
    all_candidates: np.ndarray,
    noise: float,
) -> None:
    """Dispatch candidate `actions[i]`, unless it is `NONE`, in environment `env_indices[i]`, up to the next choice."""
    queue = np.empty(all_jobs.shape[1], np.int32)
    for position, env in enumerate(env_indices):
        shop, jobs, machines, operations = shops[env], all_jobs[env], all_machines[env], all_operations[env]
        options, candidates, action = all_options[env], all_candidates[env], actions[position]
        while True:
            if action != NONE and shop.candidate_count:
                _dispatch_job(jobs[candidates[action]], shop, jobs, machines, operations, options, noise)
            if shop.dispatched_count == shop.operation_count:
                shop.candidate_count = 0
                break
            _select_machine(shop, jobs, machines, operations, noise)
            _list_candidates(shop, jobs, operations, candidates, queue)
            # An episode needs one step, even if the shop leaves no choice.
            is_only_step = actions[position] == NONE and shop.dispatched_count == shop.operation_count - 1
            if shop.candidate_count > 1 or is_only_step:
                break
            action = 0


@compile_function()
def finish_by_rule(
    rule: int, shop: Records, jobs: Records, machines: Records, operations: Records, options: Records, noise: float
) -> None:
    """Dispatch all remaining operations by `RULES[rule]`, and never let a machine wait while it has a job."""
    while shop.dispatched_count < shop.operation_count:
        _select_machine(shop, jobs, machines, operations, noise)
        best_index, best_key = NONE, np.inf
        for index in range(shop.job_count):
            job = jobs[index]
            if job.machine == shop.machine and job.ready <= shop.time:
                operation = operations[job.operation]
                work, operation_count = operation.duration + operation.tail, float(job.end_operation - job.operation)
                key = (operation.duration, -work, -operation_count, job.ready)[rule]
                if key < best_key:
                    best_index, best_key = index, key
        _dispatch_job(jobs[best_index], shop, jobs, machines, operations, options, noise)
    shop.candidate_count = 0

"""The job shop: schedule the operations of all jobs on the machines so that the last one ends early.

Each step is a decision of the machine that can start soonest. Its candidates are the jobs in its queue, and those
that will arrive before any of them could end. A machine with one candidate takes it without a step. An operation that
has several machines queues at the one on which it would end first.

Observation: `action_mask` and `state`, which has a row of features in `candidates` for each action, and `shop`.
    With `duration_noise`, they reveal an operation's actual duration only once it has ended.
Action: the row of the job that the machine runs next. The machine waits for a job that has not arrived.
Mask: 1 for the rows that hold a candidate.
Reward: minus the increase of a lower bound on the makespan, in mean durations. The last bound is the makespan.
Episode end: terminated when every operation is dispatched. There is no time limit.
Illegal action: takes the first candidate, and sets `info["illegal_action"]`.
Info: `makespan` is that bound.
"""

from itertools import pairwise

import numpy as np
from gymnasium import spaces

from rlsuite.core.spaces import Space
from rlsuite.core.types import ArrayTree
from rlsuite.envs.batched import BatchedEnv, Outcome
from rlsuite.envs.job_shop import dispatch, state
from rlsuite.envs.job_shop.features import CANDIDATE_FEATURES, SHOP_FEATURES, describe_shops
from rlsuite.envs.job_shop.instance import JobShopSettings, Shop


class JobShop(BatchedEnv):
    settings_class = JobShopSettings
    settings: JobShopSettings
    episode_metrics = ("makespan",)
    row_state = (
        *("shops", "jobs", "machines", "operations", "options"),
        *("_candidates", "_candidate_features", "_shop_features"),
    )

    def build(self) -> tuple[Space, Space]:
        job_count, machine_count, operation_count, option_count = self._get_capacities()
        self.shops = np.zeros(self.num_envs, state.SHOP)
        self.jobs = np.zeros((self.num_envs, job_count), state.JOB)
        self.machines = np.zeros((self.num_envs, machine_count), state.MACHINE)
        self.operations = np.zeros((self.num_envs, operation_count), state.OPERATION)
        self.options = np.zeros((self.num_envs, option_count), state.OPTION)
        row_count = min(self.settings.candidates, max(job_count, 2))
        self._candidates = np.zeros((self.num_envs, row_count), np.int32)
        self._candidate_features = np.zeros((self.num_envs, row_count, CANDIDATE_FEATURES), np.float32)
        self._shop_features = np.zeros((self.num_envs, SHOP_FEATURES), np.float32)
        state_space = spaces.Dict(
            candidates=spaces.Box(-1, 1, (row_count, CANDIDATE_FEATURES), np.float32),
            shop=spaces.Box(-1, 1, (SHOP_FEATURES,), np.float32),
        )
        mask_space = spaces.Box(0, 1, (row_count,), np.int8)
        return spaces.Dict(action_mask=mask_space, state=state_space), spaces.Discrete(row_count)

    def _get_capacities(self) -> tuple[int, int, int, int]:
        """Return the most jobs, machines, operations and options of any episode."""
        job_count, machine_count = self.settings.jobs[1], self.settings.machines[1]
        operation_count = job_count * machine_count
        return (
            job_count,
            machine_count,
            operation_count,
            operation_count * (2 if self.settings.alternative_probability else 1),
        )

    def _sample_shop(self) -> Shop:
        return self.settings.sample_shop(self.np_random)

    def _get_records(self, env_index: int) -> tuple[np.ndarray, ...]:
        return tuple(
            array[env_index] for array in (self.shops, self.jobs, self.machines, self.operations, self.options)
        )

    def restart(self, env_indices: np.ndarray) -> None:
        for records in (self.shops, self.machines, self.operations):
            records.view(np.uint8).reshape(self.num_envs, -1)[env_indices] = 0
        for env_index in env_indices.tolist():
            dispatch.load_shop(self._sample_shop(), *self._get_records(env_index))
        # Drawing it last gives the same nominal shops at any noise.
        if variance := np.log1p(self.settings.duration_noise**2):
            shape = len(env_indices), self.operations.shape[1]
            self.operations["noise_factor"][env_indices] = self.np_random.lognormal(-variance / 2, variance**0.5, shape)
        self._advance_shops(env_indices, np.full(len(env_indices), state.NONE))

    def advance(self, actions: np.ndarray) -> Outcome:
        counts, previous_bounds = self.shops["candidate_count"], self.shops["bound"].copy()
        is_legal = actions < counts
        info = {"illegal_action": ~is_legal & (counts > 0)}
        self._advance_shops(np.arange(self.num_envs), np.where(is_legal, actions, 0).astype(np.int64))
        terminated, info["makespan"] = counts == 0, self.shops["bound"].copy()
        rewards = (previous_bounds - info["makespan"]) / self.shops["mean_duration"]
        return Outcome(rewards, terminated, np.zeros_like(terminated), info)

    def _advance_shops(self, env_indices: np.ndarray, actions: np.ndarray) -> None:
        records = self.shops, self.jobs, self.machines, self.operations
        noise = float(self.settings.duration_noise)
        dispatch.advance_shops(env_indices, actions, *records, self.options, self._candidates, noise)
        describe_shops(env_indices, *records, self._candidates, self._candidate_features, self._shop_features)

    def observe(self) -> ArrayTree:
        mask = np.arange(self._candidates.shape[1]) < self.shops["candidate_count"][:, None]
        features = {"candidates": self._candidate_features.copy(), "shop": self._shop_features.copy()}
        return {"action_mask": mask.view(np.int8), "state": features}

    def finish_by_rule(self, rule: str) -> None:
        """Complete every episode by one of `dispatch.RULES`, which see a machine's whole queue."""
        noise = float(self.settings.duration_noise)
        for env_index in range(self.num_envs):
            dispatch.finish_by_rule(dispatch.RULES.index(rule), *self._get_records(env_index), noise)
        self._advance_shops(np.arange(self.num_envs), np.full(self.num_envs, state.NONE))

    def get_shop(self, env_index: int, with_noise: bool = False) -> Shop:
        """Return the instance of an episode, with its nominal durations or with the actual ones."""
        shop, jobs, operations = self._get_used_records(env_index)
        option_offsets = np.append(0, operations["end_option"])
        options = self.options[env_index, : option_offsets[-1]]
        durations = options["duration"].copy()
        if with_noise:
            factors = np.repeat(operations["noise_factor"], np.diff(option_offsets))
            durations = np.array(list(map(dispatch.apply_noise, durations, factors)))
        offsets = np.append(0, jobs["end_operation"]), option_offsets
        return Shop(int(shop["machine_count"]), jobs["release"].copy(), *offsets, options["machine"].copy(), durations)

    def get_schedule(self, env_index: int) -> tuple[list[list[float]], list[list[int]]]:
        """Return the start times and the machines of a finished episode, as [job][operation]."""
        _, jobs, operations = self._get_used_records(env_index)
        parts = [operations[start:end] for start, end in pairwise([0, *jobs["end_operation"]])]
        return [part["start"].tolist() for part in parts], [part["machine"].tolist() for part in parts]

    def list_dispatches(self, env_index: int) -> list[tuple[int, int]]:
        """Return the job and the machine of each operation, in the order in which a finished episode started them."""
        _, jobs, operations = self._get_used_records(env_index)
        order = operations["rank"].argsort()
        job_indices = np.searchsorted(jobs["end_operation"], order, side="right")
        return list(zip(job_indices.tolist(), operations["machine"][order].tolist(), strict=True))

    def _get_used_records(self, env_index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shop = self.shops[env_index]
        return shop, self.jobs[env_index, : shop["job_count"]], self.operations[env_index, : shop["operation_count"]]


class FixedJobShop(JobShop):
    """Every episode schedules `shop`."""

    def __init__(self, num_envs: int, shop: Shop) -> None:
        self._shop = shop
        super().__init__(num_envs, {})

    def _get_capacities(self) -> tuple[int, int, int, int]:
        shop = self._shop
        return len(shop.releases), shop.machine_count, shop.operation_count, len(shop.option_machines)

    def _sample_shop(self) -> Shop:
        return self._shop

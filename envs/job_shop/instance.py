"""A shop as flat arrays, and random ones."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from rlsuite.settings import RangeOf, Settings

MAX_OPERATIONS, MAX_JOBS, MAX_MACHINES = 100_000, 20_000, 2_000


class Shop(NamedTuple):
    """Operations are numbered job by job. An option is one machine that can run an operation, with its duration."""

    machine_count: int
    releases: np.ndarray
    """[job]"""
    job_offsets: np.ndarray
    """[job + 1]: job `j` has the operations from `job_offsets[j]` up to `job_offsets[j + 1]`."""
    option_offsets: np.ndarray
    """[operation + 1], in the same way."""
    option_machines: np.ndarray
    option_durations: np.ndarray
    """These two are [option]."""

    @property
    def operation_count(self) -> int:
        return len(self.option_offsets) - 1


class JobShopSettings(Settings):
    """By default these are Taillard's instances: each job visits every machine once, in a random order."""

    jobs: RangeOf[PositiveInt] = (20, 20)
    machines: RangeOf[PositiveInt] = (15, 15)
    durations: RangeOf[PositiveInt] = (1, 99)
    """Each of these three is a number, or the inclusive range of a uniform integer."""
    skip_probability: float = Field(0, ge=0, le=1)
    """That a job lacks an operation. It always keeps one."""
    revisit_probability: float = Field(0, ge=0, le=1)
    """That an operation's machine is drawn again, independently of the job's other operations."""
    alternative_probability: float = Field(0, ge=0, le=1)
    """That an operation may also run on a second machine, with a duration of its own."""
    release_spread: float = Field(0, ge=0, le=100)
    """Releases are uniform from 0 to this multiple of a machine's mean load."""
    plain_share: float = Field(0, ge=0, le=1)
    """The share of instances that ignore the four settings above."""
    duration_noise: float = Field(0, ge=0, le=2)
    """The standard deviation of an actual duration, relative to its nominal one, which is its mean."""
    candidates: int = Field(64, ge=2, le=MAX_JOBS)
    """The most jobs that one decision offers."""

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        for name, limit in {"jobs": MAX_JOBS, "machines": MAX_MACHINES, "durations": 10**9}.items():
            low, high = getattr(self, name)
            if not low <= high <= limit:
                raise ValueError(f"{name}={low},{high} must be a number or an increasing range, up to {limit:,}")
        if self.jobs[1] * self.machines[1] > MAX_OPERATIONS:
            raise ValueError(f"jobs times machines may be {MAX_OPERATIONS:,} at most")
        return self

    def sample_shop(self, rng: np.random.Generator) -> Shop:
        job_count, machine_count = (int(rng.integers(low, high + 1)) for low, high in (self.jobs, self.machines))
        routes = rng.random((job_count, machine_count)).argsort(1)
        durations = rng.integers(*self.durations, routes.size, endpoint=True).astype(float)
        offsets = np.arange(routes.size + 1)
        shop = Shop(
            machine_count, np.zeros(job_count), offsets[::machine_count].copy(), offsets, routes.flatten(), durations
        )
        is_plain = not (
            self.skip_probability or self.revisit_probability or self.alternative_probability or self.release_spread
        )
        return shop if is_plain or rng.random() < self.plain_share else self._add_irregularities(shop, rng)

    def _add_irregularities(self, shop: Shop, rng: np.random.Generator) -> Shop:
        job_count, machine_count = len(shop.releases), shop.machine_count
        is_kept = rng.random((job_count, machine_count)) >= self.skip_probability
        is_kept[:, 0] = True
        machines = shop.option_machines[is_kept.ravel()]
        count = len(machines)
        machines = np.where(
            rng.random(count) < self.revisit_probability, rng.integers(machine_count, size=count), machines
        )
        alternatives = (machines + rng.integers(1, max(machine_count, 2), count)) % machine_count
        has_alternative = (rng.random(count) < self.alternative_probability) & (alternatives != machines)
        option_machines = np.column_stack([machines, alternatives])[np.column_stack([machines >= 0, has_alternative])]
        durations = rng.integers(*self.durations, len(option_machines), endpoint=True).astype(float)
        mean_load = durations.mean() * count / machine_count
        releases = np.floor(rng.random(job_count) * self.release_spread * mean_load)
        job_offsets, option_offsets = (
            np.append(0, np.cumsum(sizes)) for sizes in (is_kept.sum(1), 1 + has_alternative)
        )
        return Shop(machine_count, releases, job_offsets, option_offsets, option_machines, durations)

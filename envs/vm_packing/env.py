"""or-gym's VM packing, batched. One VM arrives per step, and must be placed immediately.

Observation: `action_mask`, `avail_actions` (ones) and `state`; with `mask=False`, the state alone. The state has one
    row per machine (on, CPU load, memory load) and a last one for the VM (the episode's progress, CPU, memory).
Action: the index of the machine that hosts the VM.
Mask: 1 where both loads would stay at most 1. Like or-gym's it has no tolerance, so it forbids a few exact fills.
Reward: minus the unused CPU and memory of all machines that are on.
Episode end: terminated after `step_limit` VMs, or with a further -1000 when the next VM fits on no machine.
Illegal action: overloading a machine by more than `tol` earns -1000, sets `info["illegal_action"]` and terminates.
"""

from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rlsuite.core.spaces import Space
from rlsuite.core.types import ArrayTree
from rlsuite.envs.batched import BatchedEnv, Outcome
from rlsuite.envs.observations import make_masked_observation, make_masked_space
from rlsuite.settings import Settings

FAILURE_REWARD = -1000
ON, CPU, MEMORY = range(3)
"""The columns of the state."""
# or-gym's distribution, from Azure's traces. The sizes are 1, 2, 4, 16, 32 and 35 over 35, with or-gym's rounding.
_MEMORY_SIZES = np.array([0.02857143, 0.05714286, 0.11428571, 0.45714286, 0.91428571, 1])
_MEMORY_PROBABILITIES = [0.12, 0.165, 0.328, 0.287, 0.064, 0.036]
_CPU_MEAN, _CPU_STD = 0.1608, 0.0126
_MINUTES_PER_DAY = 24 * 60


class VMPackingSettings(Settings):
    n_pms: int = Field(50, ge=1, le=10_000, description="machines")
    t_interval: int = Field(20, ge=1, le=_MINUTES_PER_DAY, description="minutes between VMs; an episode lasts a day")
    step_limit: int | None = Field(None, ge=1, le=10_000, description="VMs per episode; overrides t_interval")
    cpu_capacity: float = Field(1, ge=1)
    mem_capacity: float = Field(1, ge=1)
    tol: float = Field(1e-5, ge=0, le=1)
    mask: bool = True
    seed: int = Field(0, ge=0, description="seeds the demands, together with the seed of `reset`")

    @property
    def episode_steps(self) -> int:
        return self.step_limit or _MINUTES_PER_DAY // self.t_interval


class VMPacking(BatchedEnv):
    settings_class = VMPackingSettings
    settings: VMPackingSettings
    episode_metrics = ("completed", "machines")
    row_state: ClassVar[tuple[str, ...]] = (
        "demands",
        "_loads",
        "_states",
        "_action_mask",
        "_step_counts",
        "_peak_machine_counts",
    )

    def build(self) -> tuple[Space, Space]:
        machine_count = self.settings.n_pms
        self.demands = np.zeros((self.num_envs, self.settings.episode_steps, 2))
        """[env, step, 2]: each VM's CPU and memory, as fractions of a machine."""
        self._loads = np.zeros((self.num_envs, 2, machine_count))
        self._states = np.zeros((self.num_envs, machine_count + 1, 3), np.float32)
        self._action_mask = np.ones((self.num_envs, machine_count), bool)
        self._step_counts, self._peak_machine_counts = np.zeros((2, self.num_envs), np.int64)
        self._env_indices = np.arange(self.num_envs)
        state_space = spaces.Box(0, 1, (machine_count + 1, 3))
        observation_space = make_masked_space(state_space, machine_count) if self.settings.mask else state_space
        return observation_space, spaces.Discrete(machine_count)

    def restart(self, env_indices: np.ndarray) -> None:
        self._loads[env_indices] = self._states[env_indices] = 0
        self._step_counts[env_indices] = self._peak_machine_counts[env_indices] = 0
        self._sample_vms(env_indices, np.random.default_rng([self.settings.seed, int(self.np_random.integers(2**63))]))
        self._states[env_indices, -1, CPU:] = self.demands[env_indices, 0]
        self._action_mask[env_indices] = True

    def _sample_vms(self, env_indices: np.ndarray, rng: np.random.Generator) -> None:
        settings = self.settings
        shape = len(env_indices), settings.episode_steps
        self.demands[env_indices, :, 0] = rng.normal(_CPU_MEAN, _CPU_STD, shape) / settings.cpu_capacity
        memory = rng.choice(_MEMORY_SIZES, shape, p=_MEMORY_PROBABILITIES)
        self.demands[env_indices, :, 1] = memory / settings.mem_capacity

    def advance(self, actions: np.ndarray) -> Outcome:
        last_step = self.settings.episode_steps - 1
        steps = np.minimum(self._step_counts, last_step)
        new_loads = self._loads[self._env_indices, :, actions] + self.demands[self._env_indices, steps]
        placed = (new_loads <= 1 + self.settings.tol).all(1)
        env_indices, machines = self._env_indices[placed], actions[placed]
        self._loads[env_indices, :, machines] = new_loads[placed]
        self._states[env_indices, machines, ON] = 1
        self._states[env_indices, machines, CPU:] = np.minimum(new_loads[placed], 1)
        machine_counts = np.count_nonzero(self._states[:, :-1, ON], axis=1)
        self._peak_machine_counts = np.maximum(self._peak_machine_counts, machine_counts)
        rewards = np.where(placed, self._loads.sum((1, 2)) - 2 * machine_counts, FAILURE_REWARD)
        self._release_vms(env_indices, machines, steps)

        self._step_counts = self._step_counts + 1
        next_steps = np.minimum(self._step_counts, last_step)
        next_demands = self.demands[self._env_indices, next_steps]
        self._states[:, -1, 0], self._states[:, -1, CPU:] = next_steps / self.settings.episode_steps, next_demands
        fits = self._loads + next_demands[:, :, None] <= 1
        self._action_mask = fits[:, 0] & fits[:, 1]
        completed = placed & (self._step_counts > last_step)
        infeasible = placed & ~completed & ~self._action_mask.any(1)
        terminated = ~placed | completed | infeasible
        info = {"illegal_action": ~placed, "completed": completed, "machines": self._peak_machine_counts.copy()}
        return Outcome(rewards + FAILURE_REWARD * infeasible, terminated, np.zeros_like(terminated), info)

    def _release_vms(self, env_indices: np.ndarray, machines: np.ndarray, steps: np.ndarray) -> None:
        """Remove the VMs that depart at `steps` [env], after `env_indices` have placed a VM on `machines`.

        In this class, no VM departs.
        """

    def observe(self) -> ArrayTree:
        states = self._states.copy()
        return make_masked_observation(states, self._action_mask) if self.settings.mask else states


class TemporaryVMPacking(VMPacking):
    """Each VM departs after a later step, which is uniformly random and unobserved. An empty machine switches off."""

    row_state = (*VMPacking.row_state, "departures", "_hosts")

    def build(self) -> tuple[Space, Space]:
        self.departures, self._hosts = np.zeros((2, self.num_envs, self.settings.episode_steps), np.int16)
        """[env, vm]: the step after which each VM departs, and its machine or -1."""
        return super().build()

    def _sample_vms(self, env_indices: np.ndarray, rng: np.random.Generator) -> None:
        super()._sample_vms(env_indices, rng)
        # Sums of multiples of 2**-40 are exact, so a departing VM frees exactly its demand.
        self.demands[env_indices] = np.floor(self.demands[env_indices] * 2**40) / 2**40
        vm_count = self.settings.episode_steps
        self.departures[env_indices] = rng.integers(np.arange(vm_count) + 1, vm_count + 1, (len(env_indices), vm_count))
        self._hosts[env_indices] = -1

    def _release_vms(self, env_indices: np.ndarray, machines: np.ndarray, steps: np.ndarray) -> None:
        self._hosts[env_indices, steps[env_indices]] = machines
        env_indices, vms = np.nonzero((self.departures == steps[:, None].astype(np.int16)) & (self._hosts >= 0))
        hosts = self._hosts[env_indices, vms]
        self._hosts[env_indices, vms] = -1
        np.subtract.at(self._loads.transpose(0, 2, 1), (env_indices, hosts), self.demands[env_indices, vms])
        loads = self._loads[env_indices, :, hosts]
        self._states[env_indices, hosts, ON] = loads.any(1)
        self._states[env_indices, hosts, CPU:] = np.minimum(loads, 1)

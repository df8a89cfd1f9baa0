"""Routing: visit every node once, in one closed tour or in routes from a depot that each fit a vehicle.

A route grows at both of its ends, by one node per step. The first step has one legal action, which visits the start.

Observation: `action_mask`, and `state` with a row of features for each action.
Action: with `k = neighbors`, rows 0 to k - 1 are the head's nearest unvisited nodes that fit the vehicle, and the next
    k are the tail's. With vehicles, two further rows close the route and begin another at one of the two unvisited
    nodes that are farthest from the depot.
Mask: 1 for the rows that hold a node.
Reward: minus the increase in the length of the closed routes, so the return is minus their total length.
Episode end: terminated after `nodes` steps.
Illegal action: takes the first legal one, and sets `info["illegal_action"]`.
"""

from collections import deque
from typing import ClassVar

import numpy as np
from gymnasium import spaces

from rlsuite.core.spaces import Space
from rlsuite.envs.batched import Outcome
from rlsuite.envs.kernel_env import KernelEnv
from rlsuite.envs.routing import rules, state
from rlsuite.envs.routing.features import TOUR_FEATURE_COUNT, VEHICLE_FEATURE_COUNT
from rlsuite.envs.routing.instance import Layout, TourSettings, VehicleSettings

_SEED_COUNT = 2


class TourRouting(KernelEnv):
    settings_class: ClassVar[type[TourSettings]] = TourSettings
    settings: TourSettings
    arrays_class = state.RoutingArrays
    row_state = state.RoutingArrays._fields
    step_env, step_all_envs = staticmethod(rules.step_env), staticmethod(rules.step_all_envs)
    fixed_layout: Layout | None = None
    """If it is set, every episode has this instance, which must have `settings.nodes` nodes."""

    def build(self) -> tuple[Space, Space]:
        env_count, node_count = self.num_envs, self.settings.nodes
        has_depot = isinstance(self.settings, VehicleSettings)
        row_count = 2 * self.settings.neighbors + (_SEED_COUNT if has_depot else 0)
        shape = row_count, VEHICLE_FEATURE_COUNT if has_depot else TOUR_FEATURE_COUNT
        self.nodes = np.zeros((env_count, 4, node_count), np.float32)
        self.demands, self.node_ids = (np.zeros((env_count, node_count), np.int64) for _ in range(2))
        self.moves = np.zeros((env_count, node_count), np.int8)
        self.status = np.zeros((env_count, state.STATUS_SIZE), np.int64)
        self.candidates = np.zeros((env_count, row_count), np.int64)
        self.candidate_keys = np.zeros((env_count, row_count), np.float32)
        self.action_mask = np.zeros((env_count, row_count), np.int8)
        self.features = np.zeros((env_count, *shape), np.float32)
        self.actions, self.rewards = np.zeros(env_count, np.int64), np.zeros(env_count)
        mask_space, state_space = spaces.Box(0, 1, (row_count,), np.int8), spaces.Box(-1, 1, shape, np.float32)
        return spaces.Dict(action_mask=mask_space, state=state_space), spaces.Discrete(row_count)

    @property
    def episode_length(self) -> int:
        return self.settings.nodes

    def restart(self, env_indices: np.ndarray) -> None:
        """The nodes are sorted by falling distance from the origin, and the first is the start."""
        for env_index in env_indices.tolist():
            points, demands, capacity = self.fixed_layout or self.settings.sample_layout(self.np_random)
            radii = np.hypot(*points.T)
            self.node_ids[env_index] = order = np.argsort(-radii, kind="stable")
            self.nodes[env_index] = np.array([*points.T, radii, demands / (capacity or 1)])[:, order]
            self.demands[env_index], self.status[env_index, state.CAPACITY] = demands[order], capacity
        self.status[env_indices, state.UNVISITED_COUNT] = self.settings.nodes
        self.status[env_indices, state.NEIGHBOR_COUNT] = self.settings.neighbors
        self.candidates[env_indices], self.action_mask[env_indices], self.features[env_indices] = state.NONE, 0, 0
        self.candidates[env_indices, 0], self.action_mask[env_indices, 0] = 0, 1

    def restart_in_groups(self, group_size: int) -> None:
        """Each member of a group has another start, as far as there are enough nodes (Kwon et al. 2020)."""
        super().restart_in_groups(group_size)
        self.candidates[:, 0] = self._select_starts(np.arange(self.num_envs) % group_size, group_size)

    def _select_starts(self, member_indices: np.ndarray, group_size: int) -> np.ndarray:
        return member_indices * max(self.settings.nodes // group_size, 1) % self.settings.nodes

    def advance(self, actions: np.ndarray) -> Outcome:
        is_active = self.status[:, state.UNVISITED_COUNT] > 0
        is_illegal = is_active & (self.action_mask[np.arange(self.num_envs), actions] == 0)
        self.actions[:] = actions
        rules.step_all_envs(self.get_arrays())
        terminated = self.status[:, state.UNVISITED_COUNT] == 0
        return Outcome(self.rewards.copy(), terminated, np.zeros_like(terminated), {"illegal_action": is_illegal})

    def get_layout(self, env_index: int) -> Layout:
        """Return the instance of an episode."""
        order = self.node_ids[env_index].argsort()
        points = self.nodes[env_index][[state.X, state.Y]].T[order].astype(float)
        return Layout(points, self.demands[env_index, order], int(self.status[env_index, state.CAPACITY]))

    def get_routes(self, env_index: int) -> list[list[int]]:
        """Return the routes of a finished episode, as indices into its layout."""
        routes: list[deque[int]] = []
        for node, move in zip(*(array[env_index, ::-1].tolist() for array in (self.node_ids, self.moves)), strict=True):
            if move == state.NEW_ROUTE:
                routes.append(deque())
            (routes[-1].appendleft if move == state.HEAD else routes[-1].append)(node)
        return list(map(list, routes))


class VehicleRouting(TourRouting):
    settings_class = VehicleSettings

    def _select_starts(self, member_indices: np.ndarray, group_size: int) -> np.ndarray:
        """A route is best begun far from the depot."""
        return member_indices % self.settings.nodes

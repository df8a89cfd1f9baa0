"""The features of each candidate: the geometry of the unvisited nodes around it. None tries out a route.

Lengths are relative to the spacing of the nearest candidates, and directions to the candidate's edge. So the features
do not change when an instance is moved, rotated or scaled, and they mean the same in a dense cluster as outside it.
Constants are float32, because a Python float would turn the vectorised loops into float64.
"""

import math

import numpy as np
from numpy import float32

from rlsuite.core.jit import compile_function
from rlsuite.envs.routing.state import (
    CAPACITY,
    FAR,
    LOAD,
    NEIGHBOR_COUNT,
    NONE,
    RADIUS,
    REMAINING_CAPACITY,
    SEED,
    UNVISITED_COUNT,
    X,
    Y,
)

TOUR_FEATURE_COUNT, VEHICLE_FEATURE_COUNT = 33, 44
_ZERO, _ONE, _EPSILON = float32(0), float32(1), float32(1e-7)
_SPACING_RANKS = 4
# For each of the three densities: the inverse square of its kernel's radius, and typical values for two features.
_KERNEL_RATES = (float32(1), float32(0.16), float32(0.02))
_TYPICAL_OFFSETS = (float32(0.5), float32(1.2), float32(3))
_TYPICAL_DENSITIES = (float32(0.5), float32(4), float32(15))

type _Density = tuple[float32, float32, float32]
_compile = compile_function(fastmath=True, error_model="numpy")
_inline = compile_function(fastmath=True, error_model="numpy", inline="always")


@_inline
def compute_distance(nodes: np.ndarray, first: int, second: int) -> float32:
    return _compute_norm(nodes[X, first] - nodes[X, second], nodes[Y, first] - nodes[Y, second])


@_compile
def _compute_norm(x: float32, y: float32) -> float32:
    return float32(math.sqrt(x * x + y * y))


@_compile
def _squash_signed(value: float32, typical_size: float32) -> float32:
    """Map any number into [-1, 1]."""
    return value / (abs(value) + float32(typical_size))


@_compile
def _squash_positive(value: float32, typical_value: float32) -> float32:
    """Map a number that is not negative into [-1, 1], and `typical_value` to 0."""
    return (value - float32(typical_value)) / (value + float32(typical_value))


@_compile
def _measure_densities(nodes: np.ndarray, count: int, center: int, unit: float32) -> tuple[_Density, ...]:
    """For each kernel, return the unvisited nodes' total weight around `center` and their weighted offsets."""
    xs, ys, x, y, rate = nodes[X], nodes[Y], nodes[X, center], nodes[Y, center], _ONE / (unit * unit)
    near = near_x = near_y = middle = middle_x = middle_y = far = far_x = far_y = _ZERO
    for index in range(count):
        dx, dy = xs[index] - x, ys[index] - y
        square = (dx * dx + dy * dy) * rate
        weight = _compute_weight(square * _KERNEL_RATES[0])
        near, near_x, near_y = near + weight, near_x + weight * dx, near_y + weight * dy
        weight = _compute_weight(square * _KERNEL_RATES[1])
        middle, middle_x, middle_y = middle + weight, middle_x + weight * dx, middle_y + weight * dy
        weight = _compute_weight(square * _KERNEL_RATES[2])
        far, far_x, far_y = far + weight, far_x + weight * dx, far_y + weight * dy
    return (near, near_x, near_y), (middle, middle_x, middle_y), (far, far_x, far_y)


@_compile
def _compute_weight(square: float32) -> float32:
    inverse = _ONE / (_ONE + square)
    return inverse * inverse


@_compile
def _find_nearest(nodes: np.ndarray, count: int, center: int) -> tuple[float32, float32, float32, int]:
    """Return the distances from `center` to the three nearest other unvisited nodes, and the nearest one."""
    xs, ys, x, y = nodes[X], nodes[Y], nodes[X, center], nodes[Y, center]
    first = second = third = FAR
    nearest = center
    for index in range(count):
        dx, dy = xs[index] - x, ys[index] - y
        square = dx * dx + dy * dy
        if square < third and index != center:
            nearest = index if square < first else nearest
            first, second, third = min(first, square), min(second, max(first, square)), max(second, square)
    return float32(math.sqrt(first)), float32(math.sqrt(second)), float32(math.sqrt(third)), nearest


@_compile
def _summarize_unvisited(nodes: np.ndarray, count: int) -> tuple[float32, float32, float32, float32]:
    """Return their centroid, their root-mean-square distance from it, and their mean load."""
    xs, ys, loads = nodes[X], nodes[Y], nodes[LOAD]
    x = y = square = load = _ZERO
    for index in range(count):
        x, y, load = x + xs[index], y + ys[index], load + loads[index]
        square += xs[index] * xs[index] + ys[index] * ys[index]
    share = _ONE / float32(max(count, 1))
    x, y = x * share, y * share
    return x, y, float32(math.sqrt(max(square * share - x * x - y * y, _ZERO))), load * share + _EPSILON


@_compile
def _measure_spacing(candidates: np.ndarray, keys: np.ndarray, neighbor_count: int, default: float32) -> float32:
    """Return the unit of length. A mean of square roots keeps one isolated end from dominating it."""
    total = count = _ZERO
    for row in range(2 * neighbor_count):
        if candidates[row] != NONE and row % neighbor_count < _SPACING_RANKS:
            total, count = total + float32(math.sqrt(math.sqrt(keys[row]))), count + _ONE
    return ((total / count) * (total / count) if count else default) + _EPSILON


@_compile
def describe_candidates(
    nodes: np.ndarray, status: np.ndarray, candidates: np.ndarray, keys: np.ndarray, features: np.ndarray
) -> None:
    """Write `features` [action, feature]. An end's target is the depot, or in a tour the other end."""
    count, neighbor_count, has_depot = status[UNVISITED_COUNT], status[NEIGHBOR_COUNT], status[CAPACITY] > 0
    centroid_x, centroid_y, spread, mean_load = _summarize_unvisited(nodes, count)
    # When no node fits the vehicle, the unit is about the spacing of evenly spread nodes.
    even_spacing = (spread + nodes[RADIUS, status[SEED]]) / float32(math.sqrt(count + 1))
    unit = _measure_spacing(candidates, keys, neighbor_count, even_spacing)
    end_densities = _measure_densities(nodes, count, status[0], unit), _measure_densities(nodes, count, status[1], unit)
    for row in range(len(candidates)):
        node, output, is_seed = candidates[row], features[row], row >= 2 * neighbor_count
        if node == NONE:
            for column in range(len(output)):
                output[column] = _ZERO
            continue
        side = 0 if is_seed else row // neighbor_count
        end, other_end, first_row = status[side], status[1 - side], side * neighbor_count
        x, y, distance = nodes[X, node], nodes[Y, node], compute_distance(nodes, end, node)
        edge_x, edge_y = (x - nodes[X, end]) / (distance + _EPSILON), (y - nodes[Y, end]) / (distance + _EPSILON)
        target_x = (_ZERO if has_depot else nodes[X, other_end]) - nodes[X, end]
        target_y = (_ZERO if has_depot else nodes[Y, other_end]) - nodes[Y, end]
        target_distance, other_distance = _compute_norm(target_x, target_y), compute_distance(nodes, node, other_end)
        target_x, target_y = target_x / (target_distance + _EPSILON), target_y / (target_distance + _EPSILON)
        first, second, third, nearest = _find_nearest(nodes, count, node)

        output[0] = _squash_positive(distance, unit)
        output[1] = _squash_positive(max(distance - float32(math.sqrt(keys[first_row])), _ZERO), unit / 2)
        output[2] = _squash_positive(other_distance, 2 * unit)
        output[3] = _squash_positive(first, unit / 2)
        output[4] = _squash_positive(second, unit)
        output[5] = _squash_positive(third, unit)
        output[6] = _squash_positive(target_distance, 4 * unit)
        output[7] = _squash_signed((nodes[RADIUS, node] if has_depot else other_distance) - target_distance, unit)
        output[8] = _squash_signed(second - distance, unit / 2)
        output[9] = target_x * edge_x + target_y * edge_y
        output[10] = 2 * abs(target_x * edge_y - target_y * edge_x) - 1
        output[11] = _squash_positive(float32(count), 8)
        output[12] = ((nodes[X, nearest] - x) * edge_x + (nodes[Y, nearest] - y) * edge_y) / (first + _EPSILON)

        dx, dy = centroid_x - x, centroid_y - y
        output[13] = _squash_positive(_compute_norm(dx, dy), spread + unit)
        output[14] = _squash_signed(dx * edge_x + dy * edge_y, spread + unit)
        output[15] = _squash_signed(dx * target_x + dy * target_y, spread + unit)

        # These two say whether the edge passes the end's nearest other candidate, and so leaves it behind.
        alternative = NONE if is_seed else candidates[first_row + (row == first_row)]
        output[16] = output[17] = _ZERO
        if alternative != NONE:
            alternative_distance, gap = (
                compute_distance(nodes, end, alternative),
                compute_distance(nodes, alternative, node),
            )
            output[16] = _squash_positive(max(alternative_distance + gap - distance, _ZERO), unit)
            output[17] = _squash_signed(gap - alternative_distance, unit)

        densities = _measure_densities(nodes, count, node, unit)
        for kernel in range(3):
            total, dx, dy = densities[kernel]
            # The candidate's own weight is 1.
            density, column = total - float32(0.97), 18 + 5 * kernel
            typical_offset = density * unit * _TYPICAL_OFFSETS[kernel]
            output[column] = _squash_signed(dx * edge_x + dy * edge_y, typical_offset)
            output[column + 1] = _squash_signed(dx * target_x + dy * target_y, typical_offset)
            output[column + 2] = _squash_positive(_compute_norm(dx, dy), typical_offset)
            output[column + 3] = _squash_signed(total / (end_densities[side][kernel][0] + float32(0.5)) - _ONE, 0.3)
            output[column + 4] = _squash_positive(density, _TYPICAL_DENSITIES[kernel])

        if has_depot:
            radius, seed, max_radius = nodes[RADIUS, node], status[SEED], -keys[2 * neighbor_count]
            free_share = float32(status[REMAINING_CAPACITY]) / float32(status[CAPACITY])
            next_free_share = max((_ONE if is_seed else free_share) - nodes[LOAD, node], _ZERO)
            seed_radius, detour = nodes[RADIUS, seed] + _EPSILON, radius + nodes[RADIUS, end]
            output[33] = _squash_positive(next_free_share, 2 * mean_load)
            output[34] = _squash_positive(nodes[LOAD, node], mean_load)
            output[35] = _squash_signed(detour - distance, 6 * unit)
            output[36] = _squash_signed(nodes[RADIUS, end] - nodes[RADIUS, other_end], 2 * unit)
            output[37] = _squash_positive(abs(nodes[X, seed] * y - nodes[Y, seed] * x) / seed_radius, unit)
            output[38] = _squash_positive(free_share, 2 * mean_load)
            output[39] = is_seed
            output[40] = 2 * next_free_share - 1
            output[41] = 2 * radius / seed_radius - 1
            output[42] = 2 * distance / (detour + _EPSILON) - 1
            output[43] = 2 * radius / (max_radius + _EPSILON) - 1
        for column in range(len(output)):
            output[column] = min(max(output[column], -_ONE), _ONE)

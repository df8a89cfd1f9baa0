"""The distance rules of TSPLIB (Reinelt 1991) and of tables, and the plane in which a policy sees each of them."""

from typing import Literal

import numpy as np
import scipy

type Metric = Literal["EUC_2D", "CEIL_2D", "ATT", "GEO", "EXPLICIT", "euclidean", "great_circle"]
"""TSPLIB's are in upper case. All of those but `EXPLICIT` round to integers."""

# TSPLIB defines GEO with these two values, and its optima depend on them.
_TSPLIB_PI, _TSPLIB_EARTH_RADIUS = 3.141592, 6378.388
_MEAN_EARTH_RADIUS = 6371.0088


def compute_point_distances(metric: Metric, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the distances between points [..., 2], which broadcast. On the earth they are in kilometres."""
    if metric in ("GEO", "great_circle"):
        first, second = _to_radians(metric, first), _to_radians(metric, second)
        haversines = np.sin((first - second) / 2) ** 2
        haversine = haversines[..., 0] + np.cos(first[..., 0]) * np.cos(second[..., 0]) * haversines[..., 1]
        angles = 2 * np.arcsin(np.sqrt(haversine.clip(0, 1)))
        return np.floor(_TSPLIB_EARTH_RADIUS * angles + 1) if metric == "GEO" else _MEAN_EARTH_RADIUS * angles
    squares = (first[..., 0] - second[..., 0]) ** 2 + (first[..., 1] - second[..., 1]) ** 2
    if metric == "ATT":
        return np.ceil(np.sqrt(squares / 10))
    distances = np.sqrt(squares)
    if metric == "EUC_2D":
        return np.floor(distances + 0.5)
    return np.ceil(distances) if metric == "CEIL_2D" else distances


def project_to_plane(metric: Metric, data: np.ndarray) -> np.ndarray:
    """Return points [node, 2] whose Euclidean distances are nearly proportional to those of an instance's `data`."""
    if metric == "EXPLICIT":
        return _embed_matrix(data)
    return _project_globe(_to_radians(metric, data)) if metric in ("GEO", "great_circle") else data


def _to_radians(metric: Metric, points: np.ndarray) -> np.ndarray:
    """GEO writes degrees and minutes as DDD.MM."""
    if metric != "GEO":
        return np.radians(points)
    degrees = np.trunc(points)
    return _TSPLIB_PI * (degrees + 5 * (points - degrees) / 3) / 180


def _project_globe(radians: np.ndarray) -> np.ndarray:
    """The azimuthal equidistant projection around the nodes' centre, which has no seam at 180 degrees."""
    latitudes, longitudes = radians.T
    vectors = np.array([np.cos(longitudes), np.sin(longitudes), np.tan(latitudes)]) * np.cos(latitudes)
    x, y, z = vectors.sum(1)
    center_latitude, offsets = np.arctan2(z, np.hypot(x, y)), longitudes - np.arctan2(y, x)
    east, forward = np.cos(latitudes) * np.sin(offsets), np.cos(latitudes) * np.cos(offsets)
    north = np.cos(center_latitude) * np.sin(latitudes) - np.sin(center_latitude) * forward
    up = np.sin(center_latitude) * np.sin(latitudes) + np.cos(center_latitude) * forward
    angles, bearings = np.arctan2(np.hypot(east, north), up), np.arctan2(north, east)
    return np.column_stack([angles * np.cos(bearings), angles * np.sin(bearings)])


def _embed_matrix(matrix: np.ndarray) -> np.ndarray:
    """Classical multidimensional scaling (Torgerson 1952)."""
    squares = matrix**2
    gram = (squares.mean(0) + squares.mean(1)[:, None] - squares - squares.mean()) / 2
    values, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - 2, len(gram) - 1))
    return (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]

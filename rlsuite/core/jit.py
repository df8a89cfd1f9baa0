"""Numba compilation that is cached on disk wherever that is possible."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compile_function(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator like `njit(cache=True, **options)`."""

    def apply_jit(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            # Numba raises this if neither the package's directory nor the user's cache directory is writable.
            return njit(**options)(function)

    return apply_jit

"""Reads the signatures of third-party functions."""

import inspect
import sys
from collections.abc import Callable, Mapping


def get_parameters(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    if sys.version_info < (3, 14):
        return inspect.signature(function).parameters
    import annotationlib

    # Evaluating the annotations would fail on names that are imported under TYPE_CHECKING only.
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF).parameters

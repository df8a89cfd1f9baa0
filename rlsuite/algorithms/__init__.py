"""Our RLlib algorithms, such as `MaskedPPO` and `MaskedPPOConfig`: one set of classes for each entry of `LEARNERS`."""

import logging
import sys
from functools import cache

from rlsuite.core.registry import load_object
from rlsuite.learners import LEARNERS
from rlsuite.storage.migration import RLLIB_MODULES

# Told not to import TensorFlow, RLlib says so once for each of its modules in each worker.
logging.getLogger("ray.rllib.utils.framework").addFilter(lambda record: "Not importing" not in record.getMessage())
# RLlib unpickles a format 1 checkpoint itself, and looks for the classes in these modules.
sys.modules.update({f"{__name__}.{name}": sys.modules[__name__] for name in RLLIB_MODULES})

_BASE_CLASSES = {
    "": f"{__name__}.algorithm:LearnerAlgorithm",
    "Config": f"{__name__}.config:LearnerConfig",
    "Policy": f"{__name__}.policy:LearnerPolicy",
}


@cache
def get_rllib_class(algo: str, suffix: str, /) -> type:
    """Return the `Algorithm` of the learner `algo`, or its `Config` or `Policy` if `suffix` says so."""
    base_class = load_object(_BASE_CLASSES[suffix])
    return type(base_class)(LEARNERS[algo].rllib_name + suffix, (base_class,), {"algo": algo, "__module__": __name__})


def __getattr__(name: str) -> type:
    """The classes are created on first use, because importing RLlib takes seconds."""
    for algo, entry in LEARNERS.items():
        if name.startswith(entry.rllib_name) and (suffix := name.removeprefix(entry.rllib_name)) in _BASE_CLASSES:
            return get_rllib_class(algo, suffix)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""An experiment's `space`: Tune domains, pairs for `tune.loguniform`, and lists for `tune.choice`.

Pairs and lists exist because importing Tune takes seconds, which `--help` should not. Only `to_domains` imports it.
"""

import math
from collections.abc import Collection
from typing import Any

from rlsuite.core.code_specs import make_specs_absolute
from rlsuite.core.registry import resolve_specs_in
from rlsuite.errors import InputError
from rlsuite.experiment import Experiment
from rlsuite.experiment.options import PREFIXES
from rlsuite.settings import validate_name

type Dimension = Any
type SearchSpace = dict[str, Dimension]


def get_search_space(experiment: Experiment, fixed_names: Collection[str]) -> SearchSpace:
    """Return the dimensions that the experiment's algorithm has, and that are not among `fixed_names`."""
    names = {*experiment.get_learner_setting_names(experiment.algo), *type(experiment).model_fields}
    all_names = names.union(*map(experiment.get_learner_setting_names, experiment.algorithms))
    for name in experiment.space:
        if not name.startswith(PREFIXES):
            validate_name("setting in space", name, all_names)
    with resolve_specs_in(experiment.get_source_directory()):
        space = make_specs_absolute(experiment.space)
    return {
        name: dimension
        for name, dimension in space.items()
        if (name in names or name.startswith(PREFIXES)) and name not in fixed_names
    }


def list_extreme_values(name: str, dimension: Dimension) -> list[object]:
    """Return the choices or the finite bounds of `dimension`, which stand for all its values in validation."""
    if isinstance(dimension, tuple):
        is_pair = len(dimension) == 2 and all(isinstance(bound, int | float) for bound in dimension)
        if not is_pair or not 0 < dimension[0] < dimension[1]:
            raise InputError(f"space[{name!r}]={dimension} must be (lower, upper) with 0 < lower < upper")
        return list(dimension)
    if isinstance(dimension, list):
        if not dimension:
            raise InputError(f"space[{name!r}] must have at least one choice")
        return list(dimension)
    if hasattr(dimension, "categories"):
        return dimension.categories
    if not hasattr(dimension, "lower") or isinstance(dimension, str):
        raise InputError(f"space[{name!r}] must be a pair, a list, or a numeric or categorical Tune domain")
    # The upper bound of `tune.randint` is exclusive.
    upper = dimension.upper - 1 if type(dimension).__name__ == "Integer" else dimension.upper
    return [bound for bound in (dimension.lower, upper) if math.isfinite(bound)]


def format_dimension(dimension: Dimension) -> str:
    if isinstance(dimension, tuple):
        return "{:g} to {:g}".format(*dimension)
    return str(getattr(dimension, "domain_str", dimension))


def to_domains(space: SearchSpace) -> SearchSpace:
    from ray import tune

    def to_domain(dimension: Dimension) -> Dimension:
        if isinstance(dimension, tuple):
            return tune.loguniform(*dimension)
        return tune.choice(dimension) if isinstance(dimension, list) else dimension

    return {name: to_domain(dimension) for name, dimension in space.items()}

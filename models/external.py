"""Finds the class of a model that is not built in. This imports neither torch nor Ray by itself."""

import sys
from collections.abc import Mapping
from typing import Literal

from rlsuite.core.frameworks import prepare_tensorflow
from rlsuite.core.registry import load_object
from rlsuite.errors import InputError, describe_user_error
from rlsuite.models import BUILTIN_MODELS, FRAMEWORK_OPTION, SOURCE_OPTION
from rlsuite.settings import validate_name

type ModelKind = Literal["Module", "TorchModelV2", "TFModelV2"]

_FIND_REGISTERED_MODEL = "rlsuite.ray_runtime.private_api:find_registered_model"


def load_model_class(model: str, options: Mapping[str, object]) -> type:
    """Return the class of `module:Class`, `file.py:Class`, or a name in ModelCatalog."""
    if options.get(FRAMEWORK_OPTION) == "tf2":
        prepare_tensorflow()
    # Whoever has registered a name has imported Ray, which is too slow to do for a typo.
    if ":" not in model and "ray" in sys.modules and (model_class := load_object(_FIND_REGISTERED_MODEL)(model)):
        return model_class
    spec = model if ":" in model else options.get(SOURCE_OPTION)
    if not spec:
        try:
            validate_name("model", model, BUILTIN_MODELS)
        except InputError as error:
            raise InputError(f"{error} (your own is file.py:Class, or a name in ModelCatalog)") from None
    with describe_user_error(f"importing the model {spec}"):
        return load_object(str(spec))


def get_model_kind(model_class: type) -> ModelKind:
    """It goes by name, because importing RLlib's base classes takes seconds."""
    base_names = {base.__name__ for base in getattr(model_class, "__mro__", ()) if base is not model_class}
    kind: ModelKind
    for kind in ("TorchModelV2", "TFModelV2", "Module"):
        if kind in base_names:
            return kind
    name = getattr(model_class, "__name__", model_class)
    raise InputError(f"the model {name} must be a subclass of torch.nn.Module, TorchModelV2 or TFModelV2")

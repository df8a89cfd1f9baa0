"""Networks by name. They import no Ray; `rlsuite.models.catalog` wraps them for RLlib."""

from typing import Any, Literal, NamedTuple

from rlsuite.core.registry import split_file_spec
from rlsuite.errors import InputError

type OutputType = Literal["scores", "actor_critic", "dueling", "squashed_gaussian"]
"""What a network returns: one score per action; those and a state value; Q-values built from both; or SAC's policy."""
type ModelOptions = dict[str, Any]
"""Keyword arguments of a model's encoder and head."""


class ModelEntry(NamedTuple):
    encoder: str
    head: str = "rlsuite.models.heads:MLPHead"
    tf_model: str | None = None
    """The TensorFlow adapter, which is selected by the suffix `_tf`."""
    head_hidden: tuple[int, ...] | None = None
    """The default of the head's `hidden`, if it is not the head's own."""


_FLATTEN, _TF_MODEL = "rlsuite.models.encoders.flatten:FlattenEncoder", "rlsuite.models.tf_models:TFNetwork"
MODELS = {
    "mlp": ModelEntry(_FLATTEN, tf_model=_TF_MODEL),
    "kp_mask": ModelEntry(_FLATTEN, "rlsuite.models.heads:ParametricActionHead", _TF_MODEL),
    "ordinal": ModelEntry(_FLATTEN, "rlsuite.models.ordinal_head:OrdinalHead"),
    "cnn": ModelEntry("rlsuite.models.encoders.multi_input:CNNEncoder", head_hidden=(64,)),
    "attention": ModelEntry("rlsuite.models.encoders.attention:AttentionEncoder", head_hidden=(32,)),
    "item_scorer": ModelEntry("rlsuite.models.encoders.items:ItemEncoder", "rlsuite.models.item_heads:ItemScoringHead"),
    "candidate_scorer": ModelEntry(
        "rlsuite.models.encoders.candidates:CandidateEncoder", "rlsuite.models.encoders.candidates:CandidateHead"
    ),
    "legal_item_scorer": ModelEntry(
        "rlsuite.models.encoders.legal_items:LegalItemEncoder", "rlsuite.models.item_heads:LegalItemHead"
    ),
}
"""The single-agent models. A new encoder is an `Encoder` subclass and a line here."""
GENERAL_MODELS = ("mlp", "kp_mask", "cnn", "attention")
"""Those that know no particular problem."""
MULTI_AGENT_MODEL = "actors"
BUILTIN_MODELS = (*MODELS, *(f"{name}_tf" for name, entry in MODELS.items() if entry.tf_model), MULTI_AGENT_MODEL)
AGENT_OPTIONS = {"agent_groups": "groups", "shared": "share_weights", "central_critic": "algo"}
"""The options that a multi-agent learner derives, with the settings that decide them."""
SOURCE_OPTION = "source"
"""For a name in ModelCatalog, the option that says where a process that has not registered it finds its class."""
FRAMEWORK_OPTION = "framework"
"""It is `tf2` for a user's TensorFlow model, which needs TensorFlow to be set up before its file is imported."""
FEATURES = {
    "bins": "rlsuite.models.features.bins:BinFeatures",
    "knapsack_instance": "rlsuite.models.features.knapsack_instance:InstanceFeatures",
    "machines": "rlsuite.models.features.machines:MachineFeatures",
}
"""The built-in values of `item_scorer`'s option `features`."""
CATALOG = {
    "kp_mask": "rlsuite.models.catalog:TorchMaskModel",
    "kp_mask_tf": "rlsuite.models.catalog:TFMaskModel",
    "item_scorer": "rlsuite.models.catalog:ItemScorerModel",
}
"""The ModelV2 classes that `start_ray` registers in ModelCatalog."""


def is_external_model(name: str) -> bool:
    """Whether `name` stands for a user's class: `module:Class`, `file.py:Class`, or a name in ModelCatalog."""
    return name not in BUILTIN_MODELS


def resolve_model_name(framework: str, name: str) -> str:
    """Return the name of model `name` in `framework`. `mlp` and `mlp_tf` have the same weights, so either will do."""
    if is_external_model(name):
        file_spec = split_file_spec(name)
        return "{}:{}".format(*file_spec) if file_spec else name
    torch_name = name.removesuffix("_tf")
    if framework != "tf2":
        return torch_name
    if f"{torch_name}_tf" not in BUILTIN_MODELS:
        raise InputError(f"the model {name} exists in torch only; drop --framework tf2 or choose another model")
    return f"{torch_name}_tf"

"""`--init-from`: the task that continues a stored network."""

from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from rlsuite.core.json_values import as_json, format_value
from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.models import AGENT_OPTIONS
from rlsuite.settings import as_list
from rlsuite.storage.records import PolicyRecord, Task


def adopt_network(
    task: Task, record: PolicyRecord, model: str | None, model_options: FlatConfig, learner_settings: FlatConfig
) -> Task:
    """Return `task` with the network of `record`. The other arguments are the user's, and must not conflict with it."""
    if model and model.removesuffix("_tf") != record.model.removesuffix("_tf"):
        raise _make_conflict_error("model", model, record.model)
    options, learner = dict(record.options), task.learner
    for name, value in as_json(model_options).items():
        if not _is_equal(value, options.get(name)):
            raise _make_conflict_error(name, value, options.get(name))
    # The multi-agent learners derive these options from settings of their own.
    options.pop("central_critic", None)
    for option, name in AGENT_OPTIONS.items():
        if option in options:
            stored_value = options.pop(option)
            value = learner_settings.get(name, stored_value)
            if not _is_equal(as_list(value) if name == "groups" else value, stored_value):
                raise _make_conflict_error(name, value, stored_value)
            learner = learner | {name: stored_value}
    notices = [notice for notice in task.notices if not notice.startswith("Chose model")]
    return replace(task, model=record.model, model_options=options, learner=learner, notices=notices)


def _is_equal(value: object, stored_value: object) -> bool:
    """`value` may still be text from a command line."""
    try:
        return value == stored_value or TypeAdapter(type(stored_value)).validate_python(value) == stored_value
    except ValidationError:
        return False


def _make_conflict_error(name: str, value: object, stored_value: object) -> InputError:
    return InputError(
        f"setting {name}={format_value(value)} conflicts with --init-from, whose policy has "
        f"{name}={format_value(stored_value):.100}: drop one"
    )

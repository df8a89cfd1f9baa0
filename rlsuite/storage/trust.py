"""Decides whether Python code that a stored run names may be imported.

Training leaves markers in the user's state directory, where a run from elsewhere cannot put any. Code is trusted if
this user trained with the same path and content, or trained this very run with the same path, so that editing one's own
file is fine, or with the same content, so that moving one's own project is.
"""

import ast
import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import optree
import platformdirs

from rlsuite.core.registry import split_file_spec
from rlsuite.core.terminal import strip_control_characters
from rlsuite.core.types import FlatConfig
from rlsuite.envs.adapters.loader import names_external_code
from rlsuite.errors import InputError
from rlsuite.storage.records import Task

_CODE_OPTIONS = ("features", "source")
CODE_SETTINGS = ("experiment", "env", "baselines", "model", *(f"model.{name}" for name in _CODE_OPTIONS))
"""The settings whose values may name Python code."""
# A run never stores these, but one from elsewhere could name code through them.
_ALIASES = ("baseline", "model_options")


def list_external_code(
    envs: Iterable[object] = (), model_options: Mapping[str, object] | None = None, specs: Iterable[object] = ()
) -> list[str]:
    """Return the names that would import code from outside rlsuite. `specs` are models, baselines and experiments."""
    names = [env for env in envs if isinstance(env, str) and names_external_code(env)]
    specs = [*specs, *((model_options or {}).get(name) for name in _CODE_OPTIONS)]
    # A registry's names have neither character.
    return names + [spec for spec in specs if isinstance(spec, str) and (":" in spec or "." in spec)]


def list_trial_code(experiment: str, settings: FlatConfig, task: Task | None = None) -> list[str]:
    """Return the external code of a trial, or of all points of the `grid` in a run's `settings`."""
    grid = settings.get("grid", {})
    values = {name: optree.tree_leaves([settings.get(name), grid.get(name)]) for name in (*CODE_SETTINGS, *_ALIASES)}
    envs, specs = values.pop("env"), [experiment, *(spec for specs in values.values() for spec in specs)]
    if task is None:
        return list_external_code(envs, specs=specs)
    return list_external_code([*envs, task.env], task.model_options, [*specs, task.model])


def record_trust(names: Iterable[str], run_id: str) -> None:
    for name in names:
        for marker in _iterate_marker_paths(name, run_id):
            # Without a writable home, training still works and opening the run needs --trust-code.
            with contextlib.suppress(OSError):
                marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                marker.touch()


def validate_trust(names: Iterable[str], run_id: str | None) -> None:
    """Raise `InputError` for the first of `names` that this user has not trained with."""
    for name in names:
        if not any(marker.exists() for marker in _iterate_marker_paths(name, run_id)):
            raise InputError(
                f"this run imports {strip_control_characters(name)}, which you have not trained with on this machine: "
                "review that code, then add --trust-code (trust_code=True in Python)"
            )


def _iterate_marker_paths(name: str, run_id: str | None) -> Iterator[Path]:
    def get_marker_path(*key: object) -> Path:
        return platformdirs.user_state_path("rlsuite") / "trusted" / hashlib.sha256(ascii(key).encode()).hexdigest()

    path = file_spec[0] if (file_spec := split_file_spec(name)) else None
    yield get_marker_path("run", str(path or name), run_id)
    yield get_marker_path("content", str(path or name), path.read_bytes() if path and path.is_file() else b"")
    if path and path.is_file():
        # At another path, the same file could import other modules than those that it was trained with.
        yield get_marker_path("moved", sorted(_read_sources(path).items()), run_id)


def _read_sources(path: Path) -> dict[str, bytes]:
    """Return the contents of `path` and of all that it imports from its directory, by relative path."""
    directory, pending, sources = path.parent, [path], dict[str, bytes]()
    while pending:
        source_path = pending.pop()
        if (key := str(source_path.relative_to(directory))) not in sources and source_path.is_file():
            sources[key] = source_path.read_bytes()
            for name in _list_imported_names(sources[key]):
                pending += [directory / f"{name}.py", *(directory / name).rglob("*.py")]
    return sources


def _list_imported_names(source: bytes) -> set[str]:
    """Return the top-level names of the absolute imports in `source`, without executing it."""
    names = []
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    # rlsuite is imported before any file that could shadow it.
    return {name.partition(".")[0] for name in names} - {"rlsuite"}

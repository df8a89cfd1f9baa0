"""Reads `--config FILE`: flags and `--set` keys in YAML.

Scalars stay strings, as on a command line, so each setting's own type decides what `1e-3`, `010` or `no` means.
"""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import yaml

from rlsuite.core.code_specs import make_specs_absolute
from rlsuite.core.registry import resolve_specs_in
from rlsuite.core.types import FlatConfig
from rlsuite.errors import InputError
from rlsuite.experiment.options import MAPPING_FIELDS, PREFIXES
from rlsuite.problems.baseline_settings import split_baseline_setting

_SECTION_PREFIXES = {
    "env": "env.",
    "env_config": "env.",
    "model": "model.",
    "model_options": "model.",
    "learner": "",
    "set": "",
}
_NAMED_SECTIONS = ("env", "model")
_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_NULLS = ("~", "null", "none")
_EXPONENT_PATTERN = re.compile(r"\d+(\.\d*)?[eE]\+?\d{1,2}")
_SETTING_IN_ERROR_PATTERN = re.compile(r"(environment setting|option of model \S+|setting) '?([^\s'=\[]+)")
_YAML_TAG_PREFIX = "tag:yaml.org,2002:"
_SUPPORTED_TAGS = {f"{_YAML_TAG_PREFIX}{name}" for name in ("str", "int", "float", "bool", "seq", "map")}


class ConfigFile:
    def __init__(self, path: str | os.PathLike[str], path_settings: Collection[str] = ()) -> None:
        """The values of `path_settings`, and specs that name a file, are relative to the directory of `path`."""
        self._path, self._path_settings = Path(path).expanduser(), path_settings
        self._settings: FlatConfig = {}
        self._grid: dict[str, list[object]] = {}
        self._lines: dict[str, int] = {}
        try:
            if (root := yaml.compose(self._path.read_bytes(), yaml.BaseLoader)) is None:
                raise InputError(f"{path} is empty: expected entries such as `lr: 0.001`")
            self._read_section(root, "")
        except OSError as error:
            raise InputError(f"cannot read --config {path}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            context = f"{error.context} from line {error.context_mark.line + 1}, " if error.context_mark else ""
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(f"{path}{line}: invalid YAML: {context}{error.problem}") from None
        except yaml.reader.ReaderError as error:
            raise InputError(f"{path}, offset {error.position}: {error.reason}; save it as UTF-8 text") from None
        except RecursionError:
            raise InputError(f"{path}: an alias contains itself, or the nesting is too deep") from None

    def merge_settings(self, overrides: FlatConfig) -> FlatConfig:
        """Return the file's settings, except for the keys and grid axes that the user's `overrides` have."""
        names = set(overrides)
        for section in (*MAPPING_FIELDS, "grid"):
            if isinstance(values := overrides.get(section), dict):
                names |= {f"{_SECTION_PREFIXES.get(section, '')}{key}" for key in values}
        self._lines = {name: line for name, line in self._lines.items() if name not in names}
        settings = {name: value for name, value in self._settings.items() if name not in names} | overrides
        if grid := {name: values for name, values in self._grid.items() if name not in names}:
            settings["grid"] = grid | overrides.get("grid", {})
        return settings

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Add the line to an `InputError` about one of the file's settings."""
        try:
            yield
        except InputError as error:
            if match := _SETTING_IN_ERROR_PATTERN.search(str(error)):
                prefix = {"environment": "env.", "option": "model."}.get(match[1].split()[0], "")
                if line := self._lines.get(prefix + match[2]):
                    raise InputError(f"{self._path}, line {line}: {error}") from None
            raise

    def _read_section(self, node: yaml.Node, prefix: str, is_grid: bool = False) -> None:
        for key, key_node, value_node in self._iterate_entries(node):
            name = _normalize_key(prefix + key)
            if name == "grid" and not is_grid:
                self._read_section(value_node, "", is_grid=True)
            elif name in _SECTION_PREFIXES and isinstance(value_node, yaml.MappingNode):
                if name in _NAMED_SECTIONS:
                    value_node = self._read_name(name, value_node, is_grid)
                self._read_section(value_node, _SECTION_PREFIXES[name], is_grid)
            else:
                self._add_setting(name, key_node, value_node, is_grid)

    def _read_name(self, section: str, node: yaml.MappingNode, is_grid: bool) -> yaml.MappingNode:
        """The entry `name` is the value of the flag `section`. Return the mapping of the other entries."""
        entries = []
        for key, key_node, value_node in self._iterate_entries(node):
            if key == "name":
                self._add_setting(section, key_node, value_node, is_grid)
            else:
                entries.append((key_node, value_node))
        return yaml.MappingNode(node.tag, entries, node.start_mark, node.end_mark)

    def _add_setting(self, name: str, key_node: yaml.Node, value_node: yaml.Node, is_grid: bool) -> None:
        value = self._read_value(value_node, name)
        if name in ("baseline", "baselines") and not is_grid:
            entries = split_baseline_setting({name: value})
        elif is_grid and not isinstance(value, list):
            raise self._make_error(value_node, f"the grid axis {name} must be a list, such as [1, 2]")
        else:
            entries = {name: value}
        for key, entry in entries.items():
            if key in self._lines:
                raise self._make_error(key_node, f"{key} is already set in line {self._lines[key]}")
            self._lines[key] = key_node.start_mark.line + 1
            (self._grid if is_grid else self._settings)[key] = entry

    def _iterate_entries(self, node: yaml.Node) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            raise self._make_error(node, "expected a mapping, with entries such as `lr: 0.001`")
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode) or key_node.value == "<<":
                raise self._make_error(key_node, "a key must be a name; merge keys and collections are not supported")
            if (key := key_node.value) in lines:
                hint = f"; for a name and options, write `{key}: {{name: NAME, KEY: VALUE}}`"
                message = f"{key} is already set in line {lines[key]}{hint if key in _NAMED_SECTIONS else ''}"
                raise self._make_error(key_node, message)
            lines[key] = key_node.start_mark.line + 1
            yield key, key_node, value_node

    def _read_value(self, node: yaml.Node, name: str) -> object:
        if node.tag not in _SUPPORTED_TAGS:
            raise self._make_error(node, f"the tag {node.tag.replace(_YAML_TAG_PREFIX, '!!')} is not supported")
        if isinstance(node, yaml.SequenceNode):
            return [self._read_value(item, name) for item in node.value]
        if not isinstance(node, yaml.ScalarNode):
            return {key: self._read_value(value_node, name) for key, _, value_node in self._iterate_entries(node)}
        text = node.value
        if node.style is None:
            if not text:
                raise self._make_error(node, f"{name} has no value; write none to unset it")
            if text.lower() in _NULLS:
                return None
            if name.startswith(PREFIXES):
                # A user's constructor declares no types, and would take the string "no" as true.
                text = _BOOLEANS.get(text.lower(), text)
            if _EXPONENT_PATTERN.fullmatch(text) and (number := Decimal(text)) == int(number):
                return str(int(number))
        return text if name.startswith("env.") else self._resolve_path(name, text)

    def _resolve_path(self, name: str, text: str) -> str:
        directory = self._path.absolute().parent
        if name in self._path_settings and "://" not in text:
            return str(directory / Path(text).expanduser())
        with resolve_specs_in(directory):
            return make_specs_absolute(text)

    def _make_error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self._path}, line {node.start_mark.line + 1}: {message}")


def _normalize_key(key: str) -> str:
    """An environment may take a dict with dashes in its keys, so those keep their spelling."""
    return key if key.startswith("env.") else key.removeprefix("--").replace("-", "_")

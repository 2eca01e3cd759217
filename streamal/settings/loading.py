"""Merge the file, the variables and the flags, and explain what is wrong in one line."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from streamal.errors import SettingsError
from streamal.settings.schema import Settings

PREFIX = "STREAMAL_"
CONFIG_VARIABLE = "STREAMAL_CONFIG"

Tree = dict[str, Any]


def load_settings(
    path: Path | None = None,
    flags: Mapping[str, Any] | None = None,
    *,
    defaults: Mapping[str, Any] | None = None,
) -> Settings:
    """Read the settings: `defaults`, overridden by the file, the variables, then `flags`.

    Tables are nested mappings. A flag that is None was not given.
    """
    path = path or (Path(name) if (name := os.environ.get(CONFIG_VARIABLE)) else None)
    merged: Tree = {}
    for source in (defaults, path and _read_file(path), _read_variables(), flags):
        _merge(merged, source or {})
    return make_settings(merged)


def make_settings(values: Mapping[str, Any]) -> Settings:
    """Validate `values` alone, with no file or variables."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        # Pydantic's own text quotes the input, which may hold a secret.
        raise SettingsError("; ".join(map(_explain, _worth_telling(error.errors())))) from None


def known_keys(table: type[BaseModel] = Settings) -> Iterator[tuple[str, ...]]:
    """The path of every setting."""
    for name, field in table.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from ((name, *rest) for rest in known_keys(type(field.default)))
        else:
            yield (name,)


def variable_name(key: tuple[str, ...]) -> str:
    """The environment variable that overrides a setting."""
    return PREFIX + "_".join(key).upper()


def _read_file(path: Path) -> Tree:
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read the settings file {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML in UTF-8: {error}") from None
    # In TOML, a line added at the end of the file belongs to the last table.
    views = tree.get("views")
    for key in list(views)[2:] if isinstance(views, dict) else ():
        if key in Settings.model_fields:
            raise SettingsError(
                f"{path}: {key} is below [views], which makes it a third view; "
                "move it above the first table"
            )
    return tree


def _read_variables() -> Tree:
    keys = {variable_name(key): key for key in known_keys()}
    tree: Tree = {}
    for variable, value in os.environ.items():
        if not variable.startswith(PREFIX) or not value:
            continue
        if key := keys.get(variable.upper().replace("__", "_")):
            (tree.setdefault(key[0], {}) if key[1:] else tree)[key[-1]] = value
        # Only a near miss is an error: Kubernetes adds its own, such as STREAMAL_SERVICE_HOST.
        elif near := _nearest(variable.removeprefix(PREFIX), keys, 0.8, PREFIX):
            raise SettingsError(f"unknown variable {variable}; did you mean {PREFIX}{near}?")
    return tree


def _merge(tree: Tree, overrides: Mapping[str, Any]) -> None:
    for key, value in overrides.items():
        field = Settings.model_fields.get(key)
        if field and isinstance(field.default, BaseModel) and isinstance(value, Mapping):
            if not isinstance(tree.get(key), dict):
                tree[key] = {}
            tree[key].update({name: item for name, item in value.items() if item is not None})
        elif value is not None:
            tree[key] = value


def _nearest(word: str, known: Mapping[str, Any], cutoff: float, prefix: str = "") -> str | None:
    names = [name.removeprefix(prefix) for name in known]
    return next(iter(difflib.get_close_matches(word, names, 1, cutoff)), None)


def _worth_telling(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """A misspelt key also makes its right spelling go missing; one message is enough."""
    return [error for error in errors if error["type"] == "extra_forbidden"] or errors


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        # Matching on the last part also finds a key that was put in the wrong table.
        known = {path[-1]: ".".join(path) for path in known_keys()}
        known |= {path[0]: path[0] for path in known_keys()}
        near = _nearest(str(error["loc"][-1]).lower(), known, 0)
        return f"unknown setting {key!r}; the nearest known one is {known[near or 'name']!r}"
    if error["type"] == "missing":
        return f"{key} is not set: put it in the settings file or in {variable_name((key,))}"
    if error["type"] == "too_short":
        return f"{key}: give at least {error['ctx']['min_length']}"
    if error["type"] == "too_long":
        return f"{key}: give at most {error['ctx']['max_length']:,}"
    message = error["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message

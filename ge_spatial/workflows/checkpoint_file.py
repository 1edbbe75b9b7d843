"""Reading a checkpoint file into the options of a check."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.reader import ReaderError

from ge_spatial.core.errors import CheckError, validated
from ge_spatial.plugin.variables import filled, has_password
from ge_spatial.workflows.options import PATHS, CheckOptions
from ge_spatial.workflows.plan import action_kind
from ge_spatial.workflows.projects import exists, open_project
from ge_spatial.workflows.suites import Draft

MOST_BYTES = 1 << 20
MOST_VALUES, MOST_DEPTH = 10_000, 32
_LISTS = ("expectations", "actions")


class _Constructor(SafeConstructor):
    def construct_yaml_int(self, node: Any) -> Any:
        """007 is an id, and not 7."""
        return node.value if re.fullmatch(r"0\d+", node.value) else super().construct_yaml_int(node)


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.construct_yaml_int)


def read_checkpoint(path: Path, overrides: Mapping[str, Any]) -> CheckOptions:
    """`overrides` come from the command line. They win, and their paths stand as they are."""
    values = {name: value for name, value in parse(path).items() if name not in overrides}
    variables: dict[str, object] = dict(os.environ)
    project = overrides.get("project") or _beside(path, _fill(values.get("project"), variables))
    if exists(project):
        variables |= open_project(project).config_provider.get_values()
    for name in set(values) - set(_LISTS):
        values[name] = _fill(values[name], variables)
    for name in {*PATHS} & {*values}:
        if name != "retirements" or isinstance(values[name], str):
            values[name] = _beside(path, values[name])
    if str(values.get("suite")).lower().endswith(".json"):
        values["suite"] = _beside(path, values["suite"])
    if (file := str(values.get("store")).removeprefix("sqlite:///")) != str(values.get("store")):
        values["store"] = f"sqlite:///{_beside(path, file)}"
    validated(CheckOptions, {n: values[n] for n in _LISTS if n in values}, str(path))
    for entry in values.get("expectations", []):
        _settle(entry, Draft.of(entry).kind, path, variables)
    for entry in values.get("actions", []):
        _settle(entry, action_kind(entry), path, variables)
    options = validated(CheckOptions, {**values, **overrides}, str(path))
    if not options.source:
        raise CheckError(f"{path} names no source. Add a line such as `source: parcels.gpkg`.")
    return options


def parse(path: Path) -> dict[str, Any]:
    """The options as they are written."""
    if path.stat().st_size > MOST_BYTES:
        raise CheckError(
            f"{path} is over 1 MB, so it is no checkpoint file. For a layer, use `check`."
        )
    content, typed = path.read_bytes(), YAML(typ="safe", pure=True)
    typed.Constructor = _Constructor
    try:
        _refuse_expansion(path, content)
        values, texts = typed.load(content), YAML(typ="base", pure=True).load(content)
    except ReaderError:
        raise CheckError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise CheckError(f"{path} is not valid YAML{_problem(error)}") from None
    if not isinstance(values, dict):
        raise CheckError(
            f"{path} must hold options, one to a line, such as `source: parcels.gpkg`."
        )
    options: dict[str, Any] = {}
    for (key, value), text in zip(values.items(), texts.values(), strict=False):
        name = str(key).strip().lower().lstrip("-").replace("-", "_")
        if name in options:
            raise CheckError(f"{path} gives {name} twice. Keep one.")
        if value is not None:  # as text, since version 2.10 is not 2.1
            options[name] = value if name in _LISTS else text
    return options


def _problem(error: Exception) -> str:
    """Without the line's text, which may hold a password."""
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or ""
    problem = re.sub(r" with value .*", "", problem, flags=re.DOTALL)
    fix = "Indent with spaces, not tabs." if "\\t" in problem else "Check its indents and quotes."
    return f"{f' at line {mark.line + 1}' if mark else ''}: {problem or 'it cannot be read'}. {fix}"


def _refuse_expansion(path: Path, content: bytes) -> None:
    """Counts the values, with those that each alias stands for, before any is built."""
    count, starts = 0, []
    sizes: dict[str, int] = {}
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, ScalarEvent):
            count += 1
        elif isinstance(event, CollectionStartEvent):
            starts.append((event.anchor, count))
            count, sizes[event.anchor] = count + 1, MOST_VALUES  # while open, it would hold itself
        elif isinstance(event, CollectionEndEvent):
            anchor, start = starts.pop()
            sizes[anchor] = count - start
        if count > MOST_VALUES or len(starts) > MOST_DEPTH:
            raise CheckError(
                f"{path} holds over {MOST_VALUES:,} values, or nests them over {MOST_DEPTH} deep. "
                "Put long lists in their own file."
            )


def _settle(entry: dict[str, Any], kind: type, path: Path, variables: Mapping[str, object]) -> None:
    """Fill in and resolve an expectation's or action's arguments. Secrets stay variables."""
    if nested := entry.pop("kwargs", None):  # pasted from a suite's JSON
        entry |= nested
        entry.pop("id", None)
    for name, value in entry.items():
        if isinstance(value, str) and re.fullmatch(r"-?\d+,\d+", value) and name != "value":
            raise CheckError(f"{path}: write {name} with a decimal point, not a comma: {value}.")
        settled = _fill(value, variables)
        if isinstance(settled, str) and has_password(settled):
            continue
        if isinstance(settled, str) and name in getattr(kind, "path_arguments", ()):
            entry[name] = _beside(path, settled)
        elif name not in getattr(kind, "secret_arguments", ()):
            entry[name] = settled


def _fill(value: Any, variables: Mapping[str, object]) -> Any:
    return _each_text(value, lambda text: filled(text, variables))


def _beside(file: Path, value: Any) -> Any:
    def resolved(text: str) -> str:
        if re.match(r"\w+://|/vsi|\s*\{|[A-Za-z ]+\(\s*[-\d(]", text):  # an address, or a shape
            return text
        return str(file.parent / Path(text).expanduser())

    return _each_text(value, resolved)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value

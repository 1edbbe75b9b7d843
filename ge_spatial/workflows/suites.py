"""The suite that a check runs: a standard, starter or saved one, with the user's changes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from great_expectations import ExpectationSuite
from great_expectations.data_context import AbstractDataContext
from great_expectations.expectations import Expectation
from great_expectations.expectations.registry import (
    get_expectation_impl,
    list_registered_expectation_implementations,
)
from great_expectations.util import camel_to_snake

from ge_spatial.core.bundled import bundled
from ge_spatial.core.errors import CheckError, suggestion, validated
from ge_spatial.expectations import EXPECTATIONS
from ge_spatial.plugin.expectation import SpatialExpectation

STANDARD = "standard"


@dataclass
class Draft:
    """An expectation whose arguments may still change."""

    kind: type[Expectation]
    arguments: dict[str, Any]

    @classmethod
    def of(cls, entry: dict[str, Any]) -> Draft:
        """From a checkpoint file's entry, or from GX's JSON, which nests its `kwargs`."""
        arguments = {name.lower().replace("-", "_"): value for name, value in entry.items()}
        arguments |= arguments.pop("kwargs", None) or {}
        name, typed = type_of(entry), arguments.pop("type", None)
        if not name:
            raise CheckError(
                "Each expectation needs a type, such as `type: expect_geometry_to_be_valid`."
            )
        known = list_registered_expectation_implementations()
        if name not in known:
            raise CheckError(f"There is no expectation {typed!r}. {suggestion(name, known)}")
        for internal in ("rendered_content", "batch_id", *["id"] * ("kwargs" in entry)):
            arguments.pop(internal, None)
        return cls(get_expectation_impl(name), arguments)

    @property
    def spatial(self) -> bool:
        return issubclass(self.kind, SpatialExpectation)

    def overrides(self, other: Draft) -> bool:
        same = ("row_condition",) if self.spatial else ("row_condition", "column", "column_list")
        return self.kind is other.kind and all(
            self.arguments.get(name) == other.arguments.get(name) for name in same
        )

    def build(self) -> Expectation:
        return validated(self.kind, self.arguments, self.kind.expectation_type)


def type_of(entry: dict[str, Any]) -> str:
    """An entry may also give its expectation's class name."""
    typed = str(next((value for key, value in entry.items() if key.lower() == "type"), "")).strip()
    return typed.lower() if "_" in typed else camel_to_snake(typed)


def standard_suite(name: str = STANDARD, **arguments: Any) -> ExpectationSuite:
    """The suite that `ge-spatial check` runs.

    Each argument, such as `column`, `id_column`, `layer_name`, `retirements`, `crs` or `feed`,
    goes to the expectations that take it.
    """
    return built(name, _given(_standard(), arguments))


def starter_suite(name: str, **arguments: Any) -> ExpectationSuite:
    """One of the suites in `expectations/`. Arguments are as for `standard_suite`."""
    return built(name, _given(load(name, None)[1], arguments))


def _given(drafts: list[Draft], arguments: dict[str, Any]) -> list[Draft]:
    ours = [draft for draft in drafts if draft.spatial]
    for argument, value in arguments.items():
        takers = [draft for draft in ours if argument in draft.kind.__fields__]
        if not takers:
            known = {field for draft in ours for field in draft.kind.__fields__}
            raise CheckError(f"The suite takes no {argument!r}. {suggestion(argument, known)}")
        for draft in takers:
            draft.arguments[argument] = value
    return drafts


def built(name: str, drafts: Iterable[Draft]) -> ExpectationSuite:
    return ExpectationSuite(name, [draft.build() for draft in drafts])


def starters() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("expectations").glob("*.json"))}


def load(suite: str, project: AbstractDataContext | None) -> tuple[str, list[Draft]]:
    """A suite's name and expectations. The project's own comes before a starter of that name."""
    saved = _saved(project) if project else {}
    starter = suite.lower().replace("-", "_").replace(" ", "_")
    if suite in saved:
        return suite, _drafts(saved[suite](), f"The suite {suite}")
    if starter == STANDARD:
        return STANDARD, _standard()
    path = starters().get(starter, Path(suite))
    if path.suffix.lower() != ".json":
        known = [STANDARD, *starters(), *saved]
        raise CheckError(f"There is no suite {suite!r}. {suggestion(suite, known)}")
    return path.stem, _drafts(path.read_bytes(), str(path))


def amended(drafts: Sequence[Draft], entries: Iterable[dict[str, Any]]) -> list[Draft]:
    """An entry changes the suite's expectation of its kind, removes it, or is added."""
    result, untouched = list(drafts), list(drafts)
    for change in map(Draft.of, entries):
        enabled = change.arguments.pop("enabled", True)
        old = next((draft for draft in untouched if change.overrides(draft)), None)
        if old is None:
            result += [change] * bool(enabled)
            continue
        untouched = [draft for draft in untouched if draft is not old]
        old.arguments |= change.arguments
        result = [draft for draft in result if enabled or draft is not old]
    return result


def _standard() -> list[Draft]:
    return [Draft(kind, {}) for kind in EXPECTATIONS.values() if kind.standard]


def _saved(project: AbstractDataContext) -> dict[str, Any]:
    """For each suite, a function that reads it as it is stored. GX would drop unknown types."""
    backend = project.expectations_store.store_backend
    keys = [key.to_tuple() for key in project.expectations_store.list_keys()]
    return {".".join(key): partial(backend.get, key) for key in keys}


def _drafts(text: bytes | str, what: str) -> list[Draft]:
    try:
        entries = [dict(entry) for entry in json.loads(text)["expectations"]]
    except json.JSONDecodeError as error:
        raise CheckError(f"{what} is not valid JSON: line {error.lineno}: {error.msg}.") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise CheckError(f'{what} is no GX suite: it needs a list of "expectations".') from None
    for entry in entries:
        if entry.get("severity") == "critical":  # GX writes its default out
            del entry["severity"]
    return [Draft.of(entry) for entry in entries]

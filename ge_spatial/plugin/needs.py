"""What each expectation asks of a delivery, and the one request that serves them all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ge_spatial.core.errors import CheckError, validated
from ge_spatial.core.settings import ScanSettings

Retirements = str | tuple[Any, ...]


@dataclass(frozen=True)
class Needs:
    expectation: str
    column: str
    domain: dict[str, Any]
    """GX's own description of the rows: the batch, and any row condition."""
    layer_name: str | None
    feed: bool | None
    uses_history: bool
    settings: dict[str, Any]
    """Fields of `ScanSettings`."""
    retirements: Retirements | None
    budget: float | None


def agreed(what: str, values: Iterable[Any]) -> Any:
    """The value that those who give one have in common, or None if nobody does."""
    given = list(dict.fromkeys(value for value in values if value is not None))
    if len(given) > 1:
        raise CheckError(
            f"The suite's expectations share one reading of the layer, but disagree on {what}: "
            f"{given[0]!r} and {given[1]!r}. Give them the same value, or give it only once."
        )
    return given[0] if given else None


def merged_settings(needs: Sequence[Needs], sample: float | None) -> ScanSettings:
    merged: dict[str, Any] = {"sample": sample}
    for name in dict.fromkeys(name for each in needs for name in each.settings):
        given = [each.settings[name] for each in needs if each.settings.get(name)]
        if not given:
            continue
        if isinstance(given[0], dict):
            merged[name] = {
                key: agreed(f"{name} of {key}", (each.get(key) for each in given))
                for key in dict.fromkeys(key for each in given for key in each)
            }
        elif isinstance(given[0], tuple) and name != "id_columns":
            merged[name] = tuple(dict.fromkeys(item for each in given for item in each))
        else:
            merged[name] = agreed(name, given)
    return validated(ScanSettings, merged)

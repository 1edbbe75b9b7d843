"""Numbers and lists as they are written in messages."""

from __future__ import annotations

from collections.abc import Sequence


def counted(number: int, noun: str = "feature", plural: str | None = None) -> str:
    """Such as "1 feature" or "4,200 features"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def agree(number: int, one: str, many: str) -> str:
    return one if number == 1 else many


def percent(share: float) -> str:
    """With enough digits that a small share is not 0%, and nearly all is not 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{100 * share:,.1f}".removesuffix(".0") + "%"


def length(value: float, unit: str) -> str:
    """A distance in metres or kilometres, or in the layer's own units."""
    if unit == "m" and value >= 1000:
        value, unit = value / 1000, "km"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = list(names) if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))

"""Values as the pages write them. Each of these is a filter in the templates."""

from __future__ import annotations

import json
import math
import re
from datetime import datetime, timezone

from pydantic import JsonValue

from ge_spatial.core.record import ACCEPT_HINT, Gauge
from ge_spatial.core.wording import length, percent

STATUS_WORDS = {
    "pass": "Passed",
    "warn": "Warning",
    "fail": "Failed",
    "not evaluated": "Not evaluated",
    "error": "Could not run",
}


def number(value: float) -> str:
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else "∞"
    if value == int(value) or abs(value) >= 1000:
        return f"{round(value):,}"
    return f"{value:.4g}" if abs(value) >= 1 else f"{value:.3g}"


def points(share: float) -> str:
    """A percentage without its sign, for a dense table. Only all is 100, and only none is 0."""
    value = 100 * share if share in (0, 1) else min(max(100 * share, 0.1), 99.9)
    return f"{value:.1f}".removesuffix(".0")


def exact(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def amount(value: float, unit: str) -> str:
    """A gauge's value or limit."""
    if unit == "share":
        if abs(value) < 0.01:
            return f"{round(100 * value, 4) + 0:.2g}%"
        return "−" * (value < 0) + percent(abs(value))
    if unit == "ratio":
        return f"{number(round(value, 2))}×"
    return number(value) if unit == "count" else length(round(value, 3), unit)


def side(gauge: Gauge) -> str:
    """Whether it is "over" or "under" its band, or nothing if it is within."""
    if gauge.high is not None and gauge.value > gauge.high + 1e-9:
        return "over"
    return "under" if gauge.low is not None and gauge.value < gauge.low - 1e-9 else ""


def against(gauge: Gauge) -> str:
    """How it stands to its band, such as "over the limit of 2%". Nothing if it has no band."""
    low, high = (None if v is None else amount(v, gauge.unit) for v in (gauge.low, gauge.high))
    if low and high:
        return f"{'outside' if side(gauge) else 'within'} {low} to {high}"
    if gauge.high == 0:
        return "none allowed"
    name = f"minimum of {low}" if low else f"limit of {high}"
    return f"{side(gauge) or ('meets' if low else 'within')} the {name}" if low or high else ""


def words(code: str) -> str:
    """A code or the name of a fact as a heading: "wrong_crs" is "Wrong CRS"."""
    text = re.sub(r"\b(crs|srid|url|http)\b", lambda m: m[0].upper(), code.replace("_", " "))
    return text[:1].upper() + text[1:]


def day(moment: datetime) -> str:
    moment = _utc(moment)
    return f"{moment.day} {moment:%b %Y}"


def instant(moment: datetime) -> str:
    return f"{day(moment)}, {_utc(moment):%H:%M} UTC"


def plain(message: str) -> str:
    """A message less the command that it may end with."""
    return message.partition(ACCEPT_HINT)[0]


def command(message: str) -> str:
    return message.partition(ACCEPT_HINT)[2]


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment

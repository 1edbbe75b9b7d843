"""A run's completeness, in ISO 19157's terms: what is in excess, missing and filled."""

from __future__ import annotations

from pydantic import BaseModel, JsonValue

from ge_spatial.core.record import Run

Figure = dict[str, JsonValue]


class Fill(BaseModel):
    field: str
    type: str
    rate: float
    filled: int
    applicable: int
    condition: str | None


class Completeness(BaseModel):
    commission: list[Figure]
    omission: list[Figure]
    """Each figure names its reference kind and extent. Empty where there was nothing to compare."""
    fill_rates: list[Fill]
    """The emptiest field comes first."""


def completeness(run: Run) -> Completeness:
    fills = [
        Fill(
            field=name,
            type=field.type,
            rate=field.fill_rate,
            filled=field.filled,
            applicable=field.applicable,
            condition=field.condition,
        )
        for name, field in run.profile.fields.items()
    ]
    return Completeness(
        commission=[*_repeats(run), *_recorded(run, "commission")],
        omission=[*_losses(run), *_recorded(run, "omission")],
        fill_rates=sorted(fills, key=lambda fill: fill.rate),
    )


def _recorded(run: Run, name: str) -> list[Figure]:
    facts = (check.facts.get(name) for check in run.checks)
    return [fact for fact in facts if isinstance(fact, dict)]


def _repeats(run: Run) -> list[Figure]:
    profile = run.profile
    figure: Figure = {"rows that repeat another": profile.repeated_rows}
    if profile.id_columns:
        figure["rows that repeat an id"] = profile.repeated_ids
    return [figure | {"measure": "4: duplicate feature instances"}]


def _losses(run: Run) -> list[Figure]:
    if run.changes is None:
        return []
    return [
        {
            "reference kind": f"prior version (run {run.reference})",
            "extent": "a sample of the layer" if run.profile.sample else "the whole layer",
            "expected": run.changes.retained + run.changes.unexplained,
            "missing": run.changes.unexplained,
            "measure": "6: missing items",
        }
    ]

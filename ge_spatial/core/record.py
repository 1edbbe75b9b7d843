"""The evidence of one run. Once stored, it never changes."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, JsonValue

from ge_spatial.core.changes import ChangeCounts
from ge_spatial.core.profile import Box, Position, Profile

Level = Literal["warn", "fail"]
Status = Literal["pass", "warn", "fail"]
Outcome = Literal["accepted", "refused", "backfill", "overtaken", "unjudged"]
"""A run's effect on history. A backfill is older than the reference; an overtaken run passed, but
another job moved the reference first; an unjudged run had no rule that uses history."""
ACCEPT_HINT = " If this is as it should be, run: "
"""What stands between a failing message and the command that accepts it."""


class Example(BaseModel):
    """One feature. Positions are as in the profile."""

    id: str
    """The feature's id, or "row 12" (counting from 1) where it has none."""
    position: Position | None = None
    bounds: Box | None = None
    reason: str | None = None
    fault: Position | None = None
    """Where on the feature the fault lies."""
    was: Position | None = None
    """Where the feature lay in the reference."""
    shape: dict[str, Any] | None = None
    """The faulty shape as a GeoJSON geometry, simplified if it is large."""


class Finding(BaseModel):
    expectation: str
    code: str
    level: Level
    message: str
    count: int
    """The true number of features concerned. `ids` and `examples` are capped."""
    ids: list[str] = []
    examples: list[Example] = []
    thresholds: dict[str, JsonValue] = {}
    explained_by: str | None = None
    """The code of the finding that this one follows from."""
    measure: str | None = None
    """The ISO 19157 measure that fits, if any."""


class NotEvaluated(BaseModel):
    expectation: str
    code: str
    message: str
    needs: int | None = None
    """How many more accepted deliveries the rule needs, where that is what it lacks."""


class Gauge(BaseModel):
    """A number that a rule watches, with the band that it had to stay in."""

    label: str
    value: float
    low: float | None = None
    high: float | None = None
    unit: Literal["count", "share", "ratio", "m", "units"] = "count"
    low_setting: str | None = None
    """The expectation's argument that sets `low`, in the same unit, so that it can be tuned."""
    high_setting: str | None = None
    hard: float | None = None
    """The value past which the rule fails whatever the settings are."""


class Check(BaseModel):
    """What one expectation saw."""

    expectation: str
    sentence: str
    status: Literal["pass", "warn", "fail", "not evaluated"]
    thresholds: dict[str, JsonValue]
    """Every argument in force, defaults included."""
    gauges: list[Gauge] = []
    facts: dict[str, JsonValue] = {}
    """Whatever else the rule wants on record."""


class Diagnosis(BaseModel):
    code: str
    message: str


class QuarantineCounts(BaseModel):
    """`clean + quarantined` is the delivery. The repaired rows are among the clean."""

    policy: Literal["reject", "repair"]
    clean: int
    repaired: int
    quarantined: int
    categories: dict[str, int]


class Provenance(BaseModel):
    source: str
    delivery: str | None
    published_at: datetime | None
    checked_at: datetime
    contract_version: str | None
    suite: str
    feed: bool
    read_only: bool
    report_only: bool
    by: str
    versions: dict[str, str]
    commit: str | None
    job: str | None
    validation: list[str]
    """The key of GX's own result for this run."""


class Run(BaseModel):
    name: str
    run: int | None
    """Counts from 1 for each layer. A read-only run has no number."""
    status: Status
    accepted: bool
    outcome: Outcome
    diagnosis: Diagnosis | None
    profile: Profile
    changes: ChangeCounts | None
    quarantine: QuarantineCounts | None
    findings: list[Finding]
    """In order of diagnosis."""
    known_faults: list[Finding]
    """Findings that a person has accepted. They do not count towards the status."""
    not_evaluated: list[NotEvaluated]
    checks: list[Check]
    changed_features: dict[str, list[Example]]
    """Capped examples of the features "added", "dropped", "moved", "quarantined" and "repaired",
    and of the "largest" changes."""
    rerun_of: int | None
    reference: int | None
    """The run that this one was matched against."""
    baseline: list[int]
    """The runs that the baselines were taken from."""
    gap: int
    notes: list[str]
    provenance: Provenance

    def summary(self) -> dict[str, Any]:
        """The evidence as plain JSON values, less what only a map or a later run needs."""
        unmapped = {"__all__": {"examples"}}
        return self.model_dump(
            mode="json",
            exclude={
                "changed_features": True,
                "findings": unmapped,
                "known_faults": unmapped,
                "profile": {
                    "density": True,
                    "crs_wkt": True,
                    "fields": {"__all__": {"codes", "code_counts", "tiles"}},
                },
            },
        )


class Acceptance(BaseModel):
    """A person's word on a failed run."""

    run: int
    by: str
    reason: str
    at: datetime


class ActionOutcome(BaseModel):
    action: str
    ok: bool
    message: str
    at: datetime
    facts: dict[str, JsonValue] = {}

"""One expectation's row on GX's validation page, read from what its result carries."""

from __future__ import annotations

from pydantic import BaseModel

from ge_spatial.core.record import Check, Finding, Gauge, NotEvaluated, Outcome
from ge_spatial.report import paths
from ge_spatial.report.charts import Chart, Reading, chart


class Earlier(BaseModel):
    run: int
    outcome: Outcome
    gauges: list[Gauge]


class ResultRow(BaseModel):
    """Has either a `check` or an `error`."""

    check: Check | None = None
    error: str | None = None
    findings: list[Finding] = []
    known_faults: list[Finding] = []
    not_evaluated: list[NotEvaluated] = []
    trend: list[Earlier] = []
    layer: str = ""
    run: int | None = None
    outcome: Outcome | None = None
    validation: list[str] | None = None
    """The key of GX's result, once the run is concluded."""

    @property
    def status(self) -> str:
        return self.check.status if self.check else "error"

    @property
    def passed(self) -> bool:
        return self.status == "pass" and not self.not_evaluated

    @property
    def chart(self) -> Chart | None:
        """The trend of the observed value, once there is an earlier one."""
        if not (self.check and self.check.gauges):
            return None
        gauge = self.check.gauges[0]
        earlier = [
            Reading(past.run, each, past.outcome == "refused")
            for past in self.trend
            for each in past.gauges
            if each.label == gauge.label
        ]
        now = Reading(self.run, gauge, self.outcome == "refused")
        return chart([*earlier, now]) if earlier else None

    @property
    def link(self) -> str | None:
        """The run's page, from GX's."""
        if not self.validation:
            return None
        page = paths.run_path(self.layer, self.run, self.validation)
        return f"{'../' * len(self.validation)}{paths.FOLDER}/{page}"

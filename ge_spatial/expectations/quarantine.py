"""More rows set aside than a delivery can spare."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.record import Gauge
from ge_spatial.core.verdict import Code, Observation, Pending
from ge_spatial.core.wording import agree, counted, listed, percent
from ge_spatial.plugin.expectation import Field, SpatialExpectation

OVER_BUDGET = Code("quarantine_over_budget", "warn", rank=85, refuses=False)


class ExpectQuarantineToBeWithinBudget(SpatialExpectation):
    """Expect the quarantine to set few rows aside. While it does, they do not fail the run."""

    max_share: float = Field(default=0.02, ge=0, le=1)
    """The share of rows that may be quarantined. Repaired rows do not count."""

    uses_history = False

    def sentence(self) -> str:
        return f"At most {percent(self.max_share)} of the rows may be quarantined."

    def scan_settings(self) -> dict[str, Any]:
        return {"budget": self.max_share}

    def judge(self, delivery: Delivery) -> Iterator[Observation]:
        sorting = delivery.quarantine
        if sorting is None:
            yield Pending(OVER_BUDGET, "needs the quarantine action in the checkpoint")
            return
        yield Gauge(
            label="Rows quarantined", value=sorting.share, high=self.max_share, unit="share"
        )
        if not delivery.excused:
            counts = sorting.counts()
            kinds = [f"{n:,} {name.replace('_', ' ')}" for name, n in counts.categories.items()]
            yield OVER_BUDGET(
                f"{counts.quarantined:,} of {counted(sorting.rows, 'row')} "
                f"({percent(sorting.share)}) {agree(counts.quarantined, 'belongs', 'belong')} in "
                f"quarantine, where {percent(self.max_share)} may: {listed(kinds)}. Hand them "
                "back to the supplier.",
                sorting.told(),
            )

"""Splitting a delivery into the rows that are fit to publish and those to hand back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from ge_spatial.actions.base import Done, SpatialAction
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError
from ge_spatial.core.quarantine import FamilyName, Policy, sort
from ge_spatial.core.record import ActionOutcome, QuarantineCounts
from ge_spatial.core.wording import counted
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.plugin.variables import substitute

if TYPE_CHECKING:
    from ge_spatial.sources.destinations import Destination


class QuarantineAction(SpatialAction):
    """Write the clean rows to one place, and add those with a bad geometry to another.

    Each is a .gpkg or .parquet file, or a PostGIS URL. `gs.outputs(result)["quarantine"]` has the
    counts.
    """

    type: Literal["quarantine"] = "quarantine"
    clean: str | None = None
    quarantine: str | None = None
    policy: Literal["reject", "repair"] = "reject"
    geometry_types: list[FamilyName] = []
    """Default: the type that three quarters of the shapes have, or else any."""
    grid_size: float | None = Field(default=None, gt=0)
    """Repairs are snapped to this grid, in the units of the CRS."""
    keep_single: bool = False
    """Whether a repair that breaks a shape into several parts is refused."""

    path_arguments = secret_arguments = ("clean", "quarantine")
    order = 10
    one_layer = True

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        if not (self.clean or self.quarantine):
            raise CheckError(
                "The quarantine needs a place for rows. Give clean, quarantine or both."
            )

    def prepare_delivery(self, delivery: Delivery) -> Delivery:
        from ge_spatial.actions.quarantine.holding import refuse_unfit

        places = set()
        for role, opening in self._destinations(delivery):
            with opening as destination:
                if role == "quarantine":
                    refuse_unfit(destination, delivery)
                if destination.place in places:
                    raise CheckError(
                        "The clean and the quarantined rows each need their own place."
                    )
                places.add(destination.place)
        types, repairs = tuple(self.geometry_types), self.policy == "repair"
        policy = Policy(repairs, types, self.grid_size, self.keep_single)
        return replace(delivery, quarantine=sort(delivery.source, delivery.measurement, policy))

    def act(self, inspection: Inspection, earlier: Sequence[ActionOutcome]) -> Done:
        from ge_spatial.actions.quarantine.holding import add_rows
        from ge_spatial.actions.quarantine.splitting import split

        delivery, run = inspection.delivery, inspection.run
        assert run
        assert run.quarantine
        if reason := _reason_to_hold_back(inspection):
            return Done(f"Nothing was written, because {reason}.", {"split": False})
        clean, set_aside = split(delivery, run, keep_clean=bool(self.clean))
        shown = {}
        for role, opening in self._destinations(delivery):
            with opening as destination:
                if role == "quarantine":
                    add_rows(destination, set_aside, delivery)
                else:
                    crs = delivery.measurement.crs.whole
                    destination.write(clean.schema, clean.batches, clean.geometry, crs)
                shown[role] = destination.shown
        return Done(_sentence(run.quarantine, shown), {"split": True, **shown}, run.quarantine)

    def _destinations(
        self, delivery: Delivery
    ) -> Iterator[tuple[str, AbstractContextManager[Destination]]]:
        """The quarantine comes first, so that no row is ever missing from both."""
        from ge_spatial.sources.destinations import open_destination

        sources = [delivery.source.origin]
        for role, address in (("quarantine", self.quarantine), ("clean", self.clean)):
            if address and not _writes_nothing(delivery):
                filled = substitute(address)
                yield (
                    role,
                    open_destination(filled, role=role, layer=delivery.name, sources=sources),
                )


def _writes_nothing(delivery: Delivery) -> str | None:
    reasons = {
        "the run was read-only": delivery.options.read_only,
        "only a sample was checked": delivery.options.sampled,
        "the delivery is older than the last accepted one": delivery.history.placement.backfill,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _reason_to_hold_back(inspection: Inspection) -> str | None:
    assert inspection.run
    outcome = inspection.run.outcome
    if outcome == "refused":
        return "the delivery was refused"
    if any(one.refuses for each in (inspection, *inspection.others) for one in each.assessments):
        return "a rule that uses history failed"
    if outcome == "overtaken":
        return "another job accepted a delivery meanwhile"
    return _writes_nothing(inspection.delivery)


def _sentence(counts: QuarantineCounts, shown: dict[str, str]) -> str:
    to = {role: f" in {place}" for role, place in shown.items()}
    repaired = f" ({counts.repaired:,} repaired)" if counts.repaired else ""
    return (
        f"{counted(counts.clean, 'clean row')}{repaired}{to.get('clean', '')}; "
        f"{counts.quarantined:,} quarantined{to.get('quarantine', '')}."
    )

"""When a delivery must not reach the table."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ge_spatial.core.errors import CheckError
from ge_spatial.core.labels import Labels, column, is_in, repeats
from ge_spatial.core.ledger import Entry
from ge_spatial.core.record import ActionOutcome
from ge_spatial.core.wording import agree, counted, percent
from ge_spatial.expectations.drops import MASS_WITHDRAWAL, is_mass_withdrawal
from ge_spatial.plugin.inspection import Inspection


def reason_to_hold_back(inspection: Inspection, earlier: Sequence[ActionOutcome]) -> str | None:
    run, options = inspection.run, inspection.delivery.options
    assert run
    reasons = {
        "the run failed": run.status == "fail",
        "another validation of the checkpoint failed": inspection.checkpoint_failed,
        "the delivery was refused": run.outcome == "refused",
        "the run was read-only": options.read_only,
        "only a sample was checked": options.sampled,
        "the quarantine has not kept the rows that it set aside": bool(run.quarantine)
        and not any(outcome.ok and outcome.facts.get("split") for outcome in earlier),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def refuse_unfit(inspection: Inspection, zooms: Sequence[int], files: Sequence[str | None]) -> None:
    """All that can be told without the table."""
    delivery = inspection.delivery
    profile, origin = delivery.profile, Path(delivery.source.origin)
    if delivery.feed:
        raise refusal("A feed's delivery is one slice, and a merge needs the whole layer.")
    if delivery.history.placement.backfill:
        raise refusal("This delivery is older than the last accepted one. Merge the latest.")
    if not profile.id_columns:
        raise refusal("A merge needs ids. Name the id column (--id, or id_column).")
    keys = delivery.measurement.snapshot.column("key")
    sorting = delivery.quarantine
    kept = np.delete(keys, column(sorting.set_aside, "place")) if sorting else keys
    if bad := int(np.count_nonzero(kept == 0)) + len(repeats(keys[keys != 0])):
        raise refusal(
            f"{counted(bad)} {agree(bad, 'has', 'have')} a null or repeated id, and each row of "
            "the table needs its own. Have them mended, or name more id columns."
        )
    if profile.other_srids and sorting is None:
        raise refusal("Some features are in another CRS than the layer's. Quarantine them.")
    if zooms and delivery.measurement.crs.unit != "m":
        raise refusal("Dirty tiles need a CRS that lies on the globe. Declare it (--crs).")
    for path in map(Path, filter(None, files)):
        if path.exists() and origin.exists() and path.samefile(origin):
            raise refusal(f"Writing {path} would replace the source. Name another file.")


def refuse_mass_withdrawal(
    inspection: Inspection, table: str, withdrawn: Labels, live: int, merged_place: int | None
) -> None:
    """`merged_place` is the place in this layer's history of the delivery that was merged last.

    What the deliveries accepted since then dropped has been judged already, and is not counted.
    """
    delivery = inspection.delivery
    placement = delivery.history.placement
    if MASS_WITHDRAWAL.name in placement.waived:
        return
    retired = [] if delivery.retirements is None else [delivery.retirements]
    if changes := delivery.changes:
        retired.append(changes.dropped.where(changes.dropped.column("retired")).column("key"))
    lost = int(np.count_nonzero(~is_in(withdrawn, np.concatenate([withdrawn[:0], *retired]))))
    if merged_place is not None:
        ledger = inspection.ledger
        since = (entry for entry in ledger.accepted if merged_place < entry.place < placement.place)
        vouched = {entry.place for entry in ledger.entries if entry.run in ledger.vouched}
        lost -= sum(_judged_drops(entry, entry.place in vouched) for entry in since)
    if is_mass_withdrawal(lost, live):
        raise refusal(
            f"{lost:,} of the {counted(live)} in {table} ({percent(lost / live)}) would be "
            "withdrawn with no retirement on record. Check that the delivery is complete and the "
            "table is the right one. If they are really gone, list them as retirements."
        )


def refusal(why: str) -> CheckError:
    return CheckError(f"Nothing was merged. {why}")


def _judged_drops(entry: Entry, vouched: bool) -> int:
    dropped, retired, retained = (
        int(entry.series.get(name, 0)) for name in ("dropped", "retired", "retained")
    )
    sound = vouched or not is_mass_withdrawal(dropped - retired, retained + dropped)
    return dropped if sound else retired

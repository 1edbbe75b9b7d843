"""One reading of one layer: scanned once, placed in its history, matched with its reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core.assessment import Assessment
from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError
from ge_spatial.core.history import ENOUGH, History, stamps
from ge_spatial.core.ledger import Identity, Ledger, Placement
from ge_spatial.core.names import find_column, require_column
from ge_spatial.core.options import RunOptions
from ge_spatial.core.profile import Profile
from ge_spatial.core.record import ActionOutcome, Run
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Snapshot
from ge_spatial.core.source import Source
from ge_spatial.core.urls import file_name
from ge_spatial.plugin.batches import CALENDAR, OpenedBatch
from ge_spatial.plugin.needs import Needs, agreed, merged_settings
from ge_spatial.plugin.project import is_installed, open_store, refuse_lost_history
from ge_spatial.plugin.running import current
from ge_spatial.sources.tables import read_ids
from ge_spatial.store import Store
from ge_spatial.store.snapshots import Staged

RETIREMENTS = "retirements"
"""The kind under which a run's retired ids are kept, to be carried forward if it is refused."""


@dataclass(eq=False)
class Inspection:
    """A delivery on its way through a checkpoint. Actions find it on the results."""

    delivery: Delivery
    batch: OpenedBatch
    expectations: frozenset[str]
    store: Store | None
    """None in a project without `install`."""
    scope: str
    ledger: Ledger
    location: tuple[str, ...]
    """The options that lead a command to this history."""
    staged: Staged | None
    """The snapshot, if the store is writing it already."""
    assessments: list[Assessment] = field(default_factory=list)
    run: Run | None = None
    """Set once every expectation has spoken."""
    actions: list[ActionOutcome] = field(default_factory=list)
    outputs: dict[str, Any] = field(default_factory=dict)
    """What each action gives to Python callers, by its name."""
    others: list[Inspection] = field(default_factory=list)
    """The checkpoint's other readings of the same source. Actions find this set."""
    checkpoint_failed: bool = False

    def __deepcopy__(self, _: object) -> Inspection:
        return self


def inspect(batch: OpenedBatch, needs: Sequence[Needs]) -> Inspection:
    options = current().options
    settings = merged_settings(needs, options.sample)
    store = open_store(batch.context, options.store) if is_installed(batch.context) else None
    if store and batch.context.root_directory and not options.new_history:
        refuse_lost_history(store)
    scope = _scope(batch, needs[0], options)
    name = _name(agreed("layer_name", (n.layer_name for n in needs)), batch, scope, store)
    ledger = store.ledger(name) if store else Ledger()
    feed = _is_feed(batch, needs, options, ledger)
    retirements = _retirements(needs, settings)
    held: dict[int, Snapshot | None] = {}
    if store and ledger.reference and not feed:
        past = store.runs(name, [entry.run for entry in ledger.accepted[-ENOUGH:]])
        settings = settings.model_copy(update={"stamps": stamps([run.profile for run in past])})
        held[ledger.reference.run] = store.snapshot(name, ledger.reference.run)

    kept_in = None if feed or options.read_only else store
    measurement = batch.engine.scan(
        batch.source, settings, next(iter(held.values()), None), kept_in
    )

    identity = _identity(batch, measurement.profile, options)
    history, reference, carried = History(Ledger().place(identity), None, [], {}, {}), None, None
    if store:
        ledger, placement, reference = _place(store, name, identity, feed, held)
        history = store.history(name, ledger, placement)
        carried = store.keys(name, [entry.run for entry in placement.refused]).get(RETIREMENTS)
    _refuse_unknown_columns(batch.source, measurement.profile, history, ledger)
    changes, staged = None, None
    if reference is not None:
        if kept_in and (leaving := current().leaving):  # a checkpoint is running, and will record
            staged = kept_in.stage(name, measurement.snapshot)
            leaving.callback(staged.discard)
        lists = [keys for keys in (retirements, carried) if keys is not None]
        retired = np.concatenate(lists) if lists else None
        changes = batch.engine.match(reference, measurement.snapshot, retired)
    delivery = Delivery(
        name=name,
        source=batch.source,
        settings=settings,
        options=options,
        identity=identity,
        feed=feed,
        checked_at=datetime.now(timezone.utc),
        measurement=measurement,
        history=history,
        changes=changes,
        retirements=retirements,
        budget=agreed("the quarantine's budget", (each.budget for each in needs)),
    )
    for prepare in current().preparations:
        delivery = prepare(delivery)
    expectations = frozenset(each.expectation for each in needs)
    return Inspection(delivery, batch, expectations, store, scope, ledger, _location(batch), staged)


def _location(batch: OpenedBatch) -> tuple[str, ...]:
    if (given := current().location) is not None:
        return given
    root = batch.context.root_directory
    return (
        () if not root or Path(root).parent == Path.cwd() else ("--project", str(Path(root).parent))
    )


def _scope(batch: OpenedBatch, needs: Needs, options: RunOptions) -> str:
    """Which part of the data this is. A part never shares history with the whole."""
    condition = needs.domain.get("row_condition")
    parts = (
        batch.partition and f"by {', '.join(batch.partition)}",
        condition and f"where {condition!r}",
        options.sampled and f"sample of {options.sample:g}",
    )
    return "; ".join(str(part) for part in parts if part)


def _name(given: str | None, batch: OpenedBatch, scope: str, store: Store | None) -> str:
    name, layers = given or batch.default_name, store.layers() if store else {}
    if layers and not given and name not in layers and (other := batch.other_name()) in layers:
        name = str(other)
    taken_for = layers.get(name, scope)
    return name if taken_for == scope else f"{name} ({scope or 'whole'})"


def _is_feed(
    batch: OpenedBatch, needs: Sequence[Needs], options: RunOptions, ledger: Ledger
) -> bool:
    last = ledger.entries[-1].feed if ledger.entries else None
    said = (options.feed, agreed("feed", (each.feed for each in needs)), last)
    feed = next((word for word in said if word is not None), None)
    if feed is None and batch.partition and any(each.uses_history for each in needs):
        raise CheckError(
            "This batch is one partition, so say what a partition is: feed=True if each is a new "
            "slice, or feed=False if each is a full version of the layer. Set it on any spatial "
            "expectation of the suite, or with gs.run_options."
        )
    return bool(feed)


def _retirements(needs: Sequence[Needs], settings: ScanSettings) -> NDArray[np.uint64] | None:
    listed = agreed("retirements", (each.retirements for each in needs))
    if listed is None:
        return None
    if not settings.id_columns:
        raise CheckError("Retirements are ids, so name the id column too (--id, or id_column).")
    return np.asarray(read_ids(listed, settings.id_columns)["key"].to_numpy(), np.uint64)


def _identity(batch: OpenedBatch, profile: Profile, options: RunOptions) -> Identity:
    partition = ", ".join(f"{name}={value}" for name, value in batch.partition.items())
    return Identity(
        key=options.delivery or partition or None,
        file=file_name(batch.source.origin),
        content=profile.content_digest,
        published_at=options.published_at,
        contract_major=options.contract_major,
        period=[int(batch.partition[unit]) for unit in CALENDAR if unit in batch.partition],
    )


def _place(
    store: Store, name: str, identity: Identity, feed: bool, held: dict[int, Snapshot | None]
) -> tuple[Ledger, Placement, Snapshot | None]:
    """Find the reference now that the content is known. Other jobs may be moving it meanwhile."""
    ledger = store.ledger(name)
    while True:
        placement = ledger.place(identity)
        reference = placement.reference
        if feed or reference is None or reference.feed:
            return ledger, placement, None
        snapshot = held.get(reference.run)
        if snapshot is None:
            held.clear()
            snapshot = store.snapshot(name, reference.run)
        if snapshot is not None:
            return ledger, placement, snapshot
        ledger, stale = store.ledger(name), ledger
        if ledger == stale:
            raise CheckError(
                f"The store has lost the features of run {reference.run}, the reference of "
                f"{name}. Restore it from a backup, or start a new history under another name."
            )


def _refuse_unknown_columns(
    source: Source, profile: Profile, history: History, ledger: Ledger
) -> None:
    """A named column that the layer has never had is a typing mistake. A lost one is a finding."""
    seen = [name.removeprefix("fill:") for entry in ledger.entries for name in entry.series]
    if before := history.reference and history.reference.profile:
        seen += [*before.fields, *before.absent_columns, *before.private_fields]
    for name in profile.absent_columns if profile.rows else []:
        if find_column(name, list(set(seen))) is None and name.casefold() not in seen:
            require_column(name, source.schema.names, "column")

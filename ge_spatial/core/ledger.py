"""A layer's runs in brief, and where a new delivery stands among them.

The reference is not stored anywhere: it follows from the runs and the acceptances, both of which
are only ever appended to.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from pydantic import BaseModel

from ge_spatial.core.errors import CheckError
from ge_spatial.core.record import Acceptance, Gauge, Outcome, Status

REFUSED_SNAPSHOTS = 3
"""How many refused runs keep their snapshot, and so can still be accepted."""


class Identity(BaseModel):
    """What tells one delivery from another."""

    key: str | None
    file: str
    """The name of the file or table, without its folder: a retry may run in another one."""
    content: str
    published_at: datetime | None
    contract_major: int | None
    period: list[int] = []
    """The year, month and day of a partition, as far as it has them."""

    def repeats(self, other: Identity) -> bool:
        mine = (self.file, self.content, self.published_at)
        return mine == (other.file, other.content, other.published_at)


class Entry(BaseModel):
    """The part of a run that is cheap enough to load for a layer's whole life."""

    run: int
    place: int
    """The delivery's number. Its reruns share it."""
    identity: Identity
    suite: str
    feed: bool
    checked_at: datetime
    status: Status
    outcome: Outcome
    clean: bool
    """Whether no rule refused it. Report-only accepts a run that is not clean."""
    diagnosis: str | None
    codes: list[str]
    series: dict[str, float]
    """Such as "rows", "dropped" and "fill:owner"."""
    gauges: dict[str, list[Gauge]]
    """By expectation."""

    @property
    def time(self) -> datetime:
        return self.identity.published_at or self.checked_at


@dataclass(frozen=True)
class Placement:
    """Where a delivery stands, and so what it is judged against."""

    place: int
    backfill: bool
    reference: Entry | None
    accepted: list[Entry]
    """The accepted deliveries before it since the baselines last restarted, oldest first."""
    refused: list[Entry]
    """The runs of the deliveries refused since the reference."""
    reruns: list[Entry]
    """The earlier runs of this same delivery."""
    waived: frozenset[str]
    """The codes that a person has accepted for this very content."""

    @property
    def gap(self) -> int:
        return 1 + len({entry.place for entry in self.refused})


@dataclass(frozen=True)
class Ledger:
    entries: Sequence[Entry] = ()
    acceptances: Sequence[Acceptance] = ()

    @cached_property
    def vouched(self) -> frozenset[int]:
        """The runs that a person has accepted."""
        return frozenset(acceptance.run for acceptance in self.acceptances)

    @cached_property
    def deliveries(self) -> dict[int, list[Entry]]:
        places = defaultdict(list)
        for entry in self.entries:
            places[entry.place].append(entry)
        return dict(places)

    @cached_property
    def accepted(self) -> list[Entry]:
        """The run that stands for each accepted delivery, oldest first."""
        standing = (self._standing(runs) for runs in self.deliveries.values())
        return [entry for entry in standing if entry]

    @property
    def reference(self) -> Entry | None:
        return self.accepted[-1] if self.accepted else None

    def place(self, identity: Identity) -> Placement:
        place = self._place_of(identity)
        reruns = self.deliveries.get(place, [])
        same = [entry for entry in reruns if entry.identity.content == identity.content]
        waived = frozenset(code for e in same if e.run in self.vouched for code in e.codes)
        before = [entry for entry in self.accepted if entry.place < place]
        if self._is_backfill(identity, place):
            return Placement(place, True, None, [], [], reruns, waived)
        reference = before[-1] if before else None
        since = reference.place if reference else 0
        refused = [e for e in self.entries if since < e.place < place and e.outcome == "refused"]
        accepted = self._since_restart(before, identity.contract_major)
        return Placement(place, False, reference, accepted, refused, reruns, waived)

    def overrules(self, placement: Placement, identity: Identity, suite: str) -> Entry | None:
        """The run in which another suite refused this very content, if that still stands."""
        same = [e for e in placement.reruns if e.identity.content == identity.content]
        return next((entry for entry in self._refusals(same) if entry.suite != suite), None)

    def acceptable(self, run: int | None) -> Entry:
        """The run that a person means to accept: that one, or else the latest that failed."""
        failed = [e for e in self.entries if e.status == "fail" or e.outcome == "refused"]
        entry = next((e for e in reversed(failed) if run in (None, e.run)), None)
        if entry is None:
            which = "No run has failed" if run is None else f"Run {run} is not a failed run"
            raise CheckError(f"{which}, so there is nothing to accept. See `ge-spatial history`.")
        if entry.run in self.vouched:
            raise CheckError(f"Run {entry.run} is accepted already; there is nothing more to do.")
        latest = self.reference
        if entry.outcome == "refused" and latest and latest.run > entry.run:
            raise CheckError(
                f"Run {entry.run} cannot become the reference, because run {latest.run} has been "
                "accepted since. If its delivery is the right one, check it again and accept that."
            )
        return entry

    def snapshots_needed(self) -> set[int]:
        """The reference, the one before it (for reruns), and the last few that could yet be it."""
        waiting = [entry for entry in self.entries if entry.outcome in ("refused", "overtaken")]
        return {entry.run for entry in (*self.accepted[-2:], *waiting[-REFUSED_SNAPSHOTS:])}

    def _place_of(self, identity: Identity) -> int:
        if identity.key is not None:
            same = [entry for entry in self.entries if entry.identity.key == identity.key]
        else:
            current = [entry for entry in self.entries if entry.outcome != "backfill"]
            latest = (*current[-1:], *self.entries[-1:])
            same = [entry for entry in latest if identity.repeats(entry.identity)]
        return same[0].place if same else len(self.deliveries) + 1

    def _is_backfill(self, identity: Identity, place: int) -> bool:
        if self.reference is None:
            return False
        if place <= self.reference.place:
            # The snapshot before the reference is kept for reruns of the latest delivery only.
            later = [e for e in self.entries if e.place > place and e.outcome != "backfill"]
            return bool(later)
        latest = self.reference.identity
        if identity.published_at and latest.published_at:
            return identity.published_at < latest.published_at
        return bool(identity.period) and identity.period < latest.period

    def _refusals(self, runs: Sequence[Entry]) -> list[Entry]:
        """Among runs of one content: each suite's last word, where that is no."""
        if any(e.run in self.vouched and e.outcome == "refused" for e in runs):
            return []
        judged = [entry for entry in runs if entry.outcome in ("accepted", "refused")]
        last = {entry.suite: entry for entry in judged}
        return [entry for entry in last.values() if not entry.clean and entry.outcome == "refused"]

    def _standing(self, runs: Sequence[Entry]) -> Entry | None:
        for entry in reversed(runs):
            same = [other for other in runs if other.identity.content == entry.identity.content]
            if self._restarts(entry) or (entry.outcome == "accepted" and not self._refusals(same)):
                return entry
        return None

    def _restarts(self, entry: Entry) -> bool:
        return entry.run in self.vouched and entry.outcome == "refused"

    def _since_restart(self, accepted: list[Entry], contract_major: int | None) -> list[Entry]:
        start, major = 0, None
        for index, entry in enumerate(accepted):
            stated = entry.identity.contract_major
            by_hand = any(self._restarts(run) for run in self.deliveries[entry.place])
            if by_hand or _is_new(stated, major):
                start = index
            major = major if stated is None else stated
        return [] if _is_new(contract_major, major) else accepted[start:]


def _is_new(stated: int | None, before: int | None) -> bool:
    return stated is not None and before is not None and stated != before

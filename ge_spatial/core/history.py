"""The past as a rule sees it, and what is usual in it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core.ledger import Entry, Placement
from ge_spatial.core.profile import Profile
from ge_spatial.core.record import Run

WINDOW = 14
"""A baseline is the median of this many accepted deliveries."""
ENOUGH = 5
"""And it needs at least this many."""
MEMORY = 52
"""Bursts are rare, so they are remembered for this many."""

Keys = Mapping[str, NDArray[np.uint64]]
"""Hashes that name faults or features from one run to the next, by kind."""


@dataclass(frozen=True)
class History:
    """Never includes the delivery being judged, nor an earlier run of it."""

    placement: Placement
    reference: Run | None
    recent: Sequence[Run]
    """The last `WINDOW` accepted deliveries since the baselines restarted, oldest first."""
    known: Keys
    """The faults that a person has accepted."""
    inherited: Keys
    """The faults that the reference had."""

    @property
    def gap(self) -> int:
        return self.placement.gap

    @property
    def settled(self) -> bool:
        """Whether there are enough deliveries for a baseline."""
        return len(self.recent) >= ENOUGH

    def baseline(self, value: Callable[[Run], float | None]) -> float | None:
        """The median over the recent deliveries. The first of all has no changes to give."""
        values = [number for run in self.recent if (number := value(run)) is not None]
        return median(values) if self.settled and len(values) >= ENOUGH - 1 else None

    def series(self, name: str) -> list[float]:
        """A number of `Entry.series` for each accepted delivery since the restart that has it."""
        return [entry.series[name] for entry in self.placement.accepted if name in entry.series]

    def rates(self, count: Callable[[Entry], float | None]) -> list[float]:
        """A count of changes, for each feature and delivery. Faulty deliveries teach nothing."""
        return [
            number / max(before.series["rows"], 1) / (entry.place - before.place)
            for before, entry in pairwise(self.placement.accepted[-MEMORY - 1 :])
            if entry.clean and (number := count(entry)) is not None
        ]


def facts(run: Run | None, name: str) -> list[Any]:
    """What that run's rules put on record under this name."""
    return [check.facts[name] for check in (run.checks if run else []) if name in check.facts]


def high_water(series: Sequence[float]) -> tuple[float, int] | None:
    """The highest baseline there has been, and how many values came before it was reached."""
    ends = range(ENOUGH, len(series) + 1)
    marks = [(median(series[max(0, end - WINDOW) : end]), end - 1) for end in ends]
    return max(marks, key=lambda mark: mark[0], default=None)


def runner_up(values: Sequence[float]) -> float:
    """The second largest: what has happened twice is a habit, and once may have been a fault."""
    return sorted(values)[-2] if len(values) > 1 else 0


def ceiling(counts: Sequence[float]) -> float:
    """The most to expect next of counts that may come in bursts."""
    if len(counts) < ENOUGH - 1:
        return 0
    habit = runner_up(counts)
    logs = np.log(np.minimum(counts, habit) + 2)
    return max(2 * habit, math.exp(logs.mean() + (3 + 4 / len(logs)) * logs.std(ddof=1)) - 2)


def jitter(series: Sequence[float], lag: int = 1) -> float:
    """The usual size of a step between values `lag` apart, as a standard deviation."""
    values = np.asarray(series, np.float64)
    steps = np.abs(values[lag:] - values[:-lag])
    return math.sqrt(np.mean(np.minimum(steps, runner_up(list(steps))) ** 2)) if len(steps) else 0


def stamps(profiles: Sequence[Profile]) -> tuple[str, ...]:
    """The fields that every export rewrites, going by these successive deliveries.

    A time gives itself away at once. A batch number must have changed twice.
    """
    rewritten: Counter[str] = Counter()
    for before, after in pairwise(profiles):
        for name, new in after.fields.items():
            old, timed = before.fields.get(name), new.type in ("date", "time")
            everywhere = new.filled == after.rows > 1 and (timed or new.distinct == 1)
            if everywhere and old and old.codes and new.codes and not {*old.codes} & {*new.codes}:
                rewritten[name] += 1
    return tuple(
        name
        for name, field in (profiles[-1].fields.items() if profiles else ())
        if rewritten[name] >= max((len(profiles) - 1) / 2, 1 + (field.type not in ("date", "time")))
    )

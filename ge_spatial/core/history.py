"""The past as a rule sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ge_spatial.core.ledger import Placement
from ge_spatial.core.record import Run

WINDOW = 14
"""A baseline is the median of this many accepted deliveries."""
ENOUGH = 5
"""And it needs at least this many."""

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

    def baseline(self, value: Callable[[Run], float | None]) -> float | None:
        """The median over the recent deliveries that have the value, if there are enough."""
        values = [number for run in self.recent if (number := value(run)) is not None]
        return float(np.median(values)) if len(values) >= ENOUGH else None

    def series(self, name: str) -> list[float]:
        """A number of `Entry.series` for each accepted delivery since the restart that has it."""
        return [entry.series[name] for entry in self.placement.accepted if name in entry.series]


def high_waters(series: Sequence[float]) -> NDArray[np.float64]:
    """For each value, the highest baseline up to and with it; NaN until there is one."""
    marks = np.full(len(series), np.nan)
    if len(series) >= ENOUGH:
        padded = np.concatenate([np.full(WINDOW - ENOUGH, np.nan), series])
        windows = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)
        marks[ENOUGH - 1 :] = np.maximum.accumulate(np.nanmedian(windows, axis=1))
    return marks

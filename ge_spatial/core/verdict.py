"""What a rule can say: an alert, that it cannot judge yet, or a number for the record."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ge_spatial.core.features import Features
from ge_spatial.core.record import Gauge, Level


@dataclass(frozen=True)
class Code:
    """A kind of finding. It is declared beside the rule that raises it."""

    name: str
    level: Level
    rank: int
    """The lowest rank among a run's worst findings is its diagnosis."""
    explains: tuple[str, ...] = ()
    """Codes that follow from this one, and are folded under it. "*" is all of a higher rank."""
    despite: tuple[str, ...] = ()
    """Codes that do not explain this one, whatever they say."""
    refuses: bool = True
    """Whether failing keeps the delivery out of the history."""
    floor: bool = False
    """Whether it fails whatever severity the user sets."""
    measure: str | None = None
    """The ISO 19157:2013 measure that fits."""

    def __call__(self, message: str, about: Features | int = 0, **changes: Any) -> Alert:
        """Raise it, about some features or a bare count. `changes` override the code's fields."""
        code = replace(self, **changes)
        if isinstance(about, Features):
            return Alert(code, message, about.total, about)
        return Alert(code, message, about, None)


@dataclass(frozen=True)
class Alert:
    code: Code
    message: str
    """The cause, the numbers in features, and what to do next."""
    count: int
    features: Features | None
    """Columns `reason`, `fault_x`, `fault_y`, `wkb`, `old_x` and `old_y` are shown if present."""


@dataclass(frozen=True)
class Pending:
    """A code that could not be evaluated. It blocks nothing, and is never shown as passed."""

    code: Code
    message: str
    needs: int | None = None


@dataclass(frozen=True)
class Faults:
    """Faulty features, sorted by whether a person has accepted them. A rule yields this whole."""

    code: Code
    open: Features
    """Adds the column `new`."""
    known: Features
    new: int
    """How many of the open ones the reference did not have."""
    keys: NDArray[np.uint64]
    has_reference: bool

    def alert(self, message: str, **changes: Any) -> Alert:
        """The new ones are listed first. With none, any other failure is the greater news."""
        listed = Features(self.open.total, self.open.table.sort_by([("new", "descending")]))
        return self.code(message, listed, rank=self.code.rank + 600 * (not self.new), **changes)

    @property
    def age(self) -> str:
        """A clause that tells the new faults from the old."""
        if not self.has_reference:
            return ""
        if 0 < self.new < self.open.total:
            return f", {self.new:,} of them new"
        return ", new in this delivery" if self.new else ", as in the last accepted delivery"


@dataclass(frozen=True)
class Fact:
    """Something for the record that is neither a finding nor a gauge."""

    name: str
    value: Any


@dataclass(frozen=True)
class Remark:
    """A sentence for the run's notes. It alerts nobody."""

    text: str


Observation = Alert | Pending | Faults | Gauge | Fact | Remark


def labelled(before: str, values: Any, after: str = "") -> pa.Array:
    """A reason for each feature, with its own id or number in it."""
    texts = pa.array(values).cast(pa.string())
    return pc.binary_join_element_wise(before, texts, after, "")

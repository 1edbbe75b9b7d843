"""Conditions on rows, as users type them in SQL or for pandas. They can never run code."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ge_spatial.core.errors import CheckError
from ge_spatial.core.names import require_column


class Condition:
    """A row meets a condition only where it is true. Unknown, as from a null, is false."""

    def __init__(self, text: str) -> None:
        from ge_spatial.core.condition_parser import Parsed  # sqlglot is slow to import

        self.text = text
        self._shown = repr(text if len(text) < 200 else text[:200] + "…")
        try:
            self._parsed = Parsed(text)
        except CheckError as error:
            raise CheckError(f"The condition {self._shown} cannot be read: {error}") from None

    def absent(self, columns: Sequence[str]) -> list[str]:
        """The columns that it needs and that are not among these."""
        return self._parsed.absent(columns)

    def mask(self, batch: pa.RecordBatch) -> NDArray[np.bool_]:
        try:
            for name in self.absent(batch.schema.names):
                require_column(name, batch.schema.names, "column")
            return self._parsed.mask(batch)
        except (CheckError, pa.ArrowException) as error:
            raise CheckError(f"The condition {self._shown} cannot be applied: {error}") from None

    def __reduce__(self) -> tuple[type[Condition], tuple[str]]:
        return Condition, (self.text,)

"""What a command has to tell about one delivery."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ge_spatial.core.record import ActionOutcome, Run, Status


@dataclass(frozen=True)
class Checked:
    run: Run
    actions: list[ActionOutcome] = field(default_factory=list)
    outputs: dict[str, Any] = field(default_factory=dict)
    """What each action gives to Python callers, by its name."""
    docs: Path | None = None
    """The run's page."""

    @property
    def status(self) -> Status:
        """The data's, whatever became of the actions."""
        return self.run.status

    def summary(self) -> dict[str, Any]:
        """The line that `--format json` prints."""
        return self.run.summary() | {
            "actions": [outcome.model_dump(mode="json") for outcome in self.actions],
            "docs": self.docs and str(self.docs),
        }

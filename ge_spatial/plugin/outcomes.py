"""Doing something about a recorded run, and keeping what came of it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from ge_spatial.core.errors import CheckError, explained
from ge_spatial.core.record import ActionOutcome
from ge_spatial.plugin.inspection import Inspection

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Done:
    message: str
    """One sentence for the user."""
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values for the record."""
    value: Any = None
    """For Python callers, through `gs.outputs`."""


def attempt(
    inspection: Inspection, name: str, act: Callable[[Inspection, Sequence[ActionOutcome]], Done]
) -> ActionOutcome:
    try:
        ok, done = True, act(inspection, tuple(inspection.actions))
    except Exception as error:
        ok, done = False, Done(explained(error))
    now = datetime.now(timezone.utc)
    outcome = ActionOutcome(action=name, ok=ok, message=done.message, at=now, facts=done.facts)
    try:
        if inspection.store and inspection.run and inspection.run.run:
            inspection.store.append(inspection.run.name, inspection.run.run, outcome)
    except CheckError as error:
        outcome.ok, outcome.message = False, f"{outcome.message} That was not recorded. {error}"
    if not outcome.ok:
        _log.error("The action %s failed. %s", name, outcome.message)
    inspection.actions.append(outcome)
    if done.value is not None:
        inspection.outputs[name] = done.value
    return outcome

"""The base of our checkpoint actions. One that fails is recorded, and the others still run."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from great_expectations.checkpoint import (
    ActionContext,
    CheckpointResult,
    UpdateDataDocsAction,
    ValidationAction,
)

from ge_spatial.core.delivery import Delivery
from ge_spatial.core.errors import CheckError
from ge_spatial.core.record import ActionOutcome
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.plugin.outcomes import Done, attempt
from ge_spatial.plugin.results import could_run, data_status, inspections
from ge_spatial.plugin.site import update_site
from ge_spatial.plugin.variables import has_password

__all__ = ["Done", "SpatialAction"]


class SpatialAction(ValidationAction):
    """A subclass gives its `type`, its arguments and `act`."""

    name: str = ""
    """Default: its type."""

    path_arguments: ClassVar[tuple[str, ...]] = ()
    """Arguments that may be files, which a checkpoint file gives relative to itself."""
    secret_arguments: ClassVar[tuple[str, ...]] = ()
    """Arguments that may hold a password. Read them through `plugin.variables.substitute`."""
    one_layer: ClassVar[bool] = False
    """Whether it writes to one place, and so must not be given several layers."""
    of_whole_sources: ClassVar[bool] = True
    """Whether rows under a condition are passed over where their whole source was checked too."""
    order: ClassVar[int] = 50
    """The command line runs actions from the lowest order up."""

    @abstractmethod
    def act(self, inspection: Inspection, earlier: Sequence[ActionOutcome]) -> Done:
        """Called for each run, passed or failed, with `inspection.run` set.

        Raise CheckError to fail. To hold back on purpose, return a `Done` that says why.
        """

    def prepare_delivery(self, delivery: Delivery) -> Delivery:
        """Called before the rules. A CheckError here stops the run, and nothing is recorded."""
        return delivery

    def __init__(self, **arguments: Any) -> None:
        for name, value in arguments.items():
            if isinstance(value, os.PathLike):
                arguments[name] = os.fspath(value)
            elif name in self.secret_arguments and has_password(str(value)):
                raise CheckError(
                    f"{name} has a password, and would be saved with the checkpoint. Put the "
                    f'address in a variable, and give {name}="${{THE_VARIABLE}}".'
                )
        super().__init__(**arguments)
        self.name = self.name or self.type

    def run(
        self, checkpoint_result: CheckpointResult, action_context: ActionContext | None = None
    ) -> dict[str, Any]:
        found = inspections(checkpoint_result)
        if could_run(checkpoint_result) and not (found and all(each.run for each in found)):
            raise CheckError(
                f"The action {self.name} needs a recorded run. Call ge_spatial.install(context) "
                "once, and put at least one spatial expectation in the suite."
            )
        recorded = [each for each in found if each.run]
        failed = data_status(checkpoint_result) == "fail"
        for each in recorded:
            origin, each.checkpoint_failed = each.delivery.source.origin, failed
            each.others = [
                o for o in recorded if o is not each and o.delivery.source.origin == origin
            ]
        chosen = self._chosen(recorded)
        act = _refuse_several if self.one_layer and len(chosen) > 1 else self.act
        outcomes = {each.delivery.name: attempt(each, self.name, act) for each in chosen}
        if action_context and action_context.filter_results(UpdateDataDocsAction):
            # GX updates Data Docs before any other action, and so before this outcome.
            for store in (each.store for each in recorded[:1] if each.store):
                update_site(self._data_context, store)
        return {name: outcome.model_dump(mode="json") for name, outcome in outcomes.items()}

    def _chosen(self, recorded: list[Inspection]) -> list[Inspection]:
        if self.of_whole_sources:
            recorded = [
                each
                for each in recorded
                if not each.batch.conditioned
                or all(other.batch.conditioned for other in each.others)
            ]
        by_delivery = {(each.delivery.name, each.delivery.identity.key): each for each in recorded}
        return list(by_delivery.values()) if self.one_layer else recorded


def _refuse_several(inspection: Inspection, earlier: Sequence[ActionOutcome]) -> Done:
    raise CheckError(
        "This action writes one layer, and the checkpoint has several, so nothing was written. "
        "Give each layer a checkpoint of its own."
    )

"""Turning a full delivery into an incremental update of a PostGIS table."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from ge_spatial.actions.base import Done, SpatialAction
from ge_spatial.actions.merge.feed import ChangeFeed
from ge_spatial.actions.merge.guards import reason_to_hold_back, refuse_unfit
from ge_spatial.core.drafts import write_whole
from ge_spatial.core.errors import CheckError
from ge_spatial.core.record import ActionOutcome
from ge_spatial.core.web_tiles import MOST_ZOOM
from ge_spatial.plugin.inspection import Inspection
from ge_spatial.plugin.variables import substitute


class MergeAction(SpatialAction):
    """Write to a table only the features in which a delivery differs from it.

    `gs.outputs(result)["merge"]` is the `ChangeFeed`.
    """

    type: Literal["merge"] = "merge"
    into: str
    """The database's URL, or a ${VARIABLE} that holds it."""
    table: str
    """As "table" or "schema.table". It is created on first use."""
    zooms: list[int] = []
    """The zoom levels to list dirty tiles for."""
    changes: str | None = None
    """A file for the change feed, as JSON."""
    tiles: str | None = None
    """A file for the dirty tiles, one z/x/y on each line."""
    adopt: bool = False
    """Whether a table that no merge of this layer created may be altered and merged into."""

    path_arguments = ("changes", "tiles")
    secret_arguments = ("into",)
    one_layer = True

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        if not all(0 <= zoom <= MOST_ZOOM for zoom in self.zooms):
            raise CheckError(f"zooms must be between 0 and {MOST_ZOOM}.")
        if self.tiles and not self.zooms:
            raise CheckError("Dirty tiles need zooms. Give them too, such as zooms: [12, 14].")

    def act(self, inspection: Inspection, earlier: Sequence[ActionOutcome]) -> Done:
        from ge_spatial.actions.merge.merging import merge
        from ge_spatial.sources.database.connection import Server

        if reason := reason_to_hold_back(inspection, earlier):
            return Done(f"Nothing was merged, because {reason}.", {"merged": False})
        refuse_unfit(inspection, self.zooms, [self.changes, self.tiles])
        with Server.at(substitute(self.into)).transaction(write=True) as connection:
            feed = merge(connection, self.table, inspection, self.zooms, adopt=self.adopt)
            # Before the commit, so that no change reaches the table without reaching the files.
            self._write(feed)
        return Done(feed.sentence(), {"merged": True, **feed.summary()}, feed)

    def _write(self, feed: ChangeFeed) -> None:
        if self.changes:
            listing = json.dumps(feed.summary() | feed.ids(), ensure_ascii=False)
            write_whole(Path(substitute(self.changes)), listing + "\n")
        if self.tiles:
            write_whole(Path(substitute(self.tiles)), "".join(f"{tile}\n" for tile in feed.tiles))

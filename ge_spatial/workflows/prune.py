"""Keeping the metric store and the quarantine small."""

from __future__ import annotations

from datetime import datetime, timedelta, timezone
from pathlib import Path

from ge_spatial.actions.quarantine.holding import clear_rows
from ge_spatial.plugin.site import rebuild_site
from ge_spatial.sources.destinations import open_destination
from ge_spatial.store.pruning import Pruned, prune_layer, reclaim
from ge_spatial.workflows.projects import Project, exists, find_store, open_project


def prune(
    project: Project,
    name: str | None = None,
    *,
    maps_older_than: float | None = None,
    store: str | None = None,
) -> list[Pruned]:
    """Delete the working data that no later run needs, of one layer or of all.

    No evidence is touched, except that runs checked over `maps_older_than` days ago lose their
    map. Runs in the baseline, and those that a person accepted, keep theirs.
    """
    opened = find_store(project, store)
    if name is not None:
        opened.require(name)
    before = None if maps_older_than is None else days_ago(maps_older_than)
    pruned = [prune_layer(opened, each, before) for each in ([name] if name else opened.layers())]
    if pruned:
        reclaim(opened)
    if any(each.maps for each in pruned) and exists(project):
        context = open_project(project)
        if context.variables.data_docs_sites:
            rebuild_site(context, opened)
    return pruned


def prune_quarantine(destination: str | Path, name: str | None = None, *, older_than: float) -> int:
    """Delete the rows that were quarantined over so many days ago, and count them."""
    with open_destination(str(destination), role="quarantine", layer=name) as opened:
        return clear_rows(opened, days_ago(older_than), name)


def days_ago(days: float) -> datetime:
    return datetime.now(timezone.utc) - timedelta(days=days)

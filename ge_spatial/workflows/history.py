"""Reading a layer's history, and adding a person's word to it."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ge_spatial.core.audit import ThresholdChange
from ge_spatial.core.errors import CheckError
from ge_spatial.core.ledger import Entry, Ledger
from ge_spatial.core.record import Acceptance, Run
from ge_spatial.plugin.site import run_page, update_site
from ge_spatial.store import Store
from ge_spatial.workflows.projects import Project, exists, find_store, open_project, store_of


def history(project: Project, name: str, *, store: str | None = None) -> pd.DataFrame:
    """A row for each run: its verdict, its counts, and a `fill:` column for each field.

    `project` is a GX context, a project's folder, or None for the one in the working folder.
    """
    ledger = store_of(name, project, store).ledger(name)
    return pd.DataFrame([history_row(entry, ledger) for entry in ledger.entries])


def history_row(entry: Entry, ledger: Ledger) -> dict[str, Any]:
    vouched = next((each for each in ledger.acceptances if each.run == entry.run), None)
    return {
        "run": entry.run,
        "source": entry.identity.file,
        "delivery": entry.identity.key,
        "published_at": entry.identity.published_at,
        "checked_at": entry.checked_at,
        "status": entry.status,
        "outcome": entry.outcome,
        "accepted": entry.outcome == "accepted" or bool(vouched and entry.outcome == "refused"),
        "accepted_by": vouched and vouched.by,
        "reference": entry == ledger.reference,
        "diagnosis": entry.diagnosis,
        "codes": entry.codes,
        **{key: v if key.startswith("fill:") else int(v) for key, v in entry.series.items()},
    }


def audit(project: Project, name: str, *, store: str | None = None) -> pd.DataFrame:
    """A row for each change of a threshold: old and new value, who, when, and if it loosened."""
    opened = store_of(name, project, store)
    changes = [change.model_dump() for change in opened.events(name, ThresholdChange)]
    return pd.DataFrame(changes, columns=list(ThresholdChange.model_fields))


def evidence(project: Project, name: str, run: int, *, store: str | None = None) -> Run:
    """All that was recorded of one run."""
    opened = store_of(name, project, store)
    for found in opened.runs(name, [run]):
        return found
    raise CheckError(f"{name} has no run {run}. See `ge-spatial history`.")


def accept(
    project: Project,
    name: str,
    *,
    by: str,
    reason: str,
    run: int | None = None,
    store: str | None = None,
) -> Acceptance:
    """Record a person's word that a failed run, by default the latest, is as it should be.

    A refused run becomes the reference, and the baselines restart from it. Its invalid shapes and
    repeated ids become known faults.
    """
    if not by.strip() or not reason.strip():
        raise CheckError("An acceptance is evidence, so it must say who (--by) and why (--reason).")
    project = open_project(project) if exists(project) else project
    opened = find_store(project, store)
    acceptance = opened.accept(name, run, by.strip(), reason.strip())
    refresh_pages(project, opened, name, acceptance.run)
    return acceptance


def refresh_pages(project: Project, store: Store, name: str, run: int) -> None:
    """Bring Data Docs up to date, if they show that run at all."""
    if exists(project):
        context = open_project(project)
        if (page := run_page(context, store.runs(name, [run])[0])) and page.exists():
            update_site(context, store)

"""A small project with a history, made from nothing."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from itertools import count
from pathlib import Path

from ge_spatial.core.errors import CheckError
from ge_spatial.plugin.site import update_site
from ge_spatial.report.checked import Checked
from ge_spatial.store import Store
from ge_spatial.workflows import demo_town
from ge_spatial.workflows.check import check
from ge_spatial.workflows.projects import embedded_store, open_project

FOLDER = "ge-spatial-demo"
_LAYERS = {
    "hydrants": ("hydrant_id", demo_town.hydrants),
    "parcels": ("parcel_id", demo_town.parcels),
}


def demo(
    project: str | Path | None = None, each: Callable[[Checked], None] = lambda _: None
) -> tuple[Path, list[Checked]]:
    """The project's folder, by default a new one in the working folder, and its deliveries."""
    folder = Path(project) if project else _new_folder()
    store = Store(embedded_store(folder))
    if store.layers() or (folder / "deliveries").exists():
        raise CheckError(
            f"{folder} has a history or deliveries already. Give the demo a new folder."
        )
    (folder / "deliveries").mkdir(parents=True)
    today = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)
    deliveries = []
    for name, (id_column, make) in _LAYERS.items():
        weeks = list(make())
        for number, week in enumerate(weeks, 1):
            path = folder / "deliveries" / f"{name}_week_{number:02}.gpkg"
            week.frame.to_file(path, layer=name, index=False)
            report = check(
                path,
                name=name,
                id=id_column,
                retirements=week.retired or None,
                published_at=today - timedelta(weeks=len(weeks) - number),
                project=folder,
                store=store.database.address,
                new_history=True,
                no_docs=True,
                by="demo",
            )
            deliveries += report.deliveries
            each(deliveries[-1])
    update_site(open_project(folder), store, [each.run for each in deliveries])
    return folder, deliveries


def _new_folder() -> Path:
    folders = (Path(FOLDER if number == 1 else f"{FOLDER}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())

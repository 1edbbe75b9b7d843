"""Writing our pages into a site's folder, and only those that the store has made out of date."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ge_spatial.core.drafts import write_whole
from ge_spatial.core.record import Run
from ge_spatial.report import paths
from ge_spatial.report.downloads import as_script, downloads, evidence_schema
from ge_spatial.report.layer_page import LayerPage, Summary
from ge_spatial.report.run_page import RunPage
from ge_spatial.report.templates import Templates
from ge_spatial.report.timeline import Timeline
from ge_spatial.store import Store
from ge_spatial.store.revisions import Revision, revisions, runs_with_events

_RUNS_AT_ONCE = 50


class Built(BaseModel):
    """Kept beside a layer's pages: what they were made from."""

    revision: Revision
    templates: str
    summary: Summary


class Site:
    def __init__(self, site: Path, store: Store, templates: Templates) -> None:
        self._site, self._store, self._templates = site, store, templates
        self._files = {name: file.read_bytes() for name, file in templates.files().items()}
        self._digest = hashlib.sha256(b"".join(self._files.values())).hexdigest()

    def update(self, runs: Sequence[Run] = (), everything: bool = False) -> None:
        """Catch up with the store, and write the pages of `runs`, which need not be in it."""
        for name, content in self._files.items():
            if name.startswith("static/"):
                self._write(name, content)
        self._write(paths.SCHEMA, evidence_schema())
        layers = []
        for name, revision in revisions(self._store).items():
            built = None if everything else self._built(name)
            asked = {run.run for run in runs if run.name == name and run.run}
            if built is None or built.revision != revision or asked:
                built = self._layer(name, revision, built, asked)
            layers.append(built.summary)
        for run in runs:
            if run.run is None:
                self._run(run, Timeline.read(self._store, run.name))
        layers.sort(key=lambda layer: layer.urgency)
        tally = Counter(layer.standing for layer in layers)
        self._page(paths.INDEX, "layers.html", layers=layers, tally=tally)

    def _built(self, name: str) -> Built | None:
        try:
            built = Built.model_validate_json(self._path(_record(name)).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return built if built.templates == self._digest else None

    def _layer(self, name: str, revision: Revision, built: Built | None, asked: set[int]) -> Built:
        timeline = Timeline.read(self._store, name)
        numbers = sorted(asked | self._stale(timeline, built.revision if built else None))
        for start in range(0, len(numbers), _RUNS_AT_ONCE):
            for run in self._store.runs(name, numbers[start : start + _RUNS_AT_ONCE]):
                self._run(run, timeline)
        page = LayerPage(timeline, *self._store.runs(name, [timeline.current.run]))
        self._page(f"{paths.layer_folder(name)}/{paths.INDEX}", "layer.html", page=page)
        built = Built(revision=revision, templates=self._digest, summary=page.summary)
        self._write(_record(name), built.model_dump_json())
        return built

    def _stale(self, timeline: Timeline, was: Revision | None) -> set[int]:
        times = {entry.run: entry.checked_at for entry in timeline.ledger.entries}
        if was is None or times.get(was.run) != was.checked_at:
            return set(times)
        # The last page written gains its link to the next.
        newer = {run for run in times if run >= was.run}
        return newer | runs_with_events(self._store, timeline.name, was.event)

    def _run(self, run: Run, timeline: Timeline) -> None:
        key = run.provenance.validation
        path = paths.run_path(run.name, run.run, key)
        stem, files = path.removesuffix(".html"), downloads(run)
        for suffix, text in (files | {"js": as_script(files)}).items():
            self._write(f"{stem}.{suffix}", text)
        page = RunPage(run, timeline, (self._site / paths.validation_path(key)).is_file())
        self._page(path, "run.html", page=page, run=run)

    def _page(self, path: str, template: str, **values: Any) -> None:
        self._write(path, self._templates.render(template, root="../" * path.count("/"), **values))

    def _write(self, name: str, content: str | bytes) -> None:
        write_whole(self._path(name), content)

    def _path(self, name: str) -> Path:
        return self._site / paths.FOLDER / name


def _record(name: str) -> str:
    return f"{paths.layer_folder(name)}/built.json"

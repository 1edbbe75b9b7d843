"""What changed between two sources, with no history and no GX."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ge_spatial.core.changes import Changes
from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.features import names_of
from ge_spatial.core.matching import match
from ge_spatial.core.matching.terms import terms_of
from ge_spatial.core.names import as_names, find_column, require_column
from ge_spatial.core.profile import Profile
from ge_spatial.core.scan import Progress, scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.source import Source
from ge_spatial.core.streams import Spool
from ge_spatial.core.wording import counted, listed
from ge_spatial.sources import open_source
from ge_spatial.sources.files.request import NothingToChoose
from ge_spatial.sources.tables import read_ids
from ge_spatial.sources.writers import check_destination
from ge_spatial.workflows.changes_layer import LAYER, Side, write_changes

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_IDS = 100
_INNER: dict[str, Any] = {"density": True, "crs_wkt": True, "fields": {"__all__": {"codes"}}}


@dataclass(frozen=True)
class Diff:
    origins: tuple[str, str]
    old: Profile
    new: Profile
    changes: Changes
    """`changes.counts` has the numbers; `added`, `dropped` and `changed` list the features."""
    crs_changed: bool
    notes: list[str]
    output: str | None

    @property
    def fields_added(self) -> list[str]:
        return _only_in(list(self.new.fields), list(self.old.fields))

    @property
    def fields_removed(self) -> list[str]:
        return _only_in(list(self.old.fields), list(self.new.fields))

    def ids(self, most: int = MOST_IDS) -> dict[str, list[str]]:
        """The first features of each kind. One with no id is named by its row, from 1."""
        changes = self.changes
        kinds = {
            "added": changes.added,
            "dropped": changes.dropped,
            "unexplained": changes.dropped.where(~changes.dropped.column("retired")),
            "changed": changes.changed,
            "moved": changes.moved,
            "renumbered": changes.renumbered,
        }
        return {kind: names_of(features.table[:most]) for kind, features in kinds.items()}

    def summary(self) -> dict[str, Any]:
        """What `--format json` prints."""
        sides = zip(("old", "new"), self.origins, (self.old, self.new), strict=True)
        return {
            "changes": self.changes.counts.model_dump(),
            "renumbered": self.changes.renumbered.total,
            "fields": {"added": self.fields_added, "removed": self.fields_removed},
            "crs_changed": self.crs_changed,
            "ids": self.ids(),
            **{
                side: {"source": origin, "profile": profile.model_dump(mode="json", exclude=_INNER)}
                for side, origin, profile in sides
            },
            "notes": self.notes,
            "output": self.output,
        }


def diff(
    old: str | Path | DataFrame,
    new: str | Path | DataFrame,
    *,
    id: str | Sequence[str] = (),
    layer: str | None = None,
    old_layer: str | None = None,
    new_layer: str | None = None,
    column: str | None = None,
    crs: str | None = None,
    retirements: str | Path | Sequence[Any] | None = None,
    ignore: str | Sequence[str] = (),
    output: str | Path | None = None,
    progress: Progress = lambda _: nullcontext(),
) -> Diff:
    """Compare two files, tables or frames. The options are those of `ge-spatial diff`."""
    ids, ignored = tuple(as_names(id)), tuple(as_names(ignore))
    Crs.of(crs)
    if retirements is not None and not ids:
        raise CheckError("Retirements are ids, so name the id column too, with --id.")
    retired = None if retirements is None else read_ids(retirements, ids)["key"].to_numpy()
    inputs = [each for each in (old, new, retirements) if isinstance(each, str | Path)]
    if output is not None:
        check_destination(output, layer=LAYER, sources=inputs)
    shared = {"layer": layer, "column": column}
    sources = _open_both([(old, old_layer), (new, new_layer)], shared, [*ids, *ignored])
    for name in ignored:
        require_column(name, [*dict.fromkeys(n for s in sources for n in _fields(s))], "field")
    for source in sources:
        for name in ids:
            try:
                require_column(name, _fields(source), "id column")
            except CheckError as error:
                raise CheckError(f"{source.origin}: {error}") from None

    # A side with no CRS is compared in the other's, and so must be measured on the same grid.
    known = [own for source in sources if (own := Crs.of(source.crs)).known]
    precision = known[0].precision if len(known) == 1 and crs is None else None

    def measure(*also_ignored: str) -> list[Side]:
        left_out = (*ignored, *also_ignored)
        settings = ScanSettings(id_columns=ids, crs=crs, precision=precision, ignored=left_out)
        sides: list[Side] = []
        for source in sources:
            rows, reference = Spool(), sides[0].measured.snapshot if sides else None
            keep = None if output is None else lambda batch, *_, rows=rows: rows.append(batch)
            with progress(source) as report:
                sides.append(Side(source, scan(source, settings, reference, report, keep), rows))
        return sides

    # A removed field would hide all other edits. A rare tag that left a GeoJSON is an edit itself.
    removed = _only_in(*map(_fields, sources))
    before, after = measure() if sources[1].schemaless else measure(*removed)
    terms = terms_of(before.measured.snapshot.header, after.measured.snapshot.header)
    if terms.new.values is None:
        before, after = measure(*removed)
    changes = match(before.measured.snapshot, after.measured.snapshot, retired)
    notes = _notes(before.measured.profile, after.measured.profile, changes)
    if output is not None:
        notes += write_changes(output, before, after, changes, inputs)
    return Diff(
        (sources[0].origin, sources[1].origin),
        before.measured.profile,
        after.measured.profile,
        changes,
        not terms.same_crs,
        notes,
        None if output is None else str(output),
    )


def _open_both(
    sides: list[tuple[Any, str | None]], shared: dict[str, str | None], wanted: list[str]
) -> list[Source]:
    """A shared option need only fit one side: a Shapefile has no layer or column to choose."""
    unfit: set[str] = set()

    def opened(location: Any, options: dict[str, str | None], own: str | None, name: str) -> Source:
        if not isinstance(location, str | Path):
            from ge_spatial.sources.frames import open_frame

            origin = f"the {name} frame"
            return open_frame(
                location, name=name, origin=origin, column=options["column"], wanted=wanted
            )
        try:
            layer = own or options["layer"]
            return open_source(location, layer=layer, column=options["column"], wanted=wanted)
        except NothingToChoose as error:
            if error.option in unfit or (own and error.option == "layer"):
                raise
            unfit.add(error.option)
            return opened(location, options | {error.option: None}, own, name)

    named = zip(sides, ("old", "new"), strict=True)
    return [opened(location, shared, own, name) for (location, own), name in named]


def _notes(old: Profile, new: Profile, changes: Changes) -> list[str]:
    notes = list(changes.notes)
    if not new.id_columns:
        usable = [name for name in new.id_candidates if find_column(name, old.id_candidates)]
        hint = f" These could be ids, for --id: {listed(usable)}." if usable else ""
        notes.append(f"With no id, features were matched by shape and place.{hint}")
    for side, profile in (("Old", old), ("New", new)):
        notes += [f"{side}: {note}" for note in profile.notes]
        if unsound := profile.null_ids + profile.repeated_ids:
            notes.append(
                f"{side}: {counted(unsound)} with a null or repeated id had to be matched by shape."
            )
    return notes


def _fields(source: Source) -> list[str]:
    return [name for name in source.schema.names if name != source.geometry]


def _only_in(names: Sequence[str], others: Sequence[str]) -> list[str]:
    return [name for name in names if find_column(name, others) is None]

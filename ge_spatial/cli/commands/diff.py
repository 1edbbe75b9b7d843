import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ge_spatial.cli import options as o

if TYPE_CHECKING:
    from ge_spatial.workflows.diff import Diff

Old = Annotated[str, typer.Argument(metavar="OLD", help="A file, folder, address or database URL.")]
New = Annotated[str, typer.Argument(metavar="NEW", help="The same, in any format.")]
OldLayer = Annotated[str | None, typer.Option(metavar="NAME", help="The layer of OLD alone.")]
NewLayer = Annotated[str | None, typer.Option(metavar="NAME", help="The layer of NEW alone.")]
Output = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Write the changes as a .gpkg, .parquet or .geojson layer."),
]

_SHOWN_IDS, _LONGEST_ID = 3, 40


def command(
    old: Old,
    new: New,
    id: o.Id = None,
    layer: o.Layer = None,
    old_layer: OldLayer = None,
    new_layer: NewLayer = None,
    column: o.Column = None,
    crs: o.Crs = None,
    retirements: o.Retirements = None,
    ignore: o.Ignore = None,
    format: o.OutputFormat = None,
    output: Output = None,
) -> None:
    """Show what changed between two sources. It needs no history.

    It exits 0 whether or not anything changed.
    """
    options = o.given(locals())

    from ge_spatial.cli.output import progress
    from ge_spatial.report.text import visible
    from ge_spatial.workflows.diff import diff

    options.pop("format", None)
    found = diff(**options, progress=progress)
    if format == o.Format.json:
        typer.echo(json.dumps(found.summary()))
    else:
        typer.echo("\n".join(map(visible, _lines(found, retirements is not None))))


def _lines(found: "Diff", with_retirements: bool) -> Iterator[str]:
    from ge_spatial.core.wording import counted, listed

    counts, ids = found.changes.counts, found.ids(_SHOWN_IDS)
    sides = zip(("Old", "New"), found.origins, (found.old, found.new), strict=True)
    for label, origin, profile in sides:
        invalid = f", {profile.invalid_geometries:,} invalid" * bool(profile.invalid_geometries)
        yield f"{label}  {origin}: {counted(profile.rows)}{invalid}, {profile.crs or 'no CRS'}"
    yield ""
    if counts.added or counts.dropped or counts.changed:
        yield f"Matched by {listed(found.new.id_columns) or 'shape and place'}:"
        totals = counts.model_dump() | {"renumbered": found.changes.renumbered.total}
        kinds = ["retained", "  changed", "    moved", "added", "dropped"]
        kinds += ["  retired", "  unexplained"] * with_retirements
        for kind in kinds + ["renumbered"] * bool(totals["renumbered"]):
            total, shown = totals[kind.strip()], ids.get(kind.strip(), [])
            names = [name[:_LONGEST_ID] for name in shown] + ["…"] * (0 < len(shown) < total)
            yield f"  {kind:<14}{total:>10,}  {', '.join(names)}".rstrip()
    else:
        yield "No feature was added, dropped or changed."
    for label, names in (("added", found.fields_added), ("removed", found.fields_removed)):
        if names:
            yield f"Fields {label}: {listed(names, 8)}"
    if found.crs_changed:
        yield f"The CRS changed from {found.old.crs} to {found.new.crs}."
    yield from found.notes
    if found.output:
        yield f"The changes are in {found.output}."

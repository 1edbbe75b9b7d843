"""Arguments and options that several commands take."""

from enum import Enum
from typing import Annotated, Any

from typer import Argument, Option


class Format(str, Enum):
    text = "text"
    json = "json"


class Level(str, Enum):
    warn = "warn"
    fail = "fail"


class Policy(str, Enum):
    reject = "reject"
    repair = "repair"


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed, as plain values."""
    typed = {
        name: value for name, value in values.items() if value is not None and value is not False
    }
    return {name: getattr(value, "value", value) for name, value in typed.items() if value != []}


def _option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


LayerName = Annotated[str, Argument(metavar="NAME", help="The layer's name in the history.")]

Layer = Annotated[str | None, _option("NAME", "The layer in the file, or the table.")]
Column = Annotated[str | None, _option("NAME", "The geometry column, where there are several.")]
Name = Annotated[
    str | None, _option("NAME", "The name that history is kept under. Default: the layer's own.")
]
Id = Annotated[
    list[str] | None, _option("COLUMN", "The id column. Repeat it for a key of several.", "--id")
]
Project = Annotated[
    str | None, _option("DIR", "The GX project. Default: the one found from the working folder.")
]
Store = Annotated[
    str | None, _option("URL", "The metric store, in SQLite or PostgreSQL. Also GE_SPATIAL_STORE.")
]
Retirements = Annotated[
    str | None, _option("FILE", "Ids known to be withdrawn: a table, or one id a line.")
]
Crs = Annotated[str | None, _option("CRS", "The expected CRS. It labels a source that has none.")]
Ignore = Annotated[list[str] | None, _option("FIELD", "A field whose edits are not changes.")]
Private = Annotated[list[str] | None, _option("FIELD", "A field of which nothing is stored.")]
Suite = Annotated[
    str | None,
    _option("SUITE", "A starter suite, a JSON file or a suite in the project. Default: standard."),
]
Feed = Annotated[bool, Option("--feed", help="Each delivery is a new slice, not a full version.")]
Delivery = Annotated[str | None, _option("ID", "The delivery's id. The same id again is a rerun.")]
PublishedAt = Annotated[str | None, _option("TIME", "The publisher's time, such as 2027-01-31.")]
ContractVersion = Annotated[
    str | None, _option("VERSION", "Such as 2.1. A new first number restarts the baselines.")
]
ReadOnly = Annotated[bool, Option("--read-only", help="Judge against history, and write none.")]
ReportOnly = Annotated[
    bool, Option("--report-only", help="Accept every run, keep its findings, and exit 0.")
]
NewHistory = Annotated[bool, Option("--new-history", help="Let a CI job start a new store.")]
Sample = Annotated[
    float | None, _option("SHARE", "Measure only this share of the features, such as 0.1.")
]
By = Annotated[str | None, _option("WHO", "Who answers for changed thresholds. Default: you.")]
FailOn = Annotated[
    Level | None, Option(case_sensitive=False, help="The level that exits 1. Default: fail.")
]
OutputFormat = Annotated[
    Format | None, Option("--format", case_sensitive=False, help="Default: text.")
]
NoDocs = Annotated[bool, Option("--no-docs", help="Leave Data Docs as they are.")]
Junit = Annotated[str | None, _option("FILE", "Write the results as JUnit XML.")]
Markdown = Annotated[str | None, _option("FILE", "Write a summary as Markdown.")]
Findings = Annotated[
    str | None, _option("FILE", "Write every feature of every finding to a GeoPackage.")
]
Clean = Annotated[str | None, _option("DEST", "Write the rows whose geometry is sound here.")]
Quarantine = Annotated[str | None, _option("DEST", "Add the other rows here.")]
RepairPolicy = Annotated[
    Policy | None,
    Option("--policy", case_sensitive=False, help="For invalid geometry. Default: reject."),
]
MergeInto = Annotated[str | None, _option("URL", "Merge the changes into this PostGIS database.")]
MergeTable = Annotated[str | None, _option("NAME", "The table to merge into.")]

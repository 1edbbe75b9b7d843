from typing import Annotated

from typer import Argument

from ge_spatial.cli import options as o

Sources = Annotated[
    list[str],
    Argument(
        metavar="SOURCE...",
        help="A file, a folder of Parquet parts, or a database URL with --layer. Several are "
        "successive deliveries of one layer.",
    ),
]


def command(
    source: Sources,
    layer: o.Layer = None,
    column: o.Column = None,
    name: o.Name = None,
    id: o.Id = None,
    project: o.Project = None,
    store: o.Store = None,
    retirements: o.Retirements = None,
    crs: o.Crs = None,
    suite: o.Suite = None,
    ignore: o.Ignore = None,
    private: o.Private = None,
    feed: o.Feed = False,
    delivery: o.Delivery = None,
    published_at: o.PublishedAt = None,
    contract_version: o.ContractVersion = None,
    read_only: o.ReadOnly = False,
    report_only: o.ReportOnly = False,
    new_history: o.NewHistory = False,
    sample: o.Sample = None,
    by: o.By = None,
    fail_on: o.FailOn = None,
    format: o.OutputFormat = None,
    no_docs: o.NoDocs = False,
    junit: o.Junit = None,
    markdown: o.Markdown = None,
    findings: o.Findings = None,
    clean: o.Clean = None,
    quarantine: o.Quarantine = None,
    policy: o.RepairPolicy = None,
    merge_into: o.MergeInto = None,
    merge_table: o.MergeTable = None,
) -> None:
    """Check a delivery against the layer's history."""
    typed = o.given(locals())

    from ge_spatial.cli.output import show
    from ge_spatial.workflows.check import check_with, options_of

    options = options_of(typed)
    show(options, lambda each: check_with(options, each))

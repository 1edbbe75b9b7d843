"""A run as OpenLineage events. Importing this needs the `openlineage` extra."""

from __future__ import annotations

import os
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from openlineage.client import event_v2 as spec
from openlineage.client.facet_v2 import data_quality_assertions_dataset as assertions
from openlineage.client.facet_v2 import data_quality_metrics_input_dataset as metrics
from openlineage.client.facet_v2 import parent_run
from openlineage.client.generated.base import InputDatasetFacet
from openlineage.client.uuid import generate_new_uuid

from ge_spatial.core.profile import FieldProfile
from ge_spatial.core.record import Check, Run
from ge_spatial.report.completeness import completeness


class Target(NamedTuple):
    """Where in the lineage graph the events belong. See `OpenLineageAction`."""

    namespace: str
    job: str | None
    run_id: str | None
    parent: tuple[str, str, str] | None
    dataset_namespace: str | None
    dataset: str | None


def events(run: Run, target: Target) -> list[spec.RunEvent]:
    """A run of our own starts and ends. Another job's run only gains the facets."""
    producer = f"pkg:generic/ge-spatial@{run.provenance.versions['ge-spatial']}"
    namespace, name = _dataset(run.provenance.source)
    dataset = spec.InputDataset(
        target.dataset_namespace or namespace,
        target.dataset or name,
        inputFacets=_facets(run, producer),
    )
    facets: dict[str, Any] = {}
    if target.parent:
        facets["parent"] = parent_run.ParentRunFacet(
            parent_run.Run(target.parent[2]), parent_run.Job(*target.parent[:2]), producer=producer
        )
    ours = spec.Run(target.run_id or str(generate_new_uuid()), facets)
    job = spec.Job(target.namespace, target.job or f"check.{run.name}")

    def event(state: spec.RunState, time: datetime, inputs: list[Any]) -> spec.RunEvent:
        return spec.RunEvent(
            eventType=state,
            eventTime=time.isoformat(),
            run=ours,
            job=job,
            inputs=inputs,
            producer=producer,
        )

    now = datetime.now(timezone.utc)
    if target.run_id:
        return [event(spec.RunState.OTHER, now, [dataset])]
    failed = run.status == "fail" and not run.provenance.report_only
    return [
        event(spec.RunState.START, run.provenance.checked_at, []),
        event(spec.RunState.FAIL if failed else spec.RunState.COMPLETE, now, [dataset]),
    ]


def _dataset(source: str) -> tuple[str, str]:
    if "://" not in source:
        path = Path(source.partition(" (")[0] if not Path(source).exists() else source)
        return ("file", path.absolute().as_posix()) if path.exists() else ("inmemory://", source)
    address, _, table = source.removesuffix(")").partition(" (")
    url = urlsplit(address)
    if url.scheme.startswith("postgres"):
        table = table if "." in table else f"public.{table}"
        host = url.hostname or os.environ.get("PGHOST", "localhost")
        port = url.port or os.environ.get("PGPORT", 5432)
        return f"postgres://{host}:{port}", f"{url.path.strip('/')}.{table}"
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}", url.path.lstrip("/")


def _facets(run: Run, producer: str) -> dict[str, Any]:
    block = {"layer": run.name, "run": run.run, **completeness(run).model_dump(mode="json")}
    return {
        "dataQualityAssertions": assertions.DataQualityAssertionsDatasetFacet(
            [_assertion(check, run) for check in run.checks], producer=producer
        ),
        "dataQualityMetrics": metrics.DataQualityMetricsInputDatasetFacet(
            {name: _column(field) for name, field in run.profile.fields.items()},
            rowCount=run.profile.rows,
            producer=producer,
        ),
        "geSpatial_completeness": InputDatasetFacet(producer=producer).with_additional_properties(
            **block
        ),
    }


def _assertion(check: Check, run: Run) -> assertions.Assertion:
    found = [finding for finding in run.findings if finding.expectation == check.expectation]
    column = check.thresholds.get("column")
    return assertions.Assertion(
        assertion=check.expectation,
        success=check.status == "pass",
        status={"pass": "pass", "not evaluated": "skip"}.get(check.status, "fail"),
        severity={"warn": "warn", "fail": "error"}.get(check.status),
        column=column if isinstance(column, str) else None,
        description=check.sentence,
        actual=f"{check.gauges[0].value:g}" if check.gauges else None,
        params={"thresholds": check.thresholds, "codes": [finding.code for finding in found]},
    )


def _column(field: FieldProfile) -> metrics.ColumnMetrics:
    """A field that applies to some rows only has no count of nulls among all of them."""
    known = field.quantiles
    return metrics.ColumnMetrics(
        nullCount=None if field.condition else field.applicable - field.filled,
        distinctCount=field.distinct,
        count=field.filled,
        min=known.min if known else None,
        max=known.max if known else None,
        quantiles={"0.1": known.p10, "0.5": known.p50, "0.9": known.p90} if known else {},
    )

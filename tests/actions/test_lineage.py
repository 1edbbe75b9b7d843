"""Set OPENLINEAGE_SPEC to the `spec` folder of OpenLineage's repository to use its schemas too."""

import json
import os
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

import ge_spatial as gs
from ge_spatial.report.lineage import _dataset
from tests.actions.service import service
from tests.support import Layer, parcels

RUN_ID = "0190b5c1-7d4e-7c3a-9f21-3a5b8c9d0e1f"


def emitted(*counts, **arguments):
    with service() as (url, received):
        actions = [gs.OpenLineageAction(url=url, **arguments)]
        layer = Layer(id_column="parcel_id", actions=actions)
        for count in counts:
            layer.deliver(parcels(count))
    assert {each.path for each in received} == {"/api/v1/lineage"}
    for each in received:
        hold_to_the_spec(each.body)
    return [each.body for each in received]


def hold_to_the_spec(event):
    facets = [f for dataset in event["inputs"] for f in dataset["inputFacets"].values()]
    facets += event["run"]["facets"].values()
    assert all(facet["_producer"] and facet["_schemaURL"] for facet in facets)
    if spec := os.environ.get("OPENLINEAGE_SPEC"):
        paths = [Path(spec, "OpenLineage.json"), *Path(spec, "facets").glob("*.json")]
        schemas = [json.loads(path.read_text()) for path in paths]
        registry = Registry().with_resources((s["$id"], Resource.from_contents(s)) for s in schemas)
        for value, url in [(event, event["schemaURL"]), *((f, f["_schemaURL"]) for f in facets)]:
            file, _, definition = url.rpartition("/$defs/")
            (known,) = (s["$id"] for s in schemas if s["$id"].endswith(file[file.rindex("/") : -1]))
            Draft202012Validator(
                {"$ref": f"{known}#/$defs/{definition}"}, registry=registry
            ).validate(value)


def test_passed_and_failed_runs_alike_carry_the_facets():
    events = emitted(200, 120, parent=f"airflow/load.parcels/{RUN_ID}")
    assert [event["eventType"] for event in events] == ["START", "COMPLETE", "START", "FAIL"]
    assert events[3]["run"]["facets"]["parent"]["run"]["runId"] == RUN_ID
    first, failed = (events[index]["inputs"][0]["inputFacets"] for index in (1, 3))
    for facets, status in ((first, "skip"), (failed, "fail")):
        by_name = {a["assertion"]: a for a in facets["dataQualityAssertions"]["assertions"]}
        drops = by_name["expect_drop_rate_residue_to_be_low"]
        assert (drops["success"], drops["status"]) == (False, status)
        assert by_name["expect_geometry_to_be_valid"]["success"]
    metrics = failed["dataQualityMetrics"]
    assert (metrics["rowCount"], metrics["columnMetrics"]["height"]["max"]) == (120, 30.5)
    assert "omission" in failed["geSpatial_completeness"]


def test_attaching_to_the_producing_run_does_not_end_it():
    (event,) = emitted(200, run_id=RUN_ID, namespace="airflow", job="load.parcels")
    assert (event["eventType"], event["run"]["runId"]) == ("OTHER", RUN_ID)
    assert (event["job"]["namespace"], event["job"]["name"]) == ("airflow", "load.parcels")


def test_datasets_follow_the_naming_conventions():
    table = "postgresql://reader:***@db/gis (parcels)"
    assert _dataset(table) == ("postgres://db:5432", "gis.public.parcels")
    assert _dataset("layers.parcels") == ("inmemory://", "layers.parcels")
    assert _dataset("s3://bucket/land/parcels.parquet") == ("s3://bucket", "land/parcels.parquet")


def test_another_backends_key_is_not_sent_and_a_redirect_is_no_delivery(monkeypatch):
    monkeypatch.setenv("OPENLINEAGE__TRANSPORT__AUTH", '{"type": "api_key", "apiKey": "theirs"}')
    with service(302) as (url, received):
        result = Layer(actions=[gs.OpenLineageAction(url=url)]).result(parcels(5))
    assert (gs.status(result), [each.headers["Authorization"] for each in received]) == (
        "fail",
        [None],
    )

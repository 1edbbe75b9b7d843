"""The same suite on real local Spark and on pandas must give the same runs."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import great_expectations as gx
import great_expectations.expectations as gxe
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from great_expectations.expectations.row_conditions import Column

import ge_spatial as gs
from ge_spatial.plugin.results import exception_of
from tests.manual import follow
from tests.support import Layer, bow_tie, codes, parcels

CRS = "EPSG:25832"
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.geospatial.enabled": "true",
}
ENVIRONMENT = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if shutil.which("java") is None:
        pytest.skip("Spark needs Java")
    from pyspark.sql import SparkSession

    settings = SETTINGS | {"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.chdir(tmp_path_factory.mktemp("spark"))
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def plain(frame):
    return pd.DataFrame(frame.to_wkb())


def spread(spark, frame, partitions=3):
    table = pa.Table.from_pandas(plain(frame), preserve_index=False)
    return spark.createDataFrame(table).repartition(partitions)


def on_spark(*expectations, **arguments):
    return Layer(*expectations, engine="spark", **arguments)


def told(run):
    """All that does not depend on the order of the rows."""
    profile = run.profile.model_dump(mode="json", exclude={"spread", "swapped_centre", "density"})
    findings = [
        (f.code, f.level, f.count, f.count <= 20 and sorted(i for i in f.ids if i[:4] != "row "))
        for f in run.findings
    ]
    return run.status, run.outcome, run.changes, findings, profile, run.not_evaluated


def untidy():
    """An ordinary week, and one of everything that the matcher treats apart."""
    frame = parcels(330, start=6)
    frame.loc[:9, "height"] += 1
    frame.loc[10:14, "geometry"] = frame.translate(3, 0)[10:15]
    frame.loc[15:40, "owner"] = None
    frame.loc[41, "geometry"], frame.loc[42, "geometry"] = bow_tie(frame.geometry[41]), None
    frame.loc[[43, 44, 45], "parcel_id"] = [None, frame.parcel_id[46], "renamed"]
    frame.loc[47, "geometry"] = shapely.affinity.translate(frame.geometry[47], 90_000, 0)
    return frame


@pytest.mark.parametrize("ids", ["parcel_id", None])
def test_runs_equal_those_on_one_machine_under_any_partitioning(spark, ids):
    first = parcels(300) if ids else parcels(300).drop(columns="parcel_id")
    second = untidy()[first.columns]
    if ids:
        third = second.assign(parcel_id=np.roll(second.parcel_id, 7))
    else:
        third = second.set_geometry(second.translate(25, 25))
    here, there = Layer(id_column=ids, crs=CRS), on_spark(id_column=ids, crs=CRS)
    for frame, partitions in ((first, 1), (second, 5), (third, 2)):
        with gs.run_options(report_only=True):
            ours, theirs = (
                here.deliver(plain(frame)),
                there.deliver(spread(spark, frame, partitions)),
            )
        assert told(theirs) == told(ours)
        assert theirs.profile.spread.centre == pytest.approx(ours.profile.spread.centre)
    assert ours.diagnosis.code == ("ids_renumbered" if ids else "features_shifted")


def test_snapshots_stay_out_of_the_store_and_either_engine_reads_the_other(spark):
    store = f"sqlite:///{Path('history.db').resolve()}"

    def deliver(engine, frame, week, **options):
        rule = gs.ExpectDropRateResidueToBeLow(id_column="parcel_id", layer_name="parcels")
        rows = spread(spark, frame) if engine == "spark" else plain(frame)
        return Layer(rule, engine=engine, store=store).deliver(rows, delivery=week, **options)

    def folders():
        gc.collect()
        return len(list(Path("history.snapshots").iterdir()))

    deliver("pandas", parcels(200), "1")
    assert deliver("spark", parcels(200, 1), "2").changes.retained == 199
    assert deliver("pandas", parcels(200, 3), "3").changes.dropped == 2
    assert folders() == 1
    assert deliver("spark", parcels(200, 3), "4").changes.changed == 0
    assert folders() == 1  # the second week's is no longer needed
    shutil.rmtree("history.snapshots")
    with pytest.raises(AssertionError, match="Restore that folder"):
        deliver("spark", parcels(200), "5")


def test_beside_row_conditions_and_stock_expectations(spark):
    frame = pd.concat([parcels(), parcels(2).assign(parcel_id=["a", "b"])])
    layer = on_spark(
        gs.ExpectGeometryToBeUnique(id_column="parcel_id"),
        gs.ExpectRegisterIdsToBePresent(register_ids=["P-0001", "P-9999"]),
        gs.ExpectGeometryToBeValid(row_condition=Column("height") > 10),
        gxe.ExpectColumnValuesToNotBeNull(column="owner"),
    )
    result = layer.result(spread(spark, frame))
    whole, part = sorted(gs.runs(result), key=lambda run: -run.profile.rows)
    assert part.profile.rows == (frame.height > 10).sum()
    found = {finding.code: finding.count for finding in whole.findings}
    assert found == {"duplicate_geometry": 2, "register_shortfall": 1}


def test_a_parquet_asset_keeps_its_crs(spark, tmp_path):
    parcels().to_parquet("parcels.parquet")
    context = gx.get_context(mode="ephemeral")
    files = context.data_sources.add_spark_filesystem("files", base_directory=tmp_path)
    batch = files.add_parquet_asset("all").add_batch_definition_path("one", "parcels.parquet")
    gs.install(context)
    suite = context.suites.add(gs.standard_suite())
    validation = gx.ValidationDefinition(name="parcels", data=batch, suite=suite)
    [run] = gs.runs(context.validation_definitions.add(validation).run())
    assert (run.profile.crs, run.profile.rows, run.profile.vertices) == (CRS, 200, 1000)


def test_a_replaced_file_is_read_again_and_not_from_the_cache(spark, tmp_path):
    context = gx.get_context(mode="ephemeral")
    files = context.data_sources.add_spark_filesystem("files", base_directory=tmp_path)
    parcels(100).to_parquet("parcels.parquet")
    batch = files.add_parquet_asset("all").add_batch_definition_path("one", "parcels.parquet")
    gs.install(context)
    suite = context.suites.add(gs.standard_suite())
    validation = gx.ValidationDefinition(name="parcels", data=batch, suite=suite)
    run = context.validation_definitions.add(validation).run
    assert gs.runs(run())[0].profile.rows == 100
    parcels(40).to_parquet("parcels.parquet")
    assert gs.runs(run())[0].profile.rows == 40


def test_names_of_columns_and_folders_stay_text(spark, tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path / "parcels [2026]")
    layer = on_spark(context=context, id_column="parcel_id", crs=CRS)
    frame = parcels().rename(columns={"owner": "addr.owner", "height": "a b`c"})
    layer.deliver(spread(spark, frame))
    run = layer.deliver(spread(spark, frame[1:]))
    assert (run.changes.dropped, run.changes.retained) == (1, 199)
    assert {"addr.owner", "a b`c"} <= set(run.profile.fields)


def test_a_native_geometry_column_brings_its_crs(spark):
    pytest.importorskip("pyspark", "4.1")
    native = "st_setsrid(st_geomfromwkb(geometry), 3857) AS geometry"
    frame = spread(spark, parcels()).selectExpr("parcel_id", native)
    context = gx.get_context(mode="ephemeral")
    gs.install(context)
    asset = context.data_sources.add_spark("layers", persist=False).add_dataframe_asset("parcels")
    suite = context.suites.add(gs.standard_suite())
    data = asset.add_batch_definition_whole_dataframe("all")
    validation = gx.ValidationDefinition(name="parcels", data=data, suite=suite)
    result = context.validation_definitions.add(validation).run(
        batch_parameters={"dataframe": frame}
    )
    [run] = gs.runs(result)
    assert (run.profile.crs, run.profile.vertices) == ("EPSG:3857", 1000)


def test_the_manual_s_example(spark, monkeypatch):
    monkeypatch.chdir(spark._jvm.System.getProperty("user.dir"))
    Path("deliveries").mkdir()
    parcels().to_file("deliveries/parcels_week_08.gpkg")
    follow("docs/spark.md")
    spark.conf.unset("spark.ge_spatial.snapshots")
    assert len(list(Path("snapshots").iterdir())) == 1


def test_an_empty_delivery_fails(spark):
    assert codes(on_spark(crs=CRS).deliver(spread(spark, parcels()).limit(0))) == [
        "geometry_missing"
    ]


def test_topology_is_refused_with_the_reason(spark):
    [validation] = (
        on_spark(gs.ExpectPolygonsToNotOverlap())
        .result(spread(spark, parcels()))
        .run_results.values()
    )
    assert "needs all the shapes on one machine" in exception_of(validation.results[0])


JOB_THAT_STOPS_SPARK = """
import gc
from pyspark.sql import SparkSession
from tests.plugin.test_spark import CRS, SETTINGS, on_spark, parcels, spread

spark = SparkSession.builder.master("local[1]").config(map=SETTINGS).getOrCreate()
layer = on_spark(crs=CRS)
print(layer.deliver(spread(spark, parcels(), 1)).status)
spark.stop()
del layer
gc.collect()
"""


@pytest.mark.usefixtures("spark")
def test_a_job_may_stop_spark_while_it_holds_a_result(pytestconfig):
    job = subprocess.run(
        [sys.executable, "-c", JOB_THAT_STOPS_SPARK],
        env=os.environ | ENVIRONMENT | {"PYTHONPATH": str(pytestconfig.rootpath)},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in job.stderr
    assert (job.returncode, job.stdout.split()) == (0, ["pass"])

"""Matching in the cluster. A join settles what is unchanged, and the matcher takes the rest."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, functions

from ge_spatial.core.changes import Changes
from ge_spatial.core.labels import Labels
from ge_spatial.core.matching import Settled, match
from ge_spatial.core.matching.movement import has_centroid
from ge_spatial.core.matching.terms import Reading, Terms, terms_of
from ge_spatial.core.streams import Spool
from ge_spatial.sources.snapshot_files import spooled
from ge_spatial.sources.spark.exchange import Batches, in_one_task, release, reporting
from ge_spatial.sources.spark.snapshot import Labelling, SparkSnapshot


def match_on_spark(old: SparkSnapshot, new: SparkSnapshot, retired: Labels | None) -> Changes:
    headers = old.header, new.header
    terms = terms_of(*headers)
    sides = _labelled(old, terms.old, terms, 0), _labelled(new, terms.new, terms, 1)
    rows = sides[0].unionByName(sides[1], allowMissingColumns=True).persist()
    pairs = _unchanged(rows, terms).persist()
    try:
        with reporting():
            [counts] = pairs.selectExpr("count(*)", "count_if(placed = 1)").collect()
        settled = Settled(*counts)

        def rest(batches: Batches) -> Changes:
            held = Spool(batches)
            was, now = (spooled(header, _side(held, n)) for n, header in enumerate(headers))
            return match(was, now, retired, settled)

        changes: Changes = in_one_task(rows.join(pairs, "pair", "left_anti"), ["side", "row"], rest)
    finally:
        release(rows)
        release(pairs)
    return changes


def _labelled(snapshot: SparkSnapshot, reading: Reading, terms: Terms, side: int) -> DataFrame:
    pair = ("key",) if terms.by_id else ("shape_a", "content")  # as the matcher's first step
    labels: dict[str, Labelling] = {
        "pair": lambda rows: reading.label(rows, *pair),
        "all": lambda rows: reading.label(rows, "key", "shape_a", "shape_b", "content"),
        "fields": lambda rows: reading.label(rows, "values"),
        "placed": has_centroid,
    }
    return snapshot.labelled(labels).withColumn("side", functions.lit(side))


def _unchanged(rows: DataFrame, terms: Terms) -> DataFrame:
    """The labels that each side has once, on rows that are alike in everything."""
    alike = "count(*) = 2 AND sum(side) = 1 AND min(`all`) = max(`all`)"
    pairs = (
        rows.groupBy("pair")
        .agg(functions.expr(alike).alias("alike"), *map(_least, ("fields", "placed")))
        .where(f"alike AND pair != 0 AND {terms.same_crs}")
    )
    # The matcher pairs leftovers by fields that no other row has, so it must see one that has.
    others = rows.join(pairs, "pair", "left_anti")
    witnesses = pairs.join(others, "fields", "left_semi").groupBy("fields").agg(_least("pair"))
    return pairs.join(witnesses, "pair", "left_anti")


def _least(name: str) -> Column:
    return functions.min(name).alias(name)


def _side(batches: Spool, number: int) -> Iterator[pa.RecordBatch]:
    return (batch.filter(pc.equal(batch["side"], number)) for batch in batches)

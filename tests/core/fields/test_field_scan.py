"""Profiles against pandas and numpy, and what the settings do to the rows' digests."""

import pickle
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ge_spatial.core.fields import FieldScan
from ge_spatial.core.settings import ScanSettings


def measure(columns, shared_with=None, tiles=None, **settings):
    batch = pa.record_batch(columns)
    return FieldScan(batch.schema, ScanSettings(**settings), shared_with).measure(batch, tiles)


def layer(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "height": rng.normal(10, 30, rows).round(3),
            "area": rng.lognormal(5, 2, rows),
            "floors": rng.integers(0, 9, rows),
            "kind": rng.choice(["house", "école", "farm"], rows),
            "owner": rng.integers(0, rows, rows).astype(str),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1)


def tallies(frame, size):
    table = pa.Table.from_pandas(frame, preserve_index=False).combine_chunks()
    scan = FieldScan(table.schema, ScanSettings(), None)
    return [scan.empty(), *(scan.measure(batch, None).tally for batch in table.to_batches(size))]


@pytest.mark.parametrize("seed", range(5))
def test_a_small_layer_is_measured_exactly(seed):
    frame = layer(4000, seed)
    profiles = reduce(add, tallies(frame, 700)).summary()
    for name, column in frame.items():
        assert profiles[name].filled == column.count()
        assert profiles[name].distinct == column.nunique()
    for name in ("height", "floors"):
        found = list(profiles[name].quantiles.model_dump().values())
        assert found == pytest.approx(frame[name].quantile([0, 0.1, 0.5, 0.9, 1]).tolist())
    assert profiles["kind"].max_length == 5
    assert profiles["kind"].at_max_length == (frame["kind"].str.len() == 5).sum()
    assert sorted(profiles["kind"].code_counts) == sorted(frame["kind"].value_counts())
    assert profiles["owner"].codes is None


def test_a_large_layer_is_estimated_closely():
    frame = layer(200_000, 0)
    profiles = reduce(add, tallies(frame, 65_536)).summary()
    for name, column in frame.items():
        assert profiles[name].distinct == pytest.approx(column.nunique(), rel=0.05)
    for name in ("height", "area"):
        found = list(profiles[name].quantiles.model_dump().values())
        assert found == pytest.approx(frame[name].quantile([0, 0.1, 0.5, 0.9, 1]).tolist(), 0.005)


@pytest.mark.parametrize("seed", range(3))
def test_tallies_add_up_alike_in_any_order_and_any_batches(seed):
    frame = layer(30_000, seed)
    parts = [
        pickle.loads(pickle.dumps(t)) for t in tallies(frame.sample(frac=1, random_state=1), 997)
    ]
    np.random.default_rng(seed).shuffle(parts)
    assert reduce(add, parts).summary() == tallies(frame, 30_000)[1].summary()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([None, 7], "number"),
        ([np.nan, np.nan], "empty"),
        (["", " "], "empty"),
        (["2024-01-31", None], "date"),
        (["2024-01-31", "soon"], "text"),
        (['{"k": 1}', "[1, 2]"], "nested"),
        ([True, None], "boolean"),
    ],
)
def test_a_type_is_the_same_however_the_rows_are_batched(values, kind):
    for size in (1, 2):
        assert reduce(add, tallies(pd.DataFrame({"a": values}), size)).summary()["a"].type == kind


def test_no_rows():
    measured = measure({"a": pa.array([], pa.string()), "b": pa.array([], pa.int32())})
    assert measured.missing.shape == (0, 1)
    assert measured.tally.summary()["a"].fill_rate == 1


def test_a_value_is_missing_only_where_it_applies():
    measured = measure(
        {"kind": ["house", "house", "house", "field", "n/a"], "floors": [2, None, -9999, None, 1]},
        applies_when={"FLOORS": "kind = 'house'"},
        sentinels={"floors": (-9999.0,), "*": ("n/a",)},
    )
    floors = measured.tally.summary()["floors"]
    assert (floors.applicable, floors.filled, floors.quantiles.min) == (3, 1, 1)
    assert measured.missing.ravel().tolist() == [0, 0b10, 0b10, 0, 0b01]


def test_fill_is_counted_by_tile():
    tiles = np.array([[0, 1], [0, 1], [-2, 5], [-(2**31), 0]], np.int32)
    tally = measure({"a": [1, None, 3, 4]}, tiles=tiles).tally
    assert (tally + tally).summary()["a"].tiles == {"0/1": (4, 2), "-2/5": (2, 2)}


def test_column_order_letter_case_and_empty_columns_are_no_change():
    before = measure({"a": [1], "b": ["x"]}).values
    assert measure({"B": ["x"], "new": [None], "A": [1.0]}).values == before
    assert measure({"a": ["x"], "b": [1]}).values != before


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({}, True),
        ({"ignored": ("B",)}, False),
        ({"tracked": ("a",)}, False),
        ({"id_columns": ("b",)}, False),
        ({"stamps": ("b",)}, False),
        ({"stamps": ("b",), "tracked": ("b",)}, True),
    ],
)
def test_which_edits_count(settings, counts):
    old, new = (measure({"a": [1], "b": [b]}, **settings) for b in (2, 3))
    assert (old.values != new.values) == counts
    assert old.content == measure({"a": [1], "b": [2]}).content != new.content


def test_a_private_field_leaves_no_trace():
    measured = measure({"a": [1], "Owner": ["x"]}, private=("owner",))
    assert list(measured.tally.summary()) == ["a"]
    assert measured.content == measure({"a": [1]}).content


def test_a_new_field_is_left_out_of_the_shared_digest():
    measured = measure({"a": [1], "new": [2]}, shared_with=["A"])
    assert measured.shared_values == measure({"a": [1]}).values != measured.values


def test_id_candidates_are_filled_and_unique():
    rows = np.arange(20_000)
    columns = {"n": rows, "t": rows.astype(str), "twice": rows // 2, "size": rows + 0.5}
    assert measure(columns).tally.id_candidates() == ["n", "t"]


def test_absent_columns_are_listed():
    settings = ScanSettings(id_columns=("a", "id"), conditions=("gone > 1",), named=("x",))
    scan = FieldScan(pa.schema({"a": pa.int64()}), settings, None)
    assert (scan.id_columns, sorted(scan.absent)) == ([], ["gone", "id", "x"])

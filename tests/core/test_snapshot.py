import gc
import tempfile

import numpy as np
import pyarrow as pa
import pytest
import shapely

from ge_spatial.core import scan as scanning
from ge_spatial.core import snapshot, streams
from ge_spatial.core.errors import CheckError
from ge_spatial.core.labels import find, ranks, repeats
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.snapshot import Snapshot
from tests.core.deliveries import ids, rows, source_of, square, squares


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(scanning, "BATCH_ROWS", 32)


def snapshot_of(count):
    source = source_of(squares(range(count)), id=range(count))
    return scan(source, ScanSettings(id_columns=("id",))).snapshot


@pytest.mark.parametrize("count", [0, 1, 200])
def test_chunks_give_back_the_snapshot(count):
    before = snapshot_of(count)
    after = Snapshot.from_chunks(before.chunks())
    assert after.header == before.header
    assert after.select().table == before.select().table
    assert after.column("exact").tolist() == before.column("exact").tolist()
    assert ids(after.select()) == [str(number) for number in range(count)]


def test_chunks_that_are_missing_damaged_or_newer_are_refused(monkeypatch):
    chunks = list(snapshot_of(200).chunks())
    for given, cause in [
        ([], "incomplete"),
        (chunks[:-1], "incomplete"),
        ([chunks[0][:-99]], "damaged"),
    ]:
        with pytest.raises(CheckError, match=cause):
            Snapshot.from_chunks(given)
    monkeypatch.setattr(snapshot, "FORMAT", 0)
    with pytest.raises(CheckError, match="cannot read"):
        Snapshot.from_chunks(chunks)


def test_a_large_snapshot_goes_to_disk_and_leaves_nothing_there(monkeypatch, tmp_path):
    monkeypatch.setattr(streams, "SPOOL_BYTES", 5000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    large = snapshot_of(200)
    assert list(tmp_path.rglob("*.arrows"))
    assert large.take(np.array([199, 0, 64], np.int32))["id"].to_pylist() == ["199", "0", "64"]
    del large
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_an_unusable_temporary_folder_is_named_as_the_cause(monkeypatch, tmp_path):
    monkeypatch.setattr(streams, "SPOOL_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(CheckError, match="TMPDIR"):
        snapshot_of(5)


def test_repeated_shapes_are_numbered_and_absent_ones_are_not_shapes():
    again = [square(1).reverse(), None, None, shapely.Point(), square(1)]
    found = scan(
        source_of([*squares(range(50)), *again]), ScanSettings()
    ).snapshot.repeated_shapes()
    assert (rows(found), found.column("copy").tolist()) == ([50, 54], [1, 2])


@pytest.mark.parametrize("seed", range(20))
def test_labels_are_found_and_counted_as_in_a_list(seed):
    random = np.random.default_rng(seed)
    wanted, among = (random.integers(0, 1 + seed**2, random.integers(40), np.uint64) for _ in "ab")
    listed = among.tolist()
    assert find(wanted, among).tolist() == [listed.index(w) if w in listed else -1 for w in wanted]
    assert ranks(among).tolist() == [listed[:at].count(each) for at, each in enumerate(listed)]
    assert len(repeats(among)) == len(listed) - len(set(listed))


@pytest.mark.parametrize("sizes", [[], [0], [1] * 30, [95], [3, 0, 40, 9, 9, 2]])
def test_rebatching_keeps_every_row_in_order(sizes):
    edges = np.cumsum([0, *sizes])
    given = [
        pa.record_batch({"n": np.arange(at, at + n)}) for at, n in zip(edges, sizes, strict=False)
    ]
    batches = list(streams.rebatch(given, 10, 1000))
    assert [n for batch in batches for n in batch["n"].to_pylist()] == list(range(sum(sizes)))
    assert all(0 < batch.num_rows <= 10 for batch in batches)

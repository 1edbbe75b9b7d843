import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import shapely
from pyproj import Geod

from ge_spatial.core import collection
from ge_spatial.core import scan as scanning
from ge_spatial.core.crs import Crs
from ge_spatial.core.errors import CheckError
from ge_spatial.core.scan import Measurer, scan
from ge_spatial.core.settings import ScanSettings
from ge_spatial.core.tiles import tile_centres, tiles_of
from tests.core.deliveries import ids, rows, shuffled, source_of, square, squares

BY_ID = ScanSettings(id_columns=("id",))
BOW_TIE = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scanning, "BATCH_ROWS", 64)


def mixed():
    shapes = squares(range(200))
    shapes[3], shapes[70], shapes[71], shapes[150] = None, BOW_TIE, shapely.Point(), b"\x01\x03"
    return source_of(shapes, id=range(200), use=["barn", "house"] * 100)


def test_faulty_features_are_listed_with_their_rows():
    found = scan(mixed(), BY_ID)
    assert (rows(found.invalid), ids(found.invalid)) == ([70, 150], ["70", "150"])
    fault = found.invalid.table.to_pylist()[0]
    assert f"{fault['reason']}[1 1]" == shapely.is_valid_reason(BOW_TIE)
    assert (fault["fault_x"], fault["fault_y"], fault["wkb"]) == (1, 1, BOW_TIE.wkb)
    assert rows(found.missing) == [3, 71]
    assert found.missing.table["reason"].to_pylist() == ["null geometry", "empty geometry"]


def test_a_list_is_capped_and_its_total_is_not(monkeypatch):
    monkeypatch.setattr(collection, "MOST_FEATURES", 70)
    missing = scan(source_of([None] * 200), ScanSettings()).missing
    assert (missing.total, rows(missing)) == (200, list(range(70)))


def test_null_ids_and_surplus_repeats():
    numbers = [*range(100), 5, 5, 6, None, None, None]
    found = scan(source_of(squares([*range(100), 5, 200, 6, 300, 300, 301]), id=numbers), BY_ID)
    assert rows(found.bad_ids) == list(range(100, 106))
    assert found.bad_ids.column("copy").tolist() == [1, 2, 1, 1, 2, 1]
    profile = found.profile
    assert (profile.null_ids, profile.repeated_ids, profile.repeated_rows) == (3, 3, 3)


def test_with_no_id_column_no_id_is_bad():
    found = scan(source_of(squares(range(5))), BY_ID)
    assert (found.bad_ids.total, found.profile.null_ids) == (0, 0)
    assert (found.profile.id_columns, found.profile.absent_columns) == ([], ["id"])


def test_conditions_and_kept_columns():
    settings = ScanSettings(
        conditions=("use = 'barn'", "gone = 1"), keep=("geometry", "USE", "gone")
    )
    found = scan(mixed(), settings)
    assert {text: rows(met) for text, met in found.meeting.items()} == {
        "use = 'barn'": list(range(0, 200, 2))
    }
    assert found.kept.column_names == ["geometry", "USE"]
    assert found.kept["geometry"][199].as_py() == square(199).wkb


def test_callbacks_see_every_row_in_order():
    done, seen, faulty = [], [], []

    def each_batch(batch, piece, faults):
        assert piece["row"].to_pylist() == batch["id"].to_pylist()
        seen.extend(batch["id"].to_pylist())
        faulty.extend(batch["id"].take(faults["index"]).to_pylist())

    scan(mixed(), BY_ID, progress=done.append, each_batch=each_batch)
    assert (seen, faulty, done) == (list(range(200)), [70, 150], [50, 100, 150, 200])


def test_no_rows():
    found = scan(source_of([], id=[]), BY_ID.model_copy(update={"keep": ("geometry",)}))
    assert (found.profile.rows, found.snapshot.rows, found.kept.shape) == (0, 0, (0, 1))


def test_a_source_that_breaks_off_gives_no_result():
    def batches():
        yield from mixed().batches()
        raise CheckError("Cut short.")

    with pytest.raises(CheckError, match="Cut short"):
        scan(replace(mixed(), batches=batches), BY_ID)


def test_a_declared_crs_labels_only_a_layer_that_has_none():
    declared = ScanSettings(crs="EPSG:25833")
    unlabelled = scan(source_of([square(0)], crs=None), declared).profile
    assert unlabelled.crs == "EPSG:25833"
    assert "taken as EPSG:25833" in unlabelled.notes[0]
    assert scan(source_of([square(0)]), declared).profile.crs == "EPSG:25832"


def test_the_content_digest_follows_the_features_and_not_their_order():
    def digest(numbers, settings=BY_ID, **fields):
        fields = {"id": numbers, "seen": numbers} | fields
        return scan(source_of(squares(numbers), **fields), settings).profile.content_digest

    some = list(range(200))
    assert digest(some) == digest(shuffled(some)) == digest(some, ScanSettings(ignored=("seen",)))
    others = [
        digest(some[1:]),
        digest(some * 2),
        digest(some, id=some[::-1]),
        digest(some, seen=[-1, *some[1:]]),
        digest(some, crs="EPSG:25833"),
    ]
    assert len({digest(some), *others}) == 6


def test_tallies_from_other_processes_add_up_in_any_order():
    source = mixed()
    measurer = pickle.loads(pickle.dumps(Measurer(source, BY_ID)))
    batch = source.batches()[0]
    tallies = [
        pickle.dumps(measurer.measure(batch[at : at + 30]).tally) for at in range(0, 200, 30)
    ]

    total = sum(map(pickle.loads, shuffled(tallies)), measurer.empty())

    whole = scan(source, BY_ID).profile
    assert measurer.profile(total, 0, whole.repeated_rows).model_dump() == whole.model_dump()


def test_only_what_the_same_geos_found_valid_is_taken_on_trust():
    source = source_of([BOW_TIE])
    reference = scan(source, ScanSettings()).snapshot
    assert scan(source, ScanSettings(), reference).invalid.total == 1

    def calling_it_valid(geos):
        piece = reference.take(np.zeros(1, np.int32))
        state = piece.schema.get_field_index("state")
        pieces = scanning.Spool()
        pieces.append(piece.set_column(state, "state", pa.array([0], pa.uint8())))
        return scanning.Snapshot(reference.header.model_copy(update={"geos": geos}), pieces)

    trusted = calling_it_valid(reference.header.geos)
    assert scan(source, ScanSettings(), trusted).invalid.total == 0
    assert scan(source, ScanSettings(), calling_it_valid("3.0.0")).invalid.total == 1


@pytest.mark.parametrize("id_columns", [("id",), ("patchy",), ()])
def test_a_sample_draws_the_same_features_each_time(id_columns):
    def drawn(numbers, share):
        source = source_of(
            squares(numbers), id=numbers, patchy=[(n % 2 and n) or None for n in numbers]
        )
        found = scan(source, ScanSettings(id_columns=id_columns, sample=share, keep=("id",)))
        held = found.kept["id"].to_pylist()
        assert held == [numbers[row] for row in rows(found.snapshot.select())]
        assert (found.profile.rows, found.profile.sample) == (len(held), share)
        return set(held)

    some = range(1000)
    fifth = drawn(some, 0.2)
    assert 150 < len(fifth) < 250
    assert drawn(shuffled(some[100:]), 0.2) == fifth - set(some[:100])
    assert drawn(some, 0.1) < fifth


def test_fill_is_counted_by_tile():
    numbers = range(1000)
    source = source_of([*squares(numbers), None], height=[*(n % 3 or None for n in numbers), 1])
    tiles = scan(source, ScanSettings(tile_size=500)).profile.fields["height"].tiles
    names = [f"{c.x // 500:.0f}/{c.y // 500:.0f}" for c in shapely.centroid(squares(numbers))]
    filled = Counter(name for name, n in zip(names, numbers, strict=True) if n % 3)
    assert tiles == {name: (count, filled[name]) for name, count in Counter(names).items()}


@pytest.mark.parametrize("latitude", [0, -35, 70])
def test_tiles_in_degrees_are_square_on_the_ground(latitude):
    crs = Crs.of("EPSG:4326")
    column, row = tiles_of(crs, np.array([10.0]), np.array([latitude]), 1000)[0]
    x, y = tile_centres(crs, column + np.array([0, 1]), np.array([row, row]), 1000)
    assert Geod(ellps="WGS84").line_length(x, y) == pytest.approx(1000, rel=0.01)
    assert tiles_of(crs, x, y, 1000).tolist() == [[column, row], [column + 1, row]]

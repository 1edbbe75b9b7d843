import numpy as np
import pyarrow as pa
import pytest
import shapely
from pyproj import Geod, Transformer

from ge_spatial.core.fields import identify
from ge_spatial.core.matching import match
from ge_spatial.core.scan import scan
from ge_spatial.core.settings import ScanSettings
from tests.core.deliveries import changes_between, ids, rows, shuffled, source_of, square, squares

BY_ID = ScanSettings(id_columns=("id",))
SOME = range(100)


def tally(changes):
    counts = changes.counts
    return counts.retained, counts.added, counts.dropped, counts.moved, counts.changed


def layer(numbers=SOME, **fields):
    return source_of(squares(numbers), **{"id": numbers} | fields)


def test_the_worked_example():
    now = shuffled(range(47, 2095))
    shapes = [square(n, east=3 if 100 <= n < 112 else 0) for n in now]
    retired = identify([pa.array([*range(40), 500, 9999])])[1]

    changes = changes_between(layer(range(2041)), source_of(shapes, id=now), retired)

    assert tally(changes) == (1994, 54, 47, 12, 12)
    assert (changes.counts.retired, changes.counts.unexplained) == (40, 7)
    unexplained = changes.dropped.where(~changes.dropped.column("retired"))
    assert ids(unexplained) == [str(n) for n in range(40, 47)]
    assert changes.changed.column("distance") == pytest.approx(3, rel=1e-3)
    assert changes.changed.column("x") - changes.changed.column("old_x") == pytest.approx(3)
    assert changes.renumbered.total == 0


@pytest.mark.parametrize(
    ("old", "new", "retained"),
    [
        ([7, 8], [7.0, 8.0], 2),
        ([7, 8], ["7", "8"], 2),
        ([2**53 + 1, 2**53 + 2], [str(2**53 + 1), str(2**53)], 1),
        (["007", "8"], ["7", "8"], 1),
        ([7, 8], [7.0, None], 1),
    ],
)
def test_ids_compare_by_value(old, new, retained):
    changes = changes_between(
        source_of(squares([0, 1]), id=old), source_of(squares([2, 3]), id=new)
    )
    assert changes.counts.retained == retained


def test_a_key_of_two_columns():
    old = source_of(squares(range(3)), a=["x", "x", "y"], b=[1, 2, 1])
    new = source_of(squares([2, 0, 9]), B=[1, 1, 2], A=["y", "x", "y"])
    changes = changes_between(old, new, id_columns=("a", "b"))
    assert tally(changes) == (2, 1, 1, 0, 0)
    assert (ids(changes.dropped), ids(changes.added)) == (["x|2"], ["y|2"])


def test_a_lost_id_column_falls_back_on_geometry():
    changes = changes_between(layer(name=SOME), source_of(squares(SOME[5:]), name=SOME[5:]))
    assert (changes.counts.matched_by, tally(changes)) == ("proximity", (95, 0, 5, 0, 0))
    assert "matched by geometry" in changes.notes[0]


@pytest.mark.parametrize(("old", "new"), [(0, 5), (5, 0), (0, 0)])
def test_a_delivery_with_no_rows(old, new):
    assert tally(changes_between(layer(range(old)), layer(range(new)))) == (0, new, old, 0, 0)


def test_null_and_empty_are_the_same_absence():
    old = source_of([shapely.Point(), None], id=[1, 2])
    assert tally(changes_between(old, source_of([None, None], id=[1, 2]))) == (2, 0, 0, 0, 0)


def test_a_shape_with_a_nan_is_unchanged():
    with np.errstate(invalid="ignore"):
        lines = source_of([shapely.LineString([(0, 0), (5, np.nan), (9, 9)])])
    assert tally(changes_between(lines, lines)) == (1, 0, 0, 0, 0)


def test_a_re_export_changes_nothing():
    order = shuffled(SOME)
    again = [shapely.MultiPolygon([square(n, east=1e-9).reverse()]) for n in order]
    new = source_of(again, HEIGHT=[float(n) for n in order], ID=[str(n) for n in order])
    changes = changes_between(layer(height=SOME), new)
    assert (tally(changes), changes.notes, changes.fills) == ((100, 0, 0, 0, 0), [], {})


def test_a_new_field_changes_nothing_and_hides_no_edit():
    new = layer(height=[-1, *SOME[1:]], colour=["red"] * 100)
    assert ids(changes_between(layer(height=SOME), new).changed) == ["0"]


def test_reruns_of_a_delivery_that_gained_a_field_find_the_same_edit():
    reference = latest = scan(layer(height=SOME), BY_ID).snapshot
    for _ in range(3):
        latest = scan(layer(height=[-1, *SOME[1:]], colour=["red"] * 100), BY_ID, latest).snapshot
        assert ids(match(reference, latest).changed) == ["0"]


def test_a_removed_field_changes_nothing_and_says_what_was_not_compared():
    changes = changes_between(layer(height=SOME, colour=["red"] * 100), layer(height=SOME))
    assert changes.counts.changed == 0
    assert "colour is no longer there" in changes.notes[0]


def test_a_rare_tag_that_goes_changes_only_its_feature():
    old = layer(height=SOME, note=["x", *[None] * 99], schemaless=True)
    assert ids(changes_between(old, layer(height=SOME, schemaless=True)).changed) == ["0"]


def test_an_ignored_field_is_no_change_but_its_lost_values_are_found():
    old, new = layer(seen=SOME), layer(range(101), seen=[None, *[5] * 99, None])
    changes = changes_between(old, new, ignored=("seen",))
    assert changes.counts.changed == 0
    fill = changes.fills["seen"]
    assert (ids(fill.lost), ids(fill.added_without)) == (["0"], ["100"])


def test_lost_values_are_found_wherever_the_field_stands():
    fields = {f"f{number}": SOME for number in range(20)}
    reordered = dict(reversed(fields.items())) | {"f3": [None, *SOME[1:]]}
    fills = changes_between(layer(**fields), layer(**reordered)).fills
    assert {name: ids(fill.lost) for name, fill in fills.items()} == {"f3": ["0"]}


def test_another_crs_moves_nothing():
    to_degrees = Transformer.from_crs(25832, 4258, always_xy=True).transform
    shapes = shapely.transform(
        [square(0, east=5), *squares(SOME[1:])], to_degrees, interleaved=False
    )
    changes = changes_between(layer(), source_of(shapes, crs="EPSG:4258", id=SOME))
    assert tally(changes) == (100, 0, 0, 1, 1)


def test_losing_the_crs_moves_nothing():
    assert tally(changes_between(layer(), layer(crs=None))) == (100, 0, 0, 0, 0)


@pytest.mark.parametrize("start", [(179.999997, -17), (0, 89.999997), (10, 50)])
@pytest.mark.parametrize(("metres", "retained"), [(0.95, 1), (1.05, 0)])
def test_a_metre_is_a_metre_on_the_ground(start, metres, retained):
    end = Geod(ellps="WGS84").fwd(*start, 60, metres)[:2]
    old, new = (source_of([shapely.Point(at)], crs="EPSG:4326") for at in (start, end))
    assert changes_between(old, new).counts.retained == retained


def test_movement_is_summed_up_over_features_that_kept_their_form():
    shapes = [*squares(SOME[:90], east=30, north=-40), *squares(SOME[90:], side=22)]
    movement = changes_between(layer(), source_of(shapes, id=SOME)).movement
    assert (movement.compared, movement.same_form, movement.far) == (100, 90, 90)
    medians = movement.median_distance, movement.median_east, movement.median_north
    assert medians == pytest.approx((50, 30, -40), rel=2e-3)


@pytest.mark.parametrize("fields", [{}, {"name": SOME}, {"use": [n % 3 for n in SOME]}])
@pytest.mark.parametrize("nudge", [0, 0.1])
@pytest.mark.parametrize("first", [1, 1000])
def test_renumbering_with_new_ids_or_the_old_ones_dealt_again(first, nudge, fields):
    new = source_of(squares(SOME, east=nudge), id=range(first, first + 100), **fields)
    found = changes_between(layer(**fields), new).renumbered
    assert found.table["old_id"].to_pylist() == [str(n) for n in SOME]
    assert ids(found) == [str(first + n) for n in SOME]


@pytest.mark.parametrize("fields", [{}, {"name": SOME}, {"use": [n // 10 for n in SOME]}])
def test_a_grid_that_slid_by_one_step_was_not_renumbered(fields):
    changes = changes_between(layer(**fields), source_of(squares(SOME, east=50), id=SOME, **fields))
    assert (changes.counts.moved, changes.renumbered.total) == (100, 0)


def test_a_double_load_is_added_and_nothing_else():
    changes = changes_between(layer(), layer([*SOME, *SOME]))
    assert (tally(changes), changes.renumbered.total) == ((100, 100, 0, 0, 0), 0)


@pytest.mark.parametrize("id_is", [{}, {"id": 7}, {"id": None}])
def test_great_numbers_of_equal_rows(id_is):
    """Comparing each with each would take billions of steps."""

    def heap(count, east):
        fields = {name: [value] * count for name, value in id_is.items()}
        return source_of([square(0, east).wkb] * count, **fields)

    assert tally(changes_between(heap(60_000, 0), heap(50_000, 0))) == (50_000, 0, 10_000, 0, 0)
    assert tally(changes_between(heap(50_000, 0), heap(50_001, 0.5))) == (50_000, 1, 0, 0, 50_000)


def test_row_order_decides_no_tie():
    old = source_of([shapely.Point(x, 0) for x in SOME], crs=None)
    places = [x + 0.5 for x in range(0, 100, 3)]
    dropped = {
        tuple(rows(changes_between(old, source_of(new, crs=None)).dropped))
        for new in ([shapely.Point(x, 0) for x in shuffled(places, seed)] for seed in range(5))
    }
    assert [len(each) for each in dropped] == [100 - len(places)]


def test_samples_of_different_sizes_are_compared_on_what_both_hold():
    many = range(2000)
    reference = scan(layer(many), BY_ID.model_copy(update={"sample": 0.5})).snapshot
    today = scan(layer(many[200:]), BY_ID.model_copy(update={"sample": 0.2})).snapshot
    small = scan(layer(many), BY_ID.model_copy(update={"sample": 0.2})).snapshot

    changes = match(reference, today)

    assert ids(changes.dropped) == [each for each in ids(small.select()) if int(each) < 200]
    assert changes.counts.added == 0
    assert "sample of 20%" in changes.notes[0]

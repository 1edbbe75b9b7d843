"""Random pairs of deliveries, matched by the product and by loops that follow the manual."""

import math
import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest
import shapely

from ge_spatial.core import scan, streams
from ge_spatial.core.matching import pairing
from tests.core.deliveries import changes_between, rows, shuffled, source_of


@dataclass(frozen=True, eq=False)
class Row:
    id: int | None
    at: tuple[float, float] | None
    side: int
    value: int | None

    @property
    def shape(self):
        return self.at and (self.at, self.side)


def apart(old, new):
    return math.dist(old.at, new.at) if old.at and new.at else math.nan


def model(old, new, by_id):
    """The pairs of rows that are the same feature."""
    pairs, left = [], [list(old), list(new)]
    counts = [Counter(row.id for row in side) for side in (old, new)]
    values = [Counter(row.value for row in side) for side in (old, new)]

    def loose(row):
        return not by_id or row.id is None or any(count[row.id] > 1 for count in counts)

    def pair_where(same, olds=None, news=None):
        for was in list(left[0] if olds is None else olds):
            for now in left[1] if news is None else news:
                if was in left[0] and now in left[1] and same(was, now):
                    pairs.append((was, now))
                    left[0].remove(was)
                    left[1].remove(now)
                    break

    def nearest(row, others):
        return min((o for o in others if o.at), key=lambda o: apart(row, o)).at

    def by_shape(olds, news):
        pair_where(lambda a, b: a.shape == b.shape and a.value == b.value, olds, news)
        pair_where(lambda a, b: a.shape == b.shape, olds, news)

    def by_place(olds, news):
        def mutual(a, b):
            return apart(a, b) <= 1 and nearest(a, news) == b.at and nearest(b, olds) == a.at

        pair_where(lambda a, b: mutual(a, b) and a.value == b.value, olds, news)
        pair_where(mutual, olds, news)

    def by_value(olds, news):
        def unique(value):
            return value is not None and values[0][value] == values[1][value] == 1

        pair_where(lambda a, b: a.value == b.value and unique(a.value), olds, news)

    def where_left_once(label):
        once = [Counter(map(label, side)) for side in left]
        pair_where(
            lambda a, b: (
                a.id is not None
                and label(a) == label(b)
                and once[0][label(a)] == once[1][label(a)] == 1
            )
        )

    def unless_both_ids_are_sound(step):
        for wanted in ((True, True), (True, False), (False, True)):
            step(*([r for r in left[i] if loose(r) == wanted[i]] for i in (0, 1)))

    if by_id:
        pair_where(lambda a, b: a.id == b.id and not loose(a))
        for key in counts[0].keys() - {None}:
            by_shape(*([row for row in side if row.id == key] for side in left))
    unless_both_ids_are_sound(by_shape)
    unless_both_ids_are_sound(by_place)
    if by_id:
        where_left_once(lambda row: (row.id, row.value))
        where_left_once(lambda row: row.id)
    unless_both_ids_are_sound(by_value)
    return pairs


def deliveries(seed):
    """Crowded enough that many rows compete for one partner."""
    draw = random.Random(seed)

    def fresh(number):
        at = draw.uniform(0, 12), draw.uniform(0, 12)
        return Row(number, at, 2, draw.choice([None, 1, 2, number + 10]))

    def edited(row):
        x, y = row.at or (5, 5)
        reach = draw.choice([0.4, 1.5, 30])
        edits = [
            {"at": (x + draw.uniform(-reach, reach), y + draw.uniform(-reach, reach))},
            {"side": 4},
            {"value": draw.choice([None, 1, 3])},
            {"id": None},
            {"id": draw.randrange(60)},
        ]
        return replace(row, **{k: v for e in edits if draw.random() < 0.15 for k, v in e.items()})

    old = [edited(fresh(number)) for number in range(draw.randrange(1, 50))]
    old.append(Row(99, None, 2, 7))
    new = [edited(row) for row in old if draw.random() < 0.85]
    new += [fresh(100 + number) for number in range(draw.randrange(1, 8))]
    new += [replace(row) for row in new if draw.random() < 0.05]
    return old, shuffled(new, seed)


def as_source(layer, by_id):
    shapes = [
        row.at and shapely.Point(row.at).buffer(row.side, cap_style="square") for row in layer
    ]
    fields = {"id": [row.id for row in layer]} if by_id else {}
    return source_of(shapes, crs=None, value=[row.value for row in layer], **fields)


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize("seed", range(60))
def test_the_same_features_are_added_dropped_moved_and_changed(seed, by_id, monkeypatch):
    if seed % 4 == 0:  # as a very large layer goes: in pieces, in slabs, and by way of the disk
        monkeypatch.setattr(scan, "BATCH_ROWS", 16)
        monkeypatch.setattr(pairing, "BATCH_ROWS", 5)
        monkeypatch.setattr(pairing, "SLAB_ROWS", 4)
        monkeypatch.setattr(streams, "SPOOL_BYTES", 2000)
    old, new = deliveries(seed)
    pairs = model(old, new, by_id)

    changes = changes_between(as_source(old, by_id), as_source(new, by_id))

    def described(layer):
        """Rows that are alike in every way can stand in for each other."""
        return Counter((row.id if by_id else 0, row.shape, row.value) for row in layer)

    was, now = zip(*pairs, strict=True)
    changed = [b for a, b in pairs if (a.shape, a.value) != (b.shape, b.value)]
    assert described(old[i] for i in rows(changes.dropped)) == described(old) - described(was)
    assert described(new[i] for i in rows(changes.added)) == described(new) - described(now)
    assert described(new[i] for i in rows(changes.changed)) == described(changed)
    assert changes.counts.moved == sum(apart(a, b) > 1 for a, b in pairs)
    assert changes.counts.retained == len(pairs)
    assert changes.counts.matched_by == ("id" if by_id else "proximity")
    lost = [b for a, b in pairs if a.value is not None and b.value is None]
    assert len(lost) == (changes.fills["value"].lost.total if "value" in changes.fills else 0)

"""Feeds damaged WKB to the scan: `python -m tests.core.fuzz_wkb ROUNDS`.

Run it with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, since cached kernels have no checks.
"""

import struct
import sys
import warnings

import numpy as np
import pyarrow as pa
import pytest
import shapely

from ge_spatial.core.features import State
from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.geometry.validity import VALID, verdicts_on
from ge_spatial.core.geometry.wkb import BEYOND_GEOS, HEAD, NODE, Outline, parse
from tests.core.geometries import measure, node, random_shapes

COUNTS = [0, 1, 2, 3, 4, 7, 8, 9, 10, 16, 17, 1003, 3007, 2**28, 2**31 - 1, 2**31, 2**32 - 1]
NUMBERS = [0, np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324, 180, -180, -179, 90, 2e7, -2e7]


def seeds():
    shapes = random_shapes(14, seed=0, origin=(170, 50), size=0.1)
    high = shapely.set_srid(shapely.force_3d(shapes, 3), 4326)
    arc, line = node("CIRCULARSTRING", "0 0, 1 1, 2 0"), node("LINESTRING", "2 0, 0 0")
    curved = node("CURVEPOLYGON", node("COMPOUNDCURVE", arc, line))
    triangle = node("TRIANGLE", "0 0 1, 1 0 1, 1 0 2, 0 0 1", z=True)
    tin = node("TIN", triangle, triangle, z=True)
    return [
        *shapely.to_wkb(shapes),
        *shapely.to_wkb(high, byte_order=0, include_srid=True),
        *[arc, curved, tin, node("MULTISURFACE", curved), node("MULTICURVE", arc, line)] * 2,
        node("GEOMETRYCOLLECTION", tin, curved, shapely.Point().wkb, node("POLYGON")),
        node("POLYGON", "0 80, 120 80, -120 80, 0 80"),
        shapely.from_wkt("MULTIPOINT ZM (EMPTY, (179 2 3 4), (-179 2 3 4))").wkb,
    ]


def damaged(random, pool):
    data = bytearray(pool[random.integers(len(pool))])
    for action in random.integers(0, 8, random.integers(1, 4)):
        at = random.integers(len(data) + 1)
        if action == 0:
            del data[at:]
        elif action == 1:
            data[at : at + 1] = random.bytes(random.integers(3))
        elif action == 2:
            data[at:] = pool[random.integers(len(pool))]
        elif action == 3:
            data = bytearray(node("GEOMETRYCOLLECTION", bytes(data), bytes(data)))
        elif action < 6:
            at = random.choice([1, 5, 9, 10, 14, 18, at])
            data[at : at + 4] = struct.pack("<I", COUNTS[random.integers(len(COUNTS))])
        else:
            at = max(len(data) - 8 * random.integers(1, 20), 0)
            data[at : at + 8] = struct.pack("<d", random.choice(NUMBERS))
    return bytes(data)


def check(wkb, crs):
    batch, outline = measure(wkb, crs), Outline.of(wkb)
    batch.tally.summary().model_dump_json()

    # Reading into a neighbour stays within the buffer, so it is looked for separately.
    owner = np.repeat(np.arange(len(wkb)), outline.heads["stop"] - outline.heads["first"])
    nodes = outline.nodes
    assert (nodes["at"] + nodes["count"] * nodes["stride"] <= outline.offsets[owner + 1]).all()
    for name, values in measure(wkb[::-1], crs).columns.items():
        np.testing.assert_array_equal(values[::-1], batch.columns[name], name)

    states, plain = batch.columns["state"], ~outline.holds(BEYOND_GEOS)
    shapes = to_shapely(wkb)
    assert (shapely.is_missing(shapes) == np.isin(states, [State.UNREADABLE, State.NULL])).all()
    with np.errstate(all="ignore"):
        valid = verdicts_on(shapes) == VALID
    assert (valid == np.isin(states, [State.VALID, State.EMPTY]))[plain].all()
    assert (shapely.get_num_coordinates(shapes) == batch.columns["vertices"]).all()
    return np.bincount(states, minlength=len(State))


def main(rounds):
    warnings.simplefilter("error")
    whole = Outline.of(pa.array([shapely.Point(1, 2).wkb]))
    scratch = np.zeros(1, HEAD), np.zeros(1, NODE), np.zeros((1, 2), np.int64)
    with pytest.raises(IndexError):  # the checks are on: the offsets promise a byte too many
        parse(whole.offsets, whole.data[:20], *scratch)

    pool, states = seeds(), 0
    for seed in range(rounds):
        random = np.random.default_rng(seed)
        wkb = pa.array([damaged(random, pool) for _ in range(2000)])
        states += check(wkb, ["EPSG:4326", "EPSG:3857", None][seed % 3])
    print({state.name: int(states[state]) for state in State})
    assert all(states)


if __name__ == "__main__":
    main(int(sys.argv[1]))

"""The WKB parser on damaged input and at its limits, and the compiling of kernels."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from ge_spatial.core.features import State
from ge_spatial.core.geometry import to_shapely
from ge_spatial.core.geometry.wkb import MAX_BYTES, MAX_DEPTH
from tests.core.geometries import column, measure, node, random_shapes

ROOT = Path(__file__).parents[2]
POINT = shapely.Point(1, 2).wkb


def run(*arguments, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


def test_damaged_wkb_is_never_read_past_its_end(tmp_path):
    assert run("-m", "tests.core.fuzz_wkb", 6, NUMBA_BOUNDSCHECK=1, NUMBA_CACHE_DIR=tmp_path)


def test_a_geometry_cut_anywhere_is_unreadable():
    cuts = [shape.wkb[:end] for shape in random_shapes(7, 0) for end in range(1, len(shape.wkb))]
    assert set(measure(cuts).columns["state"]) == {State.UNREADABLE}


def test_nesting_has_a_limit():
    level = struct.pack("<BII", 1, 7, 1)
    wkb = column(level * depth + POINT for depth in (MAX_DEPTH, MAX_DEPTH + 1, 1_000_000))
    batch = measure(wkb)
    assert list(batch.columns["state"]) == [State.VALID, State.UNREADABLE, State.UNREADABLE]
    assert f"over {MAX_DEPTH} deep" in batch.faults["reason"][0].as_py()
    assert list(shapely.is_missing(to_shapely(wkb))) == [False, True, True]


def test_size_has_a_limit():
    data = np.zeros(MAX_BYTES + 9, np.uint8)
    data[:9] = list(struct.pack("<BII", 1, 2, MAX_BYTES // 16))
    parts = [None, pa.py_buffer(np.array([0, len(data)])), pa.py_buffer(data)]
    faults = measure(pa.Array.from_buffers(pa.large_binary(), 1, parts)).faults
    assert "over 256 MiB" in faults["reason"][0].as_py()


def test_many_parts_are_all_read():
    batch = measure([node("MULTIPOINT", *[POINT] * 5000), POINT])
    assert list(batch.columns["vertices"]) == [5000, 1]


DOUBLE = """\
from ge_spatial.core.compiling import kernel, on_compiling
@kernel
def double(x): return 2 * x
with on_compiling(lambda: print("compiling")):
    print(double(21))
"""


def test_a_later_process_need_not_compile(tmp_path):
    (tmp_path / "double.py").write_text(DOUBLE)
    assert [run(tmp_path / "double.py") for _ in range(2)] == [["compiling", "42"], ["42"]]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's way stops even root
    (tmp_path / "double.py").write_text(DOUBLE)
    nowhere = tmp_path / "__pycache__" / "home"
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    assert run(tmp_path / "double.py", **places) == ["compiling", "42"]

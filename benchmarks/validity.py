"""Holds the validity proof to GEOS on shapes that are only just valid, or only just not.

    python -m benchmarks.validity --shapes 10000000

Exits with status 1 if a shape that GEOS calls invalid was proved valid.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.random import Generator
from numpy.typing import NDArray

from ge_spatial.core.geometry import plane
from ge_spatial.core.geometry.proof import prove
from ge_spatial.core.geometry.validity import VALID, verdicts_on
from ge_spatial.core.geometry.wkb import Outline

Array = NDArray[Any]
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_ORIGINS = np.array([[0, 0], [0, 0], [13.4, 52.5], [32_391_000.123, 5_820_000.456]])


def scribbles(random: Generator, count: int) -> Array:
    """Rings on a tiny grid, full of collinear edges, spikes and repeated points."""
    parts = np.array_split(np.arange(count), 5)
    rings = [random.integers(0, 5, (len(part), 3 + more, 2)) for more, part in enumerate(parts)]
    return np.concatenate([shapely.polygons(ring) for ring in rings])


def grazes(random: Generator, count: int) -> Array:
    """A vertex is put on another edge of its ring, as nearly as floats allow."""
    ring, rows = _star(random, count, 9, 0.8), np.arange(count)
    vertex, edge = random.integers(0, 8, (2, count))
    share = random.choice([0, 0.5, 1 / 3, 0.1, 1, 1.5], (count, 1))
    ring[rows, vertex] = ring[rows, edge] * (1 - share) + ring[rows, edge + 1] * share
    return shapely.polygons(ring)


def slivers(random: Generator, count: int) -> Array:
    thinness = 10.0 ** random.integers(-18, -6, (count, 1))
    return shapely.polygons(_star(random, count, 6, 0.9) * (thinness ** [0, 1])[:, None])


def windings(random: Generator, count: int) -> Array:
    """Rings that turn one way about their middle, once or twice."""
    angles = np.linspace(0, 2 * np.pi, 11, endpoint=False) * random.integers(1, 3, (count, 1))
    reach = random.uniform(0.5, 1, (count, 11, 1))
    return shapely.polygons(reach * np.stack([np.cos(angles), np.sin(angles)], axis=-1))


def holes(random: Generator, count: int) -> Array:
    """Holes that touch, cross, nest, or lie outside a shell with a notch."""
    shell = [[-9, -9], [9, -9], [9, 9], [4, 9], [4, 0], [-2, 0], [-2, 9], [-9, 9]]
    lakes = _SQUARE * random.integers(1, 4, (count, 3, 1, 1)) ** 2 / 4
    lakes = lakes + random.integers(-8, 9, (count, 3, 1, 2)) * random.choice(
        [0.25, 1], (count, 1, 1, 1)
    )
    return shapely.polygons(shapely.linearrings(shell), shapely.linearrings(lakes))


def islands(random: Generator, count: int) -> Array:
    """Parts with holes, beside each other or one within another, in any order and winding."""
    radii = np.sort(random.integers(1, 24, (count, 3, 2)).reshape(count, 6), axis=1)[:, ::-1]
    mixed = random.random((count, 1)) < 0.5
    radii = np.where(mixed, random.permuted(radii, axis=1), radii).reshape(count, 3, 2, 1, 1)
    rings = _SQUARE * radii * random.choice([-1, 1], (count, 3, 2, 1, 2))
    rings += random.choice([0, 0, 0, 0, 0, 1, 30], (count, 3, 1, 1, 2))
    parts = shapely.polygons(rings[:, :, 0], shapely.linearrings(rings[:, :, 1:]))
    return shapely.multipolygons(random.permuted(parts, axis=1))


def coasts(random: Generator, count: int) -> Array:
    """Spirals of 1,000 vertices with a lake, whose arms and lake come close or touch."""
    count = max(count // 100, 1)
    angles = np.linspace(0, 6 * np.pi, 480)
    rough = random.uniform(0, 0.55, (count, 1, 1)) * random.uniform(-1, 1, (count, 2, 480))
    reach = 2 + angles / np.pi + [[0], [1]] + rough
    banks = reach[..., None] * np.column_stack([np.cos(angles), np.sin(angles)])
    shell = np.concatenate([banks[:, 0], banks[:, 1, ::-1]], axis=1)
    lake = _star(random, count, 40, 0.5) * 0.1 + random.choice(
        [-3.5, -3.5, -4.5], (count, 1, 1)
    ) * [1, 0]
    touching, vertex = np.flatnonzero(random.random(count) < 0.5), random.integers(5, 470)
    shell[touching, vertex] = (banks[touching, 1, vertex] + banks[touching, 1, vertex + 1]) / 2
    return shapely.polygons(shell, shapely.linearrings(lake)[:, None])


def lines(random: Generator, count: int) -> Array:
    """Lines that may have no length, or a coordinate that is no number."""
    points = random.choice([0, 0, 0, 0, 0, 0, 0, 0, 1, 5e-324, np.nan, np.inf], (count, 3, 2))
    return shapely.linestrings(points)


KINDS: list[Callable[[Generator, int], Array]] = [
    *(scribbles, grazes, slivers, windings, holes, islands, coasts, lines)
]


def _star(random: Generator, count: int, vertices: int, roughness: float) -> Array:
    angles = np.sort(random.uniform(0, 2 * np.pi, (count, vertices)), axis=1)
    reach = 1 - roughness * random.random((count, vertices, 1))
    return reach * np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def _disturbed(random: Generator, shapes: Array) -> Array:
    """Turned, scaled and moved, so that exact touches become near ones, then nudged by an ulp."""
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    count = len(shapes)
    turn = np.exp(1j * random.uniform(0, 7, count) * (random.random(count) < 0.6))
    scale = random.choice([1, 1, 1, 0.1, 1e-3, 1e-7, 1e6, 1e-160, 1e95, 1e160], count)
    turned = (points[:, 0] + 1j * points[:, 1]) * (turn * scale)[owner]
    points = np.column_stack([turned.real, turned.imag]) + random.choice(_ORIGINS, count)[owner]
    # The nudge follows from the value, so that rings stay closed.
    nudge = (points.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(62)) == 0
    nudge &= (random.random(count) < 0.3)[owner, None]
    return shapely.set_coordinates(shapes, np.where(nudge, np.nextafter(points, np.inf), points))


@dataclass
class Score:
    shapes: int = 0
    valid: int = 0
    proved: int = 0
    wrong: int = 0
    proof_seconds: float = 0
    geos_seconds: float = 0


def compare(kind: Callable[[Generator, int], Array], count: int, seed: int) -> Score:
    score, random = Score(), np.random.default_rng(seed)
    for start in range(0, count, 50_000):
        with np.errstate(all="ignore"):
            shapes = _disturbed(random, kind(random, min(50_000, count - start)))
            outline = Outline.of(pa.array(shapely.to_wkb(shapes), pa.large_binary()))
            vertices = plane.figures_of(outline)[plane.VERTICES]
            began = time.process_time()
            proved = prove(outline, np.arange(len(shapes)), vertices)
            between = time.process_time()
            valid = verdicts_on(shapes) == VALID
        score.geos_seconds += time.process_time() - between
        score.proof_seconds += between - began
        score.shapes += len(shapes)
        score.valid += int(valid.sum())
        score.proved += int(proved.sum())
        score.wrong += int((proved & ~valid).sum())
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description="Hold the validity proof to GEOS.")
    parser.add_argument("--shapes", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    compare(scribbles, 10, options.seed)  # compiles the kernels
    print(f"GEOS {shapely.geos_version_string}")
    print("| Kind | Shapes | Valid | Proved | Wrongly proved | Proof, CPU s | GEOS, CPU s |")
    print("| --- |" + " ---: |" * 6)
    wrong = 0
    for kind in KINDS:
        score = compare(kind, options.shapes // (len(KINDS) - 1), options.seed)
        wrong += score.wrong
        print(
            f"| {kind.__name__} | {score.shapes:,} | {score.valid:,} | {score.proved:,} "
            f"| {score.wrong} | {score.proof_seconds:.2f} | {score.geos_seconds:.2f} |",
            flush=True,
        )
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()

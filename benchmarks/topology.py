"""Overlaps, gaps and points in polygons, beside DuckDB spatial and geolint (pip install geolint).

Each tool gets a process of its own and a small layer to warm up on. It is then timed from
GeoParquet files to a count of faults, which must be the number planted.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import shapely

from benchmarks.commands import print_heading, print_row
from benchmarks.peer import duckdb_spatial

JOBS = ("overlaps", "gaps", "points in parcels", "points in districts")
PLANTED = 20
ORIGIN = np.array([400_000, 5_600_000])


def coverage(count: int, per_side: int, size: float) -> np.ndarray:
    """About so many cells, whose wavy sides each have `per_side` edges and are shared exactly."""
    side, random = round(count**0.5), np.random.default_rng(0)
    along = np.arange(per_side) / per_side
    u = np.concatenate([along, 0 * along + 1, 1 - along, 0 * along])
    column, row = (axis.reshape(-1, 1) for axis in np.mgrid[:side, :side])
    i, j = (
        np.rint(each * per_side).astype(int) for each in (column + u, row + np.roll(u, per_side))
    )
    shake = random.uniform(-0.15, 0.15, (4099, 2))[(i * 7919 + j * j * 31 + i * j) % 4099]
    grid = np.stack([i, j], axis=-1)
    waves = 0.1 * np.sin(grid[..., ::-1] / per_side * 5)
    return shapely.polygons((((grid + shake) / per_side + waves) * size + ORIGIN).round(3))


def write(job: str, count: int, folder: Path) -> int:
    """Writes layer.parquet and other.parquet, and returns how many faults there are."""
    random, folder = np.random.default_rng(1), Path(folder)
    folder.mkdir()
    districts = job == "points in districts"
    cells = {"points in parcels": count // 10, "points in districts": 400}.get(job, count)
    others = coverage(cells, 250 if districts else 3, 2000 if districts else 25)
    side = round(len(others) ** 0.5)
    inner = np.arange(len(others)).reshape(side, side)[1:-1:2, 1:-1:2].ravel()
    chosen, faults = random.choice(inner, PLANTED, replace=False), PLANTED
    if job == "overlaps":
        extra = shapely.buffer(shapely.centroid(others[chosen]), 1)
        shapes, faults = np.concatenate([others, extra]), 2 * PLANTED
    elif job == "gaps":
        shapes = np.delete(others, chosen)
    else:
        west, south, east, north = shapely.total_bounds(others)
        spots = random.uniform(0.05, 0.95, (count, 2))
        spots[:PLANTED] += 1
        shapes = shapely.points(spots * [east - west, north - south] + [west, south])
    for name, each in ("layer", shapes), ("other", others if "points" in job else others[:1]):
        layer = gpd.GeoDataFrame({"id": np.arange(len(each))}, geometry=each, crs=25832)
        layer.to_parquet(folder / f"{name}.parquet", row_group_size=32_768)
    return faults


def with_ge_spatial(job: str, folder: Path) -> int:
    """A whole GX validation: the scan also checks every shape's validity and profiles the layer."""
    import great_expectations as gx

    import ge_spatial as gs

    rule = {"overlaps": gs.ExpectPolygonsToNotOverlap(), "gaps": gs.ExpectCoverageToHaveNoGaps()}
    within = gs.ExpectGeometryToIntersect(other=folder / "other.parquet")
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    batch = gs.add_layer(context, folder / "layer.parquet").get_batch()
    return int(batch.validate(rule.get(job, within)).result["unexpected_count"])


_QUERIES = {
    "overlaps": """
        SELECT count(DISTINCT id) FROM (
            SELECT unnest([a.id, b.id]) AS id FROM layer a JOIN layer b
            ON ST_Intersects(a.geometry, b.geometry)
            WHERE a.id < b.id AND NOT ST_Touches(a.geometry, b.geometry))""",
    "gaps": "SELECT ST_NumInteriorRings(ST_Union_Agg(geometry)) FROM layer",
    "points": """
        SELECT (SELECT count(*) FROM layer) - count(DISTINCT a.id)
        FROM layer a JOIN other b ON ST_Intersects(b.geometry, a.geometry)""",
}


def with_duckdb(job: str, folder: Path) -> int:
    database = duckdb_spatial()
    for name in ("layer", "other"):
        database.read_parquet(str(folder / f"{name}.parquet")).create_view(name)
    return int(database.execute(_QUERIES[job.split()[0]]).fetchone()[0])


def with_geolint(job: str, folder: Path) -> int:
    from geolint.core import checks

    layer = gpd.read_parquet(folder / "layer.parquet")
    if job == "overlaps":
        return int(checks.check_overlapping_polygons(layer, force=True)["features_involved"])
    if job == "gaps":
        return int(checks.check_coverage_gaps(layer, force=True)["gap_count"])
    other = gpd.read_parquet(folder / "other.parquet")
    return int(checks.check_must_be_covered_by(layer, other, force=True)["uncovered_count"])


TOOLS: dict[str, Callable[[str, Path], int]] = {
    "ge-spatial": with_ge_spatial,
    "DuckDB": with_duckdb,
    "geolint": with_geolint,
}


def timed(tool: str, job: str, folder: Path) -> tuple[int, float, float, int]:
    """Faults, seconds, CPU seconds and megabytes."""
    TOOLS[tool](job, folder / "small")
    start, cpu = time.perf_counter(), time.process_time()
    faults = TOOLS[tool](job, folder / "large")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return faults, time.perf_counter() - start, time.process_time() - cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=100_000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--limit", type=float, default=60, help="seconds before a tool is stopped")
    options, fresh = parser.parse_args(), multiprocessing.get_context("spawn")
    print_heading("Job", "Tool", "Seconds", "CPU seconds", "Peak MB")
    for job in options.jobs:
        with TemporaryDirectory() as name:
            folder = Path(name)
            with fresh.Pool(1) as pool:  # so that no tool inherits its memory
                pool.apply(write, (job, 2000, folder / "small"))
                planted = pool.apply(write, (job, options.features, folder / "large"))
            for tool in options.tools:
                with fresh.Pool(1) as pool:
                    try:
                        result = pool.apply_async(timed, (tool, job, folder)).get(options.limit)
                    except multiprocessing.TimeoutError:
                        print_row(job, tool, f"stopped at {options.limit:g}", "", "")
                        continue
                faults, seconds, cpu, peak = result
                if faults != planted:
                    raise SystemExit(f"{tool} found {faults} faults in {job}, not {planted}.")
                print_row(job, tool, f"{seconds:.2f}", f"{cpu:.2f}", f"{peak:,}")


if __name__ == "__main__":
    main()

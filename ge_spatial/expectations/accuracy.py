"""Positional accuracy, against points that were surveyed independently."""

from __future__ import annotations

import numpy as np
import shapely

from ge_spatial.core.errors import CheckError
from ge_spatial.core.labels import Index
from ge_spatial.core.record import Gauge
from ge_spatial.core.topology.accuracy import Errors, errors_by_place, errors_of_pairs
from ge_spatial.core.topology.arrays import POINT, Shapes, joined_on, parts
from ge_spatial.core.topology.layer import Layer
from ge_spatial.core.verdict import Code, Fact, Observation
from ge_spatial.core.wording import agree, counted, length, listed
from ge_spatial.plugin.expectation import Field
from ge_spatial.plugin.other_layer import PairedExpectation
from ge_spatial.plugin.topology import NOTHING_TO_CHECK, Found, features_at
from ge_spatial.sources.others import Saved

POSITIONS_INACCURATE = Code("positions_inaccurate", "fail", rank=460, refuses=False)
CONTROL_UNMATCHED = Code("control_points_unmatched", "warn", rank=462, refuses=False)
_STATISTICS = {"max_rmse": "RMSE", "max_p95": "95th percentile", "max_mean_offset": "mean offset"}


class ExpectPositionsToBeAccurate(PairedExpectation):
    """Expect the features to lie where the control points say. All limits are in metres.

    A control point's error is the way from it to the nearest vertex: of the feature with its key,
    or else of any feature. The observed value is the root mean square error.
    """

    control_points: Saved
    max_rmse: float | None = Field(default=None, ge=0)
    max_p95: float | None = Field(default=None, ge=0)
    max_mean_offset: float | None = Field(default=None, ge=0)
    """The length of the mean error, which shows a shift of the whole layer."""
    max_error: float | None = Field(default=None, ge=0)
    """For each control point. `mostly` and known faults apply to this limit."""
    search_distance: float = Field(default=100.0, gt=0)
    """How far to look for a vertex, where there is no key."""

    code = Code("position_errors", "fail", rank=461, refuses=False)
    label = "Control points over the limit"
    counts_features = False
    needs_neighbours = True
    path_arguments = ("control_points",)

    def sentence(self) -> str:
        limits = [
            f"{name} at most {length(limit, 'm')}"
            for setting, name in {**_STATISTICS, "max_error": "single errors"}.items()
            if (limit := getattr(self, setting)) is not None
        ]
        return f"Positions must agree with {self.other_name()}: {listed(limits)}."

    def find(self, layer: Layer, places: Index) -> Found:
        if all(getattr(self, setting) is None for setting in (*_STATISTICS, "max_error")):
            raise CheckError(
                "Say how accurate the positions must be: give max_rmse, max_p95, max_mean_offset "
                "or max_error."
            )
        keys, other, crs = self.keys(layer, places), self.load(layer), layer.crs
        points, owners = parts(other.features.shapes, POINT)
        controls, shapes = shapely.get_coordinates(points), layer.shapes[places]
        if not len(points):
            raise CheckError(f"No point of {self.other_name()} lies anywhere near the delivery.")
        if self.key_column:
            pairs = joined_on(other.features.keys[owners], keys)
            errors = errors_of_pairs(controls, shapes, pairs, crs)
        else:
            errors = errors_by_place(controls, shapes, crs, self.search_distance)
        limit = np.inf if self.max_error is None else self.max_error
        ways = shapely.linestrings(np.stack([controls[errors.control], errors.vertex], axis=1))
        reasons = np.array([f"is {length(away, crs.unit)} off" for away in errors.distance], str)

        def over(limit: float) -> tuple[Index, list[str], Shapes]:
            far = errors.distance > limit
            return places[errors.feature[far]], reasons[far].tolist(), ways[far]

        seen: list[Observation] = [*other.facts, *self._matching(len(points), len(errors.control))]
        if len(errors.control):
            gauges = self._gauges(errors, layer)
            seen += [*gauges, Fact("mean_east", errors.east.mean().item())]
            seen += [Fact("mean_north", errors.north.mean().item())]
            if failed := [g for g in gauges if g.high is not None and g.value > g.high]:
                worst = features_at(layer, *over(min(g.high or 0 for g in failed)))
                seen.append(POSITIONS_INACCURATE(_describe(failed, len(errors.control)), worst))
        wrong, why, where = over(limit)
        return Found(
            wrong,
            why,
            lambda count: (
                f"At {counted(count, 'control point')} the layer is over "
                f"{length(limit, crs.unit)} off. Have {agree(count, 'it', 'them')} surveyed again."
            ),
            where,
            out_of=len(errors.control),
            also=seen,
        )

    def _gauges(self, errors: Errors, layer: Layer) -> list[Gauge]:
        values = (
            np.sqrt(np.mean(errors.distance**2)),
            np.percentile(errors.distance, 95),
            np.hypot(errors.east.mean(), errors.north.mean()),
        )
        return [
            Gauge(
                label=name[0].upper() + name[1:],
                value=float(value),
                high=getattr(self, setting),
                unit=layer.crs.unit,
                high_setting=setting,
            )
            for (setting, name), value in zip(_STATISTICS.items(), values, strict=True)
        ]

    def _matching(self, controls: int, matched: int) -> list[Observation]:
        seen: list[Observation] = [Fact("control_points_matched", matched)]
        how = "with its key" if self.key_column else f"within {length(self.search_distance, 'm')}"
        if not matched:
            message = f"No control point has a valid feature {how}, so accuracy is unknown."
            seen.append(
                NOTHING_TO_CHECK(f"{message} See that they belong to this layer.", controls)
            )
        elif (lost := controls - matched) > (1 - self.mostly) * controls + 1e-6:
            seen.append(
                CONTROL_UNMATCHED(
                    f"For {lost:,} of {counted(controls, 'control point')} there is no valid "
                    f"feature {how}, so the accuracy may be worse than it looks. See whether those "
                    "features were dropped or moved.",
                    lost,
                )
            )
        return seen


def _describe(failed: list[Gauge], matched: int) -> str:
    excesses = [
        f"the {_STATISTICS[gauge.high_setting or '']} is {length(gauge.value, gauge.unit)} "
        f"(at most {length(gauge.high or 0, gauge.unit)} is allowed)"
        for gauge in failed
    ]
    return (
        f"Over {counted(matched, 'control point')}, {listed(excesses)}. Ask the supplier how the "
        "layer was georeferenced; a large mean offset points to the wrong datum."
    )

"""What a run's map draws: the layer's density, and capped groups of features."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ge_spatial.core.record import Example, Finding, Run
from ge_spatial.report.formats import words

MOST_FEATURES = 1500
MOST_SHAPE_BYTES = 700_000
_WIDE_OCEAN = 60
"""Degrees of longitude with no feature, in which a map may be cut instead of at 180°."""


@dataclass(frozen=True)
class Group:
    label: str
    kind: str
    """Chooses the symbol: "fail", "warn", "known", "dropped", "added", "moved" or "largest"."""
    total: int
    examples: Sequence[Example]
    code: str | None = None
    shown: bool = True
    """Whether it is switched on when the page opens."""


@dataclass(frozen=True)
class Map:
    run: Run

    @cached_property
    def groups(self) -> list[Group]:
        groups = [group for group in self._groups() if group.examples]
        share = max(MOST_FEATURES // max(len(groups), 1), 1)
        return [replace(group, examples=_thinned(group.examples, share)) for group in groups]

    @cached_property
    def data(self) -> dict[str, Any] | None:
        """For the page's script, or None where nothing has a place."""
        density, room = self.run.profile.density, MOST_SHAPE_BYTES
        groups = []
        for group in self.groups:
            features = [self._feature(example) for example in group.examples]
            for feature in features:
                room -= len(json.dumps(feature["shape"])) if "shape" in feature else 0
                if room < 0:
                    feature.pop("shape", None)
            groups.append(features)
        if not (density and density.cells) and not any(map(any, groups)):
            return None
        cell, cells = (density.cell, density.cells) if density else (0, [])
        return {
            "geographic": self.run.profile.unit == "m",
            "cell": cell,
            "cells": [[self._east(column * cell), row * cell, n] for column, row, n in cells],
            "groups": groups,
        }

    def _groups(self) -> Iterator[Group]:
        run = self.run
        for each in run.findings:
            label, shown = words(each.code), not each.explained_by
            yield Group(label, each.level, each.count, _listed(each), each.code, shown)
        for each in run.known_faults:
            yield Group(f"Known fault: {words(each.code)}", "known", each.count, _listed(each))
        if sorted_out := run.quarantine:
            aside, mended = (run.changed_features.get(k, []) for k in ("quarantined", "repaired"))
            yield Group("Quarantined", "warn", sorted_out.quarantined, aside, "quarantined")
            yield Group("Repaired", "known", sorted_out.repaired, mended, "repaired")
        # Ordinary changes would bury the features of a finding.
        alone = not any(each.examples and not each.explained_by for each in run.findings)
        for kind in ("dropped", "added", "moved"):
            total = getattr(run.changes, kind, 0)
            shown = alone or total <= 30
            yield Group(words(kind), kind, total, run.changed_features.get(kind, []), shown=shown)
        largest = run.changed_features.get("largest", [])
        yield Group("Largest changes", "largest", len(largest), largest, shown=False)

    def _feature(self, example: Example) -> dict[str, Any]:
        feature = example.model_dump(include={"position", "fault", "was"}, exclude_none=True)
        feature = {name: self._placed(point) for name, point in feature.items()}
        if example.bounds:
            (west, south), (east, north) = self._placed([example.bounds[:2], example.bounds[2:]])
            astride = east < west - 180 and self.run.profile.unit == "m"
            feature["bounds"] = [[west, south], [east + 360 * astride, north]]
        if example.shape:
            feature["shape"] = self._placed(example.shape)
        return feature

    def _placed(self, part: Any) -> Any:
        """A GeoJSON geometry, or any part of one, on the map's side of the antimeridian."""
        if isinstance(part, dict):
            return {key: self._placed(value) for key, value in part.items()}
        if isinstance(part, str) or not part:
            return part
        if isinstance(part[0], (int, float)):
            return [self._east(part[0]), part[1]]
        return [self._placed(each) for each in part]

    def _east(self, x: float) -> float:
        return round(x + 360, 7) if x < self._cut else x

    @cached_property
    def _cut(self) -> float:
        """Longitudes west of this are drawn beyond 180°, so that Fiji is in one piece."""
        profile = self.run.profile
        density = profile.density
        spots = [each.position[0] for g in self.groups for each in g.examples if each.position]
        spots += [cell[0] * density.cell for cell in density.cells] if density else []
        if profile.unit != "m" or not spots:
            return -np.inf
        x = np.unique(spots)
        gaps = np.diff(x, append=x[0] + 360)
        widest = int(np.argmax(gaps))
        if widest == len(x) - 1 or gaps[widest] < _WIDE_OCEAN:
            return -np.inf
        return float(x[widest] + gaps[widest] / 2)


def _listed(finding: Finding) -> list[Example]:
    """A pruned run has kept its ids, but not their places."""
    return finding.examples or [Example(id=each) for each in finding.ids]


def _thinned(examples: Sequence[Example], most: int) -> Sequence[Example]:
    """Evenly, so that they still show where the rest lie."""
    if len(examples) <= most:
        return examples
    return [examples[index * len(examples) // most] for index in range(most)]

"""Small summaries of many values. Each depends only on the values, never on their order."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ge_spatial.core.fields.arrays import Array
from ge_spatial.core.profile import Quantiles

SIZE = 4096
"""A sketch is exact for fewer distinct values than this."""

_SIGNLESS = np.int64(2**63 - 1)


@dataclass(frozen=True)
class Counts:
    """How often each key occurs, in the order of the keys."""

    keys: Array
    counts: Array

    @classmethod
    def of_sorted(cls, keys: Array, weights: Array | None = None) -> Counts:
        if not len(keys):
            return cls(keys, np.zeros(0, np.int64))
        starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
        if weights is None:
            return cls(keys[starts], np.diff(starts, append=len(keys)))
        return cls(keys[starts], np.add.reduceat(weights, starts))

    def __add__(self, other: Counts) -> Counts:
        keys = np.concatenate((self.keys, other.keys))
        order = np.argsort(keys, kind="stable")
        return Counts.of_sorted(keys[order], np.concatenate((self.counts, other.counts))[order])

    def first(self, count: int) -> Counts:
        return Counts(self.keys[:count].copy(), self.counts[:count].copy())


def no_counts(kind: type = np.int64) -> Counts:
    return Counts.of_sorted(np.zeros(0, kind))


@dataclass(frozen=True)
class Distinct:
    """The smallest hashes, which are a random sample of the distinct values."""

    smallest: Counts = field(default_factory=lambda: no_counts(np.uint64))
    values: int = 0

    @classmethod
    def of(cls, hashes: Array) -> Distinct:
        if len(hashes) > 2 * SIZE:  # where most differ, only the lowest few need sorting
            low = hashes[hashes < np.uint64(2**64 * 3 * SIZE // (2 * len(hashes)))]
            sample = Counts.of_sorted(np.sort(low))
            if len(sample.keys) >= SIZE:
                return cls(sample.first(SIZE), len(hashes))
        return cls(Counts.of_sorted(np.sort(hashes)).first(SIZE), len(hashes))

    def __add__(self, other: Distinct) -> Distinct:
        return Distinct((self.smallest + other.smallest).first(SIZE), self.values + other.values)

    def count(self) -> int:
        """Past `SIZE`, an estimate with a standard error of 1.6%."""
        if len(self.smallest.keys) < SIZE:
            return len(self.smallest.keys)
        estimate = (SIZE - 1) * 2**64 // int(self.smallest.keys[-1])
        repeats = int(self.smallest.counts.sum()) - SIZE
        if not repeats and estimate > 0.94 * self.values:
            return self.values
        return max(SIZE, min(estimate, self.values - repeats))


@dataclass(frozen=True)
class Histogram:
    """Numbers counted by their leading bits, with as few dropped as leaves `SIZE` bins."""

    bins: Counts = field(default_factory=no_counts)
    dropped: int = 0
    least: float = np.inf
    most: float = -np.inf

    @classmethod
    def of(cls, numbers: Array) -> Histogram:
        """Infinities are left out."""
        ordered = np.sort(numbers)
        ordered = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
        if not len(ordered):
            return cls()
        keys = _flip(ordered.view(np.int64))
        dropped = _surplus_bits(keys)
        return cls(Counts.of_sorted(keys >> dropped), dropped, ordered[0], ordered[-1])

    def __add__(self, other: Histogram) -> Histogram:
        dropped = max(self.dropped, other.dropped)
        bins = self._coarser(dropped) + other._coarser(dropped)
        more = _surplus_bits(bins.keys)
        if more:
            bins = Counts.of_sorted(bins.keys >> more, bins.counts)
        least, most = min(self.least, other.least), max(self.most, other.most)
        return Histogram(bins, dropped + more, least, most)

    def _coarser(self, dropped: int) -> Counts:
        return Counts(self.bins.keys >> (dropped - self.dropped), self.bins.counts)

    def quantiles(self) -> Quantiles | None:
        """Interpolated between neighbours, as numpy and SQL's percentile_cont do."""
        if not len(self.bins.keys):
            return None
        middles = (self.bins.keys << self.dropped) + (1 << self.dropped) // 2
        numbers = np.clip(_flip(middles).view(np.float64), self.least, self.most)
        ends = np.cumsum(self.bins.counts)
        ranks = np.array([0.1, 0.5, 0.9]) * (ends[-1] - 1)
        below = numbers[ends.searchsorted(np.floor(ranks), "right")]
        above = numbers[ends.searchsorted(np.ceil(ranks), "right")]
        p10, p50, p90 = (below + (above / 2 - below / 2) * (ranks % 1) * 2).tolist()
        return Quantiles(min=self.least, p10=p10, p50=p50, p90=p90, max=self.most)


def _flip(bits: Array) -> Array:
    """Turns floats' bits into integers in the same order, and back."""
    return np.asarray(bits ^ ((bits >> 63) & _SIGNLESS))


def _surplus_bits(keys: Array) -> int:
    """How many low bits these sorted keys must lose for at most `SIZE` to differ."""
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    if np.count_nonzero(differences) < SIZE:
        return 0
    return int(np.partition(differences[differences != 0], -SIZE)[-SIZE]).bit_length()

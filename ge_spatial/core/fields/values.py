"""A hash for each value of a column, the same in whichever type a format holds that value.

A nested value is the sum of its plain values' hashes, each times a hash of the path to it. So the
order of keys does not count, and neither do keys that hold null.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ge_spatial.core.fields import json_text, parsing
from ge_spatial.core.fields.arrays import Array, buffers, flags, frozen, plain
from ge_spatial.core.fields.hashing import (
    MAYBE_JSON,
    MAYBE_NUMBER,
    MAYBE_TIME,
    TENS,
    U,
    hash_floats,
    hash_integers,
    mix,
)
from ge_spatial.core.fields.text import Spelling, spell
from ge_spatial.core.profile import FieldType

_TIME_SALTS = {parsing.INSTANT: U(0x082EFA98EC4E6C89), parsing.CLOCK: U(0x452821E638D01377)}
_TIME_TYPES: dict[FieldType, int] = {"date": parsing.INSTANT, "time": parsing.CLOCK}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ROOT = U(0xBE5466CF34E90C6D)


@dataclass
class Values:
    type: FieldType
    hashes: Array
    """0 for null, NaN, blank text, and a nested value that holds nothing else."""
    numbers: Array | None = None
    lengths: Array | None = None
    instants: Array | None = None
    """Dates and times, in milliseconds."""


def read_values(column: pa.Array) -> Values:
    column = plain(column)
    if column.null_count == len(column):
        return Values("empty", np.zeros(len(column), U))
    values = _by_type(column)
    if column.null_count:
        values.hashes *= flags(column.is_valid())
    return values


def _by_type(column: pa.Array) -> Values:
    kind = column.type
    if kind == pa.large_string():
        return _text(spell(column))
    if pa.types.is_boolean(kind):
        return Values("boolean", hash_integers(flags(column).astype(np.int64)))
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return _exact(column)
    if pa.types.is_floating(kind):
        return _floats(_numpy(column, pa.float64()))
    if pa.types.is_duration(kind):
        return _floats(_numpy(column, pa.int64()) / _PER_SECOND[kind.unit])
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        stamps = column.cast(pa.timestamp("ms")) if pa.types.is_date(kind) else column
        instants = _milliseconds(stamps)
        return Values("date", _times(instants, parsing.INSTANT), instants=instants)
    if pa.types.is_time(kind):
        instants = _milliseconds(column.cast(pa.time64("ns")))
        return Values("time", _times(instants, parsing.CLOCK), instants=instants)
    if kind == pa.large_binary():
        return Values("binary", spell(column).hashes)
    if pa.types.is_interval(kind) or pa.types.is_union(kind):  # Arrow cannot compute with these
        printed = [None if value is None else str(value) for value in column.to_pylist()]
        return _text(spell(pa.array(printed, pa.large_string())))
    return Values("nested", _nested(column, np.full(len(column), _ROOT)))


def _numpy(column: pa.Array, kind: pa.DataType) -> Array:
    """The values, with anything at all where there is a null."""
    cast = column.cast(kind, safe=False)
    return np.frombuffer(cast.buffers()[1], kind.to_pandas_dtype(), len(cast), cast.offset * 8)


def _floats(numbers: Array) -> Values:
    hashes, settled = np.zeros(len(numbers), U), np.empty(len(numbers))
    hash_floats(frozen(numbers), hashes, settled, settled.view(U))
    return Values("number", hashes, settled)


def _exact(column: pa.Array) -> Values:
    """Integers and decimals. Those too long for the quick way are hashed by their print."""
    numbers = _numpy(column, pa.float64())
    if pa.types.is_integer(column.type):
        values = Values("number", hash_integers(_numpy(column, pa.int64())), numbers)
    else:
        values = _floats(numbers)
    long = np.abs(numbers) >= 1e15
    if long.any():
        printed = column.filter(long).cast(pa.large_string())
        whole = pc.replace_substring_regex(printed, r"\.0*$|(\.\d*[1-9])0+$", r"\1")
        values.hashes[long] = _text(spell(whole)).hashes
    return values


def _milliseconds(column: pa.Array) -> Array:
    """Rounded to the finest unit that GDAL's formats keep."""
    ticks, rate = _numpy(column, pa.int64()), _PER_SECOND[column.type.unit]
    return ticks * (1000 // rate) if rate <= 1000 else (ticks + rate // 2000) // (rate // 1000)


def _times(milliseconds: Array, kind: int) -> Array:
    return hash_integers(milliseconds.view(U) ^ _TIME_SALTS[kind])


def _text(spelling: Spelling) -> Values:
    """Text that is all times or all JSON takes that type, as some formats have no other."""
    text, hashes, lengths, hints = spelling
    filled = np.count_nonzero(hints)
    counts: dict[FieldType, int] = {"empty": 0}
    instants = None
    if (hints == MAYBE_NUMBER).any():
        _hash_spelled_numbers(spelling)
    if (hints == MAYBE_TIME).any():
        kinds, instants = np.zeros(len(text), np.uint8), np.zeros(len(text), np.int64)
        parsing.parse_times(*buffers(text), hints, kinds, instants)
        for name, code in _TIME_TYPES.items():
            counts[name] = int(np.count_nonzero(kinds == code))
            if counts[name]:
                np.copyto(hashes, _times(instants, code), where=kinds == code)
    bracketed = np.flatnonzero(hints == MAYBE_JSON)
    if len(bracketed):
        well_formed, sums = _json(text.take(bracketed))
        hashes[bracketed[well_formed]] = sums[well_formed]
        counts["nested"] = int(well_formed.sum())
    kinds_of_all = [kind for kind, count in counts.items() if count == filled]
    return Values(
        kinds_of_all[0] if kinds_of_all else "text", hashes, lengths=lengths, instants=instants
    )


def _hash_spelled_numbers(spelling: Spelling) -> None:
    text, hashes, _, hints = spelling
    kinds, places = np.zeros((2, len(text)), np.uint8)
    values = np.zeros(len(text), np.int64)
    parsing.parse_numbers(*buffers(text), hints, kinds, values, places)
    np.copyto(hashes, hash_integers(values), where=kinds == parsing.INTEGER)
    decimals = np.flatnonzero(kinds == parsing.DECIMAL)
    if len(decimals):
        hashes[decimals] = _floats(values[decimals] / TENS[places[decimals]]).hashes


def _below(paths: Array, steps: Array) -> Array:
    """The paths one level down. A step is a key's hash or a place in a list."""
    return np.asarray(mix(paths + mix(steps.astype(U) + U(1))) | U(1))


def _weighted(hashes: Array, paths: Array) -> Array:
    """A list of one value equals that value: GDAL wraps it where another feature has a list."""
    first = _below(np.array([_ROOT]), np.zeros(1, U))
    return np.where(paths == first, hashes, hashes * paths)


def _sums(terms: Array, owners: Array, count: int) -> Array:
    totals = np.zeros(count, U)
    np.add.at(totals, owners, terms)
    return totals


def _nested(column: pa.Array, paths: Array) -> Array:
    column = plain(column)
    kind, count = column.type, len(column)
    if not pa.types.is_nested(kind) or pa.types.is_union(kind):
        return _weighted(read_values(column).hashes, paths)
    if pa.types.is_struct(kind):
        keys = spell(pa.array([field.name for field in kind], pa.large_string())).hashes
        totals = np.zeros(count, U)
        for key, child in zip(keys[:, None], column.flatten(), strict=True):
            totals += _nested(child, _below(paths, key))
        return totals
    if pa.types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    sizes = pc.list_value_length(column).fill_null(0).to_numpy()
    owners, items = np.repeat(np.arange(count), sizes), column.flatten()
    if pa.types.is_map(kind):
        names, items = items.flatten()
        steps = spell(plain(names).cast(pa.large_string())).hashes
    else:
        steps = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
    return _sums(_nested(items, _below(paths[owners], steps)), owners, count)


def _json(column: pa.Array) -> tuple[Array, Array]:
    """Which rows are JSON, and the hashes that `_nested` gives for the same values."""
    tokens = json_text.tokenize(column)
    spelling = spell(tokens.text)
    keyed = np.roll(tokens.kinds == json_text.KEY, 1)
    steps = np.where(keyed, np.roll(spelling.hashes, 1), tokens.places.astype(U))
    paths = np.full(len(steps), _ROOT)
    for depth in range(1, tokens.depths.max(initial=0) + 1):
        level = np.flatnonzero(tokens.depths == depth)
        paths[level] = _below(paths[tokens.parents[level]], steps[level])
    hashes = _text(spelling).hashes * (tokens.kinds >= json_text.STRING)
    bare = np.flatnonzero(tokens.kinds == json_text.BARE)
    words = tokens.text.take(bare)
    hashes[bare[flags(pc.is_in(words, pa.array(["null", "NaN"], words.type)))]] = 0
    reals = flags(pc.match_substring_regex(words, r"^-?\d+(\.\d+|(\.\d+)?[eE][-+]?\d+)$"))
    hashes[bare[reals]] = read_values(words.filter(reals).cast(pa.float64())).hashes
    return tokens.well_formed, _sums(_weighted(hashes, paths), tokens.rows, len(column))

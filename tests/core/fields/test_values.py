"""Equal values have equal hashes in whichever type they come, and different ones never do."""

import json
import unicodedata
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ge_spatial.core.fields.values import read_values

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
UUID = uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e")
NOON = datetime(2024, 2, 29, 12, 30, 5, 250_000)


def one(value, kind=None):
    return pa.array([value, None], kind)


def hashes(column):
    return read_values(column if isinstance(column, pa.Array) else pa.array(column)).hashes.tolist()


SPELLINGS = {
    "three": [
        *(one(3, kind) for kind in (pa.int8(), pa.uint64(), pa.float32(), pa.float64())),
        pa.array([3.0, np.nan]),
        one(Decimal("3.000")),
        one("3"),
        one("3.0"),
        one([3]),
    ],
    "code": [one("003")],
    "tenth": [one(0.1), one(0.1, pa.float32()), one(Decimal("0.10")), one("0.1"), one(0.3 - 0.2)],
    "zero": [one(0), one(-0.0), one(False), one("false"), one(Decimal("0E-10"))],
    "one": [one(1), one(True), one("TRUE"), one(" True ")],
    "large": [one(2**53 + 1), one(str(2**53 + 1)), one(Decimal(2**53 + 1))],
    "its neighbour": [one(2**53), one(float(2**53))],
    "largest": [one(2**64 - 1, pa.uint64()), one(str(2**64 - 1)), one(Decimal(2**64 - 1))],
    "minus one": [one(-1), one("-1")],
    "text": [
        one("Café"),
        one("Cafe\u0301"),
        one("Café   "),
        pa.array(["Café", " "]),
        one("Café", pa.string_view()),
        one("Café").dictionary_encode(),
        pa.array(["x", "Café", None]).slice(1),
    ],
    "other case": [one("café")],
    "day": [
        one(date(2024, 2, 29)),
        one(date(2024, 2, 29), pa.date64()),
        one(datetime(2024, 2, 29), pa.timestamp("s")),
        one("2024-02-29"),
        one("2024/02/29"),
        one("2024-02-29T00:00:00Z"),
    ],
    "no such day": [one("2023-02-29")],
    "next day": [one(date(2023, 3, 1))],
    "instant": [
        one(NOON),
        one(NOON, pa.timestamp("ns", "UTC")),
        one(NOON.replace(tzinfo=timezone.utc).astimezone(timezone(timedelta(hours=2)))),
        one("2024-02-29 12:30:05.25"),
        one("2024-02-29T07:00:05.250-05:30"),
    ],
    "clock": [one(time(12, 30)), one(time(12, 30), pa.time32("s")), one("12:30:00")],
    "uuid": [one(UUID.bytes, pa.uuid()), one(str(UUID)), one(f"{{{UUID}}}".upper())],
    "bytes": [one(b" \xff"), one(b" \xff", pa.binary(2)), one(b" \xff", pa.binary_view())],
    "list": [one(["a", "b"]), one('["a","b"]'), one(["a", "b"], pa.large_list(pa.string()))],
    "reversed list": [one(["b", "a"])],
    "object": [
        one({"k": 1, "m": 2}),
        one({"m": 2.0, "k": 1, "unused": None}),
        one('{ "m": 2.00, "k": 1 }'),
        one([("k", 1), ("m", 2)], pa.map_(pa.string(), pa.int32())),
    ],
    "exchanged": [one({"k": 2, "m": 1})],
    "broken JSON": [one('{"k": 1, "m": 2')],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_of_a_value_has_one_hash(name):
    expected = hashes(SPELLINGS[name][0])
    assert expected[0] != 0
    assert expected[1] == 0
    assert [hashes(column) for column in SPELLINGS[name]] == [expected] * len(SPELLINGS[name])


def test_different_values_differ():
    assert len({hashes(columns[0])[0] for columns in SPELLINGS.values()}) == len(SPELLINGS)


def test_floats_survive_their_print_but_an_edit_shows():
    rng = np.random.default_rng(1)
    numbers = rng.normal(size=50_000) * 10.0 ** rng.integers(-2, 9, 50_000)
    expected = np.array(hashes(numbers), np.uint64)
    for style in ("{:.15f}", "{:.17g}"):
        assert hashes([float(style.format(n)) for n in numbers]) == expected.tolist()
    rounded = np.array(hashes([float(f"{n:.15g}") for n in numbers]), np.uint64)
    assert (rounded != expected).mean() < 0.001  # those that fall on a rounding boundary
    assert (np.array(hashes(numbers * (1 + 1e-6)), np.uint64) != expected).all()


def test_float32_equals_the_decimals_that_it_was_made_from():
    numbers = np.random.default_rng(2).integers(-999_999, 999_999, 50_000) / 100
    assert hashes(numbers.astype(np.float32)) == hashes(numbers)
    assert hashes([Decimal(f"{n:.2f}") for n in numbers]) == hashes(numbers)
    assert hashes([repr(n) for n in numbers.tolist()]) == hashes(numbers)


def test_times_equal_their_iso_text():
    ticks = np.random.default_rng(3).integers(-(10**13), 10**13, 20_000).astype("datetime64[ms]")
    text = pa.array(np.datetime_as_string(ticks).tolist())
    assert hashes(text) == hashes(ticks)
    assert read_values(text).type == "date"


def test_every_character_equals_its_normal_forms():
    letters = [chr(code) for code in range(0x80, 0x30000) if unicodedata.decomposition(chr(code))]
    expected = hashes([f"a{unicodedata.normalize('NFC', letter)}." for letter in letters])
    assert hashes([f"a{letter}." for letter in letters]) == expected
    assert hashes([f"a{unicodedata.normalize('NFD', letter)}." for letter in letters]) == expected


words = st.text(st.characters(codec="utf-8"), max_size=12)
records = st.fixed_dictionaries(
    {
        "name": st.none() | words,
        "sizes": st.lists(st.floats(-1e12, 1e12), max_size=3),
        "parts": st.lists(st.fixed_dictionaries({"n": st.integers(-(2**63), 2**63 - 1)})),
        "open": st.booleans(),
    }
)


@seeded
@given(st.lists(records, min_size=1, max_size=4), st.booleans())
def test_nested_values_equal_their_json(rows, escaped):
    text = [json.dumps(row, ensure_ascii=escaped, sort_keys=True) for row in rows]
    assert hashes(text) == hashes(rows)


@seeded
@given(st.lists(st.text('{}[]",:\\u0123456789-.eT/ truefals', max_size=30), min_size=1))
def test_a_hash_does_not_depend_on_the_other_rows(texts):
    assert hashes(texts) == [hashes([text])[0] for text in texts]


def test_hashes_are_those_that_stores_already_hold():
    """SplitMix64's finaliser, worked in Python's own integers."""
    value = 7 ^ 0x13198A2E03707344
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        value = (value ^ value >> shift) * factor % 2**64
    assert hashes([7]) == [value ^ value >> 31]

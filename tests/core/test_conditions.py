"""Conditions against SQLite and pandas."""

import pickle
import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ge_spatial.core.conditions import Condition
from ge_spatial.core.errors import CheckError

RNG = np.random.default_rng(0)
FULL = pd.DataFrame(
    {
        "kind": RNG.choice(["house", "farm", "it's", "a|b"], 200),
        "floors": RNG.integers(0, 6, 200),
        "roof height": RNG.normal(3, 2, 200).round(1),
        "use": RNG.integers(0, 2, 200),
    }
)
GAPPY = FULL.mask(RNG.random(FULL.shape) < 0.2)


def rows(text, columns):
    return np.flatnonzero(Condition(text).mask(pa.record_batch(columns))).tolist()


def rows_of(text, frame):
    return rows(text, pa.RecordBatch.from_pandas(frame))


@pytest.mark.parametrize(
    "text",
    [
        "kind = 'house' AND floors > 2",
        "KIND <> 'it''s' or floors <= 1 and use",
        "NOT (kind = 'a|b' OR floors >= 3)",
        "not floors = 2",
        "floors IN (1, 2.0) AND kind NOT IN ('farm')",
        '"roof height" BETWEEN -1 AND 2.5',
        "floors NOT BETWEEN 1 AND 3",
        '"roof height" > "floors"',
        '2 < "floors"',
        '"kind" = "house"',
        "kind IS NULL OR `roof height` IS NOT NULL",
        "kind LIKE 'h_u%' OR kind NOT LIKE '%a%'",
        "kind > 'g'",
        "use IS TRUE",
        "use IS NOT TRUE",
        "abs(floors - 3) * 2 > floors / 2 + 1",
        "upper(kind) = 'FARM' OR length(kind) = 3",
    ],
)
def test_sql_picks_the_rows_that_sqlite_does(text):
    with closing(sqlite3.connect(":memory:")) as database:
        GAPPY.to_sql("layer", database)
        expected = [row for (row,) in database.execute(f'SELECT "index" FROM layer WHERE {text}')]
    assert 0 < len(expected) < len(GAPPY)
    assert rows_of(text, GAPPY) == sorted(expected)


@pytest.mark.parametrize(
    "text",
    [
        'kind == "house" & floors > 2 | use == 1',
        '(kind != "farm") & ~(floors < 2)',
        '"farm" == kind',
        'kind in ["house", "a|b"] and floors not in [1]',
        'kind == ["house", "farm"]',
        'kind.isin(["house", "farm"])',
        "~floors.isin([1]) & kind.notna()",
        "1 < floors <= 4",
        "`roof height` >= 2.5",
        "use == True",
    ],
)
def test_pandas_style_picks_the_rows_that_pandas_does(text):
    expected = FULL.query(text, engine="python").index.tolist()
    assert 0 < len(expected) < len(FULL)
    assert rows_of(text, FULL) == expected


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ('col("a") == "b"', ["b", "a"], [0]),
        ('col("a").notNull()', ["b", " ", None], [0]),
        ('col("a") > date("2024-01-31")', [date(2024, 1, 31), date(2024, 2, 1)], [1]),
        ("a >= DATE '2024-02-01'", ["2024-01-31T23:00:00", "2024-01-31T23:00:00-02:00"], [1]),
        ("a > '2024-01-31'", ["2024-02-01", "2023-01-01", "2024"], [0]),
        ("a = 7", ["7", "007", "seven"], [0]),
        ("a = '7'", [7.0, 8.0], [0]),
        ("a > 9", ["10", "9", ""], [0]),
        ("a > '9'", [10, 9], [0]),
        ("a = 9007199254740993", [2**53, 2**53 + 1], [1]),
        ("a <= 0.1", pa.array([0.1, 0.2], pa.float32()), [0]),
        ("a = 'Café'", pa.array(["Cafe\u0301 ", "x"]).dictionary_encode(), [0]),
        ("a = ''", ["", None, "x"], [0, 1]),
        ("a != None", [np.nan, 1.0], [1]),
        ("a != 'x'", [None, "y"], [1]),
        ("a > 1 or a like 'x' or a", [None, None], []),
        ("a > 1", pa.array([], pa.int8()), []),
        ("a ILIKE 'h%'", ["House", "farm"], [0]),
        (r"a = 'C:\new'", [r"C:\new", "x"], [0]),
    ],
)
def test_values_compare_by_value(text, values, expected):
    assert rows(text, {"a": values}) == expected


@pytest.mark.parametrize("name", ["order", "date", "addr:street", "a.b", "größe", "@id", "left"])
def test_names_need_no_quotes(name):
    assert rows(f"{name} = 2", {name: [1, 2]}) == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not one condition"),
        ("a = 1; DROP TABLE t", "cannot be read"),
        ("a = ", "missing or out of place"),
        ("a = 'x", "not closed"),
        ("a = ‘x’", "curly"),
        ("1 = 1", "names no column"),
        ("__import__('os').getcwd() == a", "not supported"),
        ("a IN (SELECT 1)", "cannot be read"),
        ("a > 1 # 2", "out of place"),
        (" OR ".join(["a=1"] * 2000), "too many parts"),
        ("(" * 2000 + "a" + ")" * 2000, "cannot be read"),
        ("kinds = 'x'", "Did you mean 'kind'"),
        ("kind = house", "'house' was not found"),
        ("kind IN (a, a)", "needs quotes"),
        ("kind > 3", "'house' is not one"),
        ("kind", "neither true nor false"),
        ("day > 2024-01-31", "date in quotes"),
        ("day = 2024-01-31", "date in quotes"),
        ("day > '31/01/2024'", "2024-01-31"),
        ("day = '31/01/2024'", "2024-01-31"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_condition_names_its_cause(text, message):
    with pytest.raises(CheckError, match=message):
        rows(text, {"a": [1], "kind": ["house"], "day": [date(2024, 1, 1)]})


def test_a_condition_travels_and_knows_its_columns():
    condition = pickle.loads(pickle.dumps(Condition('A = "x" AND b > c')))
    assert condition.absent(["a", "c"]) == ["b"]

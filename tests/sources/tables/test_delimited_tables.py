import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ge_spatial.core.errors import CheckError
from ge_spatial.sources.tables import delimited, read_delimited

CLEAN = "id,name,height,lon\n007,Café,1234.5,8.54\n7,,,-8.125\n"
EXPECTED = {
    "id": ["007", "7"],
    "name": ["Café", None],
    "height": [1234.5, None],
    "lon": [8.54, -8.125],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="layer.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_delimited(tmp_path / name, **options)
        whole = pa.Table.from_batches(table.batches(), table.schema)
        assert table.rows == len(whole)
        return whole.to_pydict()

    return read


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": GERMAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "decimal commas": GERMAN,
    "digit groups": "sep=;\n" + GERMAN.replace("1234", "1.234"),
    "English groups": CLEAN.replace("1234.5", '"1,234.5"'),
    "bars": CLEAN.replace(",", "|"),
    "titles": "\nPlots, May 2024\n\nVersion,1.5,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n \n,\n"),
    "padded numbers": CLEAN.replace("8.54", " 8.54 ").replace(",,-", ",NA,-"),
    "spare separators": CLEAN.replace("\n", ",\n"),
    "pandas' row numbers": pd.DataFrame(EXPECTED).to_csv(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it(read, name):
    assert read(SAVED[name]) == EXPECTED


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "layer.csv.gz") == EXPECTED


@pytest.mark.parametrize("end", ["", "\n"])
def test_only_a_header(read, end):
    assert read("a,b" + end) == {"a": [], "b": []}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "9007199254740993"], [1, 2**53 + 1]),
        (["1", "1e-05"], [1, 1e-5]),
        (["TRUE", "false"], [True, False]),
        (["1", "true"], None),
        (["12E3", "1"], None),
        (["0x1F", "1"], None),
        (["+4930123", "1"], None),
        (["12345678901234567890", "1"], None),
        (["NA", "NA"], None),
        (['"1,2"', "3"], ["1,2", "3"]),
    ],
)
def test_a_column_is_numbers_only_where_nothing_is_lost(read, cells, expected):
    assert read("a,x\n" + "".join(f"{cell},0.5\n" for cell in cells))["a"] == (expected or cells)


def test_the_other_columns_tell_thousands_from_decimals(read):
    assert read("a;x\n1.250;0,5\n")["a"] == read('a,x\n"1,250",0.5\n')["a"] == [1250]
    assert read("a;x\n1,250;0,5\n")["a"] == read("a,x\n1.250,1\n")["a"] == [1.25]


def test_ids_are_never_fractions(read):
    assert read("No,x\n12.1,1\n12.10,2\n", ids=["no", "x"]) == {
        "No": ["12.1", "12.10"],
        "x": [1, 2],
    }


@pytest.mark.parametrize("separator", ",;\t")
def test_wkt_alone_or_with_fields(read, separator):
    shapes = ["LINESTRING (0 0, 1 1)"] * 3
    for columns in ({"wkt": shapes}, {"n": [1, 2, 3], "wkt": shapes}):
        assert read(pd.DataFrame(columns).to_csv(sep=separator, index=False)) == columns


def test_streaming_gives_what_pandas_wrote(read, monkeypatch):
    """The last rows change two columns' types, and one row is longer than a block."""
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1024)
    numbers = np.random.default_rng(0).integers(0, 9999, 3000).tolist()
    notes = ['a "b",\nc'] * 2000 + ["x" * 20_000] + ["d"] * 1000
    columns = {"a": [*numbers, 0.5], "b": [*map(str, numbers), "007"], "note": notes}
    assert read(pd.DataFrame(columns, dtype=object).to_csv(index=False)) == columns


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN[:-9], "2 cells where the header has 4"),
        (CLEAN.partition("\n")[2], "no header"),
        ("id,wkt\n" + "1,LINESTRING (0 0, 1 1)\n" * 3, "double quotes"),
        ('x,name\n1,"open\n2,b\n3,c\n', "never closed"),
        ('a,x\n"1,250",1\n', "two ways"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        (CLEAN + "Total,,1234.5,0.415\n", "row of totals"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16-le"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_table_names_the_cause(read, content, message):
    with pytest.raises(CheckError, match=message):
        read(content)

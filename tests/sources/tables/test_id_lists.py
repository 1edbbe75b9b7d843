import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields import identify
from ge_spatial.sources.tables import read_ids

IDS = ["007", "7", "9007199254740993"]
CLEAN = "plot_id,reason\n007,merged\n7,\n9007199254740993,Straße\n"


@pytest.fixture
def read(tmp_path):
    def read(content, columns=("plot_id",), name="list.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_ids(str(tmp_path / name), columns)

    return read


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Retired plots, January\n\n" + CLEAN.replace("plot_id,reason", "Plot ID,REASON"),
    "blank rows": CLEAN.replace("\n", "\n,\n \n"),
    "padding": CLEAN.replace(",", " ,  ").replace("007", "\xa0007", 1),
    "quotes": CLEAN.replace("\n007", '\n"007"').replace("\n7", '\n="7"'),
    "short row": CLEAN.replace("7,\n", "7\n").rstrip(),
    "spare separators": CLEAN.replace("merged", "merged,,"),
    "two files joined": CLEAN.replace("7,\n", "7,\nplot_id,reason\n"),
    "comments": "# by hand\n" + CLEAN,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_list_as_people_save_it(read, name):
    assert read(SAVED[name]).to_pydict() == {
        "id": IDS,
        "key": identify([pa.array(IDS)])[1].tolist(),
        "reason": ["merged", None, "Straße"],
    }


@pytest.mark.parametrize("head", ["", "PLOT_ID\n", "ID\n", "Retired\nplot_id\n", "Parcel no\n"])
def test_one_id_a_line(read, head):
    assert read(head + "\n".join(IDS))["id"].to_pylist() == IDS


@pytest.mark.parametrize("content", ["", "\n", "plot_id,reason\n"])
def test_an_empty_list_has_no_ids(read, content):
    assert (
        len(read(content))
        == len(read(content, ["plot_id", "reason"]))
        == len(read_ids([], ["a"]))
        == 0
    )


def test_a_reason_may_hold_a_comma(read):
    assert read("plot_id,reason\n1,split, then sold\n")["reason"][0].as_py() == "split, then sold"


def test_ids_of_several_columns_in_any_order(read):
    expected = identify([pa.array(["N"]), pa.array([7])])[1].tolist()
    assert read("no;zone\n7.0;N\n", ["zone", "no"])["key"].to_pylist() == expected
    assert read_ids([("N", 7.0)], ["zone", "no"])["key"].to_pylist() == expected


def test_ids_from_python():
    assert read_ids([7, 8.0, "007", None, 1e16], ["a"])["id"].to_pylist() == [
        *("7", "8", "007"),
        "10000000000000000",
    ]
    with pytest.raises(CheckError, match="one value for each of a and b"):
        read_ids([7], ["a", "b"])


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "xlsx", "ods"])
def test_other_formats(tmp_path, suffix):
    frame = pd.DataFrame({"Reason": ["merged", None, "x"], "PLOT_ID": IDS})
    path = tmp_path / f"list.{suffix}"
    frame.to_parquet(path) if suffix == "parquet" else pyogrio.write_dataframe(frame, path)
    found = read_ids(path, ["plot_id"])
    assert found["id"].to_pylist() == IDS
    assert found["reason"].to_pylist() == ["merged", None, "x"]


def test_a_geopackages_own_key_is_an_id(tmp_path):
    layer = gpd.GeoDataFrame({"fid": [5, 9]}, geometry=gpd.points_from_xy([0, 1], [0, 1]), crs=4326)
    layer.to_file(tmp_path / "a.gpkg")
    assert read_ids(tmp_path / "a.gpkg", ["fid"])["id"].to_pylist() == ["5", "9"]


def test_the_sheet_with_the_id_column_is_read(tmp_path):
    path = tmp_path / "list.xlsx"
    pyogrio.write_dataframe(pd.DataFrame({"note": ["read me"]}), path, layer="notes")
    pyogrio.write_dataframe(pd.DataFrame({"n": [7.0, 123456789012]}), path, layer="b", append=True)
    assert read_ids(path, ["n"])["id"].to_pylist() == ["7", "123456789012"]
    with pytest.raises(CheckError, match="sheets notes and b"):
        read_ids(path, ["other"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("plot_id\n1.23457E+15\n", "spreadsheet has rounded"),
        ("plot_id;x\n1,23457E+15;a\n", "spreadsheet has rounded"),
        ("123456789012345000\n223456789012345000\n", "cut to 15 digits"),
        ('plot_id\n"1,234"\n', "as an amount"),
        ("plot_id\n#REF!\n", "in place of a value"),
        ("plotid,reason\n1,x\n", "Did you mean 'plotid'"),
        ("1,merged\n2,sold\n", "no header with 'plot_id'"),
        ("plot_id\n1\n2;sold\n", "line 3: there are more cells"),
        ("reason,plot_id\nsplit, then sold,1\n", "line 2: there are more cells"),
        ('plot_id,reason\n1,"open\n2,x\n', "line 2: a quotation mark"),
        ("plot_id,Plot ID\n1,2\n", "two columns"),
        ("Retired in May\nP-1\nP-2\n", "title or an id"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_list_names_the_cause(read, content, message):
    with pytest.raises(CheckError, match=message):
        read(content)


def test_half_an_id_is_refused(read):
    with pytest.raises(CheckError, match="whose zone is N, without the rest"):
        read("zone,no\nS,1\nN,\n", ["zone", "no"])


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.gpkg", "a.xls", "a.csv.gz"])
def test_a_file_that_is_not_what_it_says_is_refused(read, name):
    with pytest.raises(CheckError, match="be read"):
        read("plot_id\n1\n", name=name)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(CheckError, match=path.name):
            read_ids(path, ["a"])

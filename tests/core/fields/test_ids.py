import uuid
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields import differ_in_zeros, identify

UUID = uuid.UUID("0f8fad5b-d9cb-469f-a165-70867728950e")


def keys(*columns):
    return identify([pa.array(column) for column in columns])[1].tolist()


@pytest.mark.parametrize(
    ("text", "spellings"),
    [
        ("7", [7, 7.0, Decimal("7.00"), " 7 ", "7.0"]),
        ("70", [70, 70.0, Decimal("70"), Decimal("70.0")]),
        ("0", [0, -0.0, Decimal("0E-10")]),
        ("9007199254740993", [2**53 + 1, Decimal(2**53 + 1)]),
        ("1.5", [1.5, Decimal("1.50")]),
        ("é", ["e\u0301"]),
        ("2024-01-31", [date(2024, 1, 31), datetime(2024, 1, 31), "2024-01-31T00:00:00Z"]),
        ("2024-01-31T08:00:00", [datetime(2024, 1, 31, 8), "2024-01-31 08:00:00.000+00"]),
        (str(UUID), [f"{{{UUID}}}".upper()]),
    ],
)
def test_an_id_is_the_same_in_any_type_alone_or_as_a_part(text, spellings):
    for value in spellings:
        ids, found = identify([pa.array([value, None])])
        assert ids.to_pylist() == [text, None]
        assert found.tolist() == [keys([text])[0], 0]
        assert keys([value], ["a"]) == keys([text], ["a"])


def test_an_id_of_arrow_s_uuid_type_is_its_text():
    column = pa.array([UUID.bytes, None], pa.binary(16)).cast(pa.uuid())
    ids, found = identify([column])
    assert ids.to_pylist() == [str(UUID), None]
    assert found.tolist() == [keys([str(UUID)])[0], 0]
    assert identify([column, pa.array(["a", "a"])])[1][0] == keys([str(UUID)], ["a"])[0]


def test_ids_that_only_look_alike_differ():
    ids = ["04207", "4207", "12.1", "12.10", "a", "A", "true", "1", str(2**53), str(2**53 + 1)]
    assert len(set(keys(ids))) == len(ids)


def test_a_million_ids_have_a_key_each():
    assert len(np.unique(identify([pa.array(np.arange(1_000_000))])[1])) == 1_000_000


def test_the_parts_of_an_id_never_run_together():
    assert len(set(keys(["1", "12", "a|b", "a", "a\\"], ["23", "3", "c", "b|c", "|c"]))) == 5


def test_a_blank_part_leaves_no_id():
    ids, found = identify([pa.array(["a", " ", "a"]), pa.array([1.0, 1.0, np.nan])])
    assert ids.to_pylist() == ["a|1", None, None]
    assert found.tolist() == [keys(["a|1"])[0], 0, 0]


def test_a_list_is_no_id():
    with pytest.raises(CheckError, match="cannot be an id"):
        keys([[1]])


def test_ids_are_found_in_a_list_that_lost_their_zeros():
    ids = pa.array(["007", "7", "008", "000", "a|01", None])
    listed = np.array(keys(["7", "0", "a|1"]), np.uint64)
    assert differ_in_zeros(ids, listed).tolist() == [True, False, False, True, True, False]

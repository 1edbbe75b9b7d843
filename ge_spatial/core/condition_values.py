"""Evaluating a condition's tree over a batch. Values compare as they do between deliveries."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import plain
from ge_spatial.core.fields.text import spell
from ge_spatial.core.fields.values import read_values
from ge_spatial.core.names import find_column

COMPARISONS: dict[type, str] = {
    exp.EQ: "equal",
    exp.NEQ: "not_equal",
    exp.LT: "less",
    exp.LTE: "less_equal",
    exp.GT: "greater",
    exp.GTE: "greater_equal",
}
_LOGIC: dict[type, str] = {exp.And: "and_kleene", exp.Or: "or_kleene", exp.Not: "invert"}
_ARITHMETIC: dict[type, str] = {
    exp.Add: "add",
    exp.Sub: "subtract",
    exp.Mul: "multiply",
    exp.Div: "divide",
    exp.Neg: "negate",
    exp.Abs: "abs",
}
_OF_TEXT: dict[type, str] = {
    exp.Lower: "utf8_lower",
    exp.Upper: "utf8_upper",
    exp.Length: "utf8_length",
}
_LEAVES = exp.Column, exp.Identifier, exp.Literal, exp.National, exp.Boolean, exp.Null, exp.Paren
_TESTS = exp.Is, exp.In, exp.Between, exp.Like, exp.ILike
KNOWN = (*COMPARISONS, *_LOGIC, *_ARITHMETIC, *_OF_TEXT, *_LEAVES, *_TESTS)

_TEXT = pa.large_string()
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_TRUE, _FALSE = read_values(pa.array([True, False])).hashes


def evaluate(node: Any, batch: pa.RecordBatch) -> pa.Array:
    kind = type(node)
    if kind in (exp.Column, exp.National) and (name := find_column(node.name, batch.schema.names)):
        return plain(batch.column(name))
    if kind in (exp.Literal, exp.National, exp.Boolean, exp.Null):
        return plain(pa.repeat(_constant(node), batch.num_rows))
    if kind is exp.Paren:
        return evaluate(node.this, batch)
    if kind in _TESTS:
        found = _test(node, batch)
        return pc.invert(found) if node.args.get("negate") else found
    parts = [evaluate(part, batch) for part in (node.this, node.expression) if part is not None]
    if kind in COMPARISONS:
        if kind in (exp.EQ, exp.NEQ) and _is_blank(node.expression):
            return pa.array((read_values(parts[0]).hashes == 0) == (kind is exp.EQ))
        return _compare(COMPARISONS[kind], *parts)
    for functions, convert in (_LOGIC, truth), (_ARITHMETIC, _numbers), (_OF_TEXT, _text):
        if kind in functions:
            return pc.call_function(functions[kind], [convert(part) for part in parts])
    raise CheckError(f"{node.sql()} is not supported.")


def truth(column: pa.Array) -> pa.Array:
    """True and false, also where a format holds them as 1 and 0 or as text."""
    if pa.types.is_boolean(column.type):
        return column
    hashes = read_values(column).hashes
    if not np.isin(hashes, np.array([_TRUE, _FALSE, 0], np.uint64)).all():
        raise CheckError("a part of it is neither true nor false. Compare that part with a value.")
    return pa.array(hashes == _TRUE, mask=hashes == 0)


def _constant(node: Any) -> Any:
    if isinstance(node, exp.Null | exp.Boolean):
        return node.to_py()
    if node.is_number and not node.name.isdigit():
        return float(node.name)
    return int(node.name) if node.is_number and len(node.name) < 19 else node.name


def _is_blank(node: Any) -> bool:
    return isinstance(node, exp.Null) or (node.is_string and not node.name.strip())


def _test(node: Any, batch: pa.RecordBatch) -> pa.Array:
    subject = evaluate(node.this, batch)
    if isinstance(node, exp.Between):
        low, high = (evaluate(node.args[end], batch) for end in ("low", "high"))
        above, below = (
            _compare("greater_equal", subject, low),
            _compare("less_equal", subject, high),
        )
        return pc.and_kleene(above, below)
    if isinstance(node, exp.Like | exp.ILike):
        if not node.expression.is_string:
            raise CheckError("LIKE needs a pattern in quotes, such as 'P-%'.")
        pattern = spell(pa.array([node.expression.name], _TEXT)).text[0].as_py()
        return pc.match_like(_text(subject), pattern, ignore_case=isinstance(node, exp.ILike))
    hashes = read_values(subject).hashes
    items = [node.expression] if isinstance(node, exp.Is) else node.expressions
    if node.args.get("field") or any(item.find(exp.Column) for item in items):
        raise CheckError("text after IS or IN needs quotes, as in: kind IN ('house', 'flat').")
    one_row = pa.record_batch({"": [0]})
    listed = np.array([read_values(evaluate(item, one_row)).hashes[0] for item in items], np.uint64)
    found = np.isin(hashes, listed)
    return pa.array(found, mask=None if isinstance(node, exp.Is) else (hashes == 0) & ~found)


def _compare(function: str, left: pa.Array, right: pa.Array) -> pa.Array:
    values = read_values(left), read_values(right)
    types = {each.type for each in values}
    timed = pa.types.is_temporal(left.type) or pa.types.is_temporal(right.type)
    if function in ("equal", "not_equal") and not (timed and types == {"date", "text"}):
        sides = [pa.array(each.hashes, mask=each.hashes == 0) for each in values]
    elif "empty" in types:
        return pa.nulls(len(left), pa.bool_())
    elif types & {"number", "boolean"}:
        sides = [_numbers(left), _numbers(right)]
    elif types in ({"date"}, {"time"}):
        sides = [pa.array(each.instants, mask=each.hashes == 0) for each in values]
    elif types == {"text"} or left.type == right.type == _TEXT:
        sides = [_text(left), _text(right)]
    else:
        raise CheckError(
            f"{values[0].type} and {values[1].type} values cannot be compared. "
            "Write a date as '2024-01-31'."
        )
    return pc.call_function(function, sides)


def _numbers(column: pa.Array) -> pa.Array:
    if column.type == _TEXT:
        text = _text(column)
        words = text.filter(pc.invert(pc.match_substring_regex(text, _NUMBER)))
        if len(words):
            raise CheckError(f"it needs numbers, and {words[0].as_py()[:40]!r} is not one.")
        column = text.cast(pa.float64())
    values = read_values(column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column)
    if values.type == "empty":
        return pa.nulls(len(column), pa.float64())
    if values.numbers is None:
        raise CheckError(f"it needs numbers, and has {values.type} values.")
    return pa.array(values.numbers, mask=values.hashes == 0)


def _text(column: pa.Array) -> pa.Array:
    text, hashes, _, _ = spell(column.cast(_TEXT))
    return pc.if_else(hashes != 0, pc.ascii_trim_whitespace(text), None)

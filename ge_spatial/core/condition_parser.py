"""A condition's text as a tree of the few operations that we evaluate ourselves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import sqlglot
from numpy.typing import NDArray
from sqlglot import Parser, Tokenizer, TokenType, exp

from ge_spatial.core.condition_values import COMPARISONS, KNOWN, evaluate, truth
from ge_spatial.core.errors import CheckError
from ge_spatial.core.fields.arrays import flags
from ge_spatial.core.names import find_column

_LONGEST = 20_000
_QUOTED_OR_WORD = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|([\w@:.-]+)""")
_SIGNS = {
    "&": TokenType.AND,
    "|": TokenType.OR,
    "~": TokenType.NOT,
    "[": TokenType.L_PAREN,
    "]": TokenType.R_PAREN,
    "None": TokenType.NULL,
}
_GRAMMAR = {"and", "or", "not", "in", "is", "null", "between", "like", "ilike", "true", "false"}
_NULL_TESTS = {"isna": True, "isnull": True, "notna": False, "notnull": False}
_TIMES = exp.DataType.TEMPORAL_TYPES
_EXAMPLE = "Write it like: kind = 'house' AND floors > 2"


class Parsed:
    """SQL puts names in double quotes, and pandas puts text in them.

    So a double-quoted word is a name on the left of an operator and text on the right. The
    exception is SQL's `"a" > "b"`, which compares two columns where there is a column b.
    """

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise CheckError(f"it is longer than {_LONGEST:,} characters.")
        try:
            self._tree = _plain(_parse(text))
        except RecursionError:
            raise CheckError("it has too many parts. Use IN for a list of values.") from None
        for node in self._tree.walk():
            if not isinstance(node, KNOWN):
                raise CheckError(f"{node.sql()} is not supported. {_EXAMPLE}")
        self._names = [column.name for column in self._tree.find_all(exp.Column)]
        if not self._names:
            raise CheckError(f"it names no column. {_EXAMPLE}")

    def absent(self, columns: Sequence[str]) -> list[str]:
        return [name for name in dict.fromkeys(self._names) if find_column(name, columns) is None]

    def mask(self, batch: pa.RecordBatch) -> NDArray[np.bool_]:
        return flags(truth(evaluate(self._tree, batch)))


class _Tokenizer(Tokenizer):
    IDENTIFIERS: ClassVar[list[Any]] = ['"', "`"]


def _quote_tags(match: re.Match[str]) -> str:
    """Names such as addr:street and @id need no quotes. Dates do, or they would be sums."""
    word = match[1] or ""
    if re.match(r"\d{4}-\d\d-\d\d", word):
        raise CheckError(f"put the date in quotes, as in '{word}'.")
    return f"`{word}`" if re.fullmatch(r"@\w+|[^\W\d]\w*(:\w+)+", word) else match[0]


def _parse(text: str) -> Any:
    text = _QUOTED_OR_WORD.sub(_quote_tags, text)
    try:
        tokens = _Tokenizer().tokenize(text)
    except sqlglot.TokenError:
        raise CheckError("a quotation mark is not closed.") from None
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        first = text[token.start]
        if first == '"':
            token.token_type = TokenType.NATIONAL_STRING  # only to tell it from 'text'
        elif token.token_type == TokenType.NUMBER and token.text[-1] not in "0123456789.":
            raise CheckError(f"{token.text} is not a number. Put text in quotes.")
        elif first in "“”‘’":
            raise CheckError("it has curly quotation marks. Type straight ones, as in 'house'.")
        elif first not in "'`" and token.text in _SIGNS:
            token.token_type = _SIGNS[token.text]
        elif first.isalpha() and token.text.lower() not in _GRAMMAR:
            after = following.token_type if following else None
            if after not in (TokenType.L_PAREN, TokenType.STRING):  # a call, or DATE '2024-01-31'
                token.token_type = TokenType.IDENTIFIER  # even if SQL reserves it, as "use"
    try:
        trees = Parser().parse(tokens, text)
    except sqlglot.ParseError as error:
        near = f" near {error.errors[0]['highlight']!r}" if error.errors else ""
        raise CheckError(f"something is missing or out of place{near}. {_EXAMPLE}") from None
    if len(trees) != 1 or trees[0] is None:
        raise CheckError(f"it is not one condition. {_EXAMPLE}")
    return trees[0]


def _plain(node: Any) -> Any:
    """The tree with each of pandas' and GX's spellings replaced by SQL's."""
    if isinstance(node, exp.National):
        return exp.column(node.name) if _is_subject(node) else exp.Literal.string(node.name)
    if isinstance(node, exp.Anonymous) and node.name == "col" and len(node.expressions) == 1:
        return exp.column(node.expressions[0].name)
    if isinstance(node, exp.Column | exp.Identifier):
        return exp.column(".".join(part.name for part in getattr(node, "parts", [node])))
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous):
        return _method(_plain(node.this), node.expression) or node
    dated = isinstance(node, exp.Date) or (isinstance(node, exp.Cast) and node.is_type(*_TIMES))
    if dated and isinstance(node.this, exp.Literal | exp.National):
        return exp.Literal.string(node.this.name)  # text compares as the date that it spells
    if isinstance(node, exp.EQ | exp.NEQ) and isinstance(node.expression, exp.Tuple):
        listed = _plain(exp.In(this=node.this, expressions=node.expression.expressions))
        return listed if isinstance(node, exp.EQ) else exp.Not(this=listed)
    quoted = [isinstance(node.args.get(side), exp.National) for side in ("this", "expression")]
    exp.replace_children(node, _plain)
    if type(node) in COMPARISONS:
        if all(quoted):
            node.set("expression", exp.National(this=node.expression.name))
        if type(node.this) in COMPARISONS:  # 1 < floors < 5
            second = type(node)(this=node.this.expression.copy(), expression=node.expression)
            return exp.And(this=node.this, expression=second)
    return node


def _is_subject(node: Any) -> bool:
    """Whether it stands where only a column makes sense."""
    parent = node.parent
    if type(parent) in COMPARISONS:
        other = parent.expression if node.arg_key == "this" else parent.this
        if node.arg_key == "this":
            return not isinstance(other, exp.Column)
        return isinstance(other, exp.Literal)
    return node.arg_key == "this" or not isinstance(parent, exp.Predicate)


def _method(subject: Any, call: Any) -> Any:
    name = call.name.lower().replace("_", "")
    if name in _NULL_TESTS and not call.expressions:
        test = exp.Is(this=subject, expression=exp.Null())
        return test if _NULL_TESTS[name] else exp.Not(this=test)
    if name == "isin" and len(call.expressions) == 1:
        items = call.expressions[0]
        return _plain(exp.In(this=subject, expressions=items.expressions or [items.unnest()]))
    return None

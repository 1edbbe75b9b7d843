"""Single machine instructions that numba has no word for. Only kernels can call them.

Reads and writes are not aligned. They obey NUMBA_BOUNDSCHECK, as numba's own indexing does.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD, _WIDE = ir.IntType(64), ir.IntType(128)


def _address(context: Any, builder: Any, signature: Any, values: Any, bits: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if context.enable_boundscheck:
        for place in (values[1], builder.add(values[1], _WORD(bits // 8 - 1))):
            cgutils.do_boundscheck(context, builder, place, array.nitems)
    return builder.bitcast(builder.gep(array.data, [values[1]]), ir.IntType(bits).as_pointer())


def _reader(result: Any, bits: int) -> Callable[[Any, Any, Any], Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.load(_address(context, builder, signature, values, bits), align=1)
        word = builder.select(values[2], builder.bswap(word), word)
        return builder.bitcast(builder.zext(word, _WORD), context.get_value_type(result))

    def read(_: Any, data: Any, at: Any, big_endian: Any) -> Any:
        return result(data, types.int64, types.boolean), generate

    return intrinsic(read)  # type: ignore[no-any-return]


def _writer(kind: Any) -> Callable[[Any, Any, Any], None]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word = builder.bitcast(values[2], ir.IntType(kind.bitwidth))
        builder.store(word, _address(context, builder, signature, values, kind.bitwidth), align=1)

    def write(_: Any, data: Any, at: Any, value: Any) -> Any:
        return types.void(data, types.int64, kind), generate

    return intrinsic(write)  # type: ignore[no-any-return]


def _bits(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], _WORD)

    return types.uint64(types.float64), generate


def _fold(_: Any, one: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.mul(*(builder.zext(value, _WIDE) for value in values))
        return builder.trunc(builder.xor(product, builder.lshr(product, _WIDE(64))), _WORD)

    return types.uint64(types.uint64, types.uint64), generate


def _fused(_: Any, one: Any, other: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fma(*values)

    return types.float64(types.float64, types.float64, types.float64), generate


read_count = _reader(types.int64, 32)
read_word = _reader(types.uint64, 64)
read_float = _reader(types.float64, 64)
write_count = _writer(types.uint32)
write_float = _writer(types.float64)
bits_of: Callable[[Any], Any] = intrinsic(_bits)
fold: Callable[[Any, Any], Any] = intrinsic(_fold)
"""The two halves of a 128-bit product, joined by exclusive or: the step of every hash here."""
fused: Callable[[Any, Any, Any], float] = intrinsic(_fused)
"""a × b + c, rounded once."""

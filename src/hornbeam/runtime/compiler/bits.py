"""The instructions for `runtime.bits`."""

from llvmlite import ir
from numba import types

from hornbeam.runtime import bits
from hornbeam.runtime.compiler.operations import Signature, register

_ZERO_IS_UNDEFINED = ir.IntType(1)(0)


def _signature(word: types.Integer) -> Signature:
    return types.int64(types.int64 if word.signed else types.uint64)


register(
    bits.leading_zeros, _signature, lambda _, builder, __, given: builder.ctlz(*given, _ZERO_IS_UNDEFINED)
)
register(
    bits.trailing_zeros, _signature, lambda _, builder, __, given: builder.cttz(*given, _ZERO_IS_UNDEFINED)
)
register(bits.count_ones, _signature, lambda _, builder, __, given: builder.ctpop(*given))

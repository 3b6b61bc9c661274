"""SIMD for numba: `Lanes` is a vector of WIDTH floats, and a mask is an integer with a bit a lane.

LLVM maps these to whatever the processor has. Each lane rounds exactly as scalar code would.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32

type Lanes = Any
type Mask = int

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a numba function from one that emits LLVM. A parameter of None takes any array."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value) if wanted is None else value
                for wanted, kind, value in zip(parameters, signature.args, arguments, strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        def resolve(*given: Any) -> Any:
            kinds = [wanted or kind for wanted, kind in zip(parameters, given, strict=True)]
            return result(*kinds), generate

        # numba reads the number of arguments off the Python signature.
        by_arity = [
            lambda _, a: resolve(a),
            lambda _, a, b: resolve(a, b),
            lambda _, a, b, c: resolve(a, b, c),
            lambda _, a, b, c, d: resolve(a, b, c, d),
            lambda _, a, b, c, d, e: resolve(a, b, c, d, e),
        ]
        typer = by_arity[len(parameters) - 1]
        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(symbol, _lanes, _lanes)(lambda _, builder, __, values: emit(builder, *values))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _spread(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    begun = builder.insert_element(empty, value, _INT32(0))
    return builder.shuffle_vector(begun, empty, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _address(builder: Any, array: Any, offset: Any) -> Any:
    vector = ir.VectorType(array.data.type.pointee, WIDTH)
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _to_mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), _INT64)


def _to_flags(builder: Any, mask: Any) -> Any:
    bits = builder.trunc(mask, ir.IntType(WIDTH))
    return builder.bitcast(bits, ir.VectorType(ir.IntType(1), WIDTH))


def _pick(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _widened(builder: Any, value: Any) -> Any:
    """Doubles from one or a vector of doubles, floats, or the bits of finite halves."""
    is_vector = isinstance(value.type, ir.VectorType)

    def like(kind: Any, constant: Any = None) -> Any:
        kind = ir.VectorType(kind, WIDTH) if is_vector else kind
        return kind if constant is None else kind([constant] * WIDTH if is_vector else constant)

    if value.type == like(ir.DoubleType()):
        return value
    if value.type == like(ir.FloatType()):
        return builder.fpext(value, like(ir.DoubleType()))
    # Not every processor has an instruction for this. The bits fit a float but for the exponent.
    bits = builder.shl(builder.sext(value, like(_INT32)), like(_INT32, 13))
    single = builder.bitcast(builder.and_(bits, like(_INT32, 0x8FFFE000)), like(ir.FloatType()))
    return builder.fmul(
        builder.fpext(single, like(ir.DoubleType())), like(ir.DoubleType(), 2.0**112)
    )


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        halves = (list(range(half)), list(range(half, 2 * half)))
        indices = [ir.Constant(ir.VectorType(_INT32, half), lanes) for lanes in halves]
        vector = combine(*(builder.shuffle_vector(vector, vector, lanes) for lanes in indices))
    return builder.extract_element(vector, _INT32(0))


@_instruction(_lanes, types.float64)
def spread(builder: Any, value: Any) -> Any:
    """The value in every lane."""
    return _spread(builder, value)


@_instruction(_lanes, None, types.int64)
def load(builder: Any, array: Any, offset: Any) -> Any:
    """WIDTH floats from a flat offset on. The array must be padded to allow it."""
    return builder.load(_address(builder, array, offset), align=8)


@_instruction(_lanes, None, types.int64)
def load_as_doubles(builder: Any, array: Any, offset: Any) -> Any:
    return _widened(builder, builder.load(_address(builder, array, offset), align=2))


@_instruction(types.float64, None, types.int64)
def element(builder: Any, array: Any, offset: Any) -> Any:
    """The one value at a flat offset, as a double."""
    return _widened(builder, builder.load(builder.gep(array.data, [offset])))


@_instruction(types.int64, None, types.int64, None, types.int64, types.float32)
def exceeding(
    builder: Any, ones: Any, offset: Any, others: Any, other_offset: Any, margin: Any
) -> Any:
    """Which of WIDTH float32 are at least the margin above their counterparts."""
    one = builder.load(_address(builder, ones, offset), align=4)
    other = builder.load(_address(builder, others, other_offset), align=4)
    return _to_mask(
        builder, builder.fcmp_ordered(">=", builder.fsub(one, other), _spread(builder, margin))
    )


@_instruction(types.void, None, types.int64, _lanes)
def store(builder: Any, array: Any, offset: Any, values: Any) -> Any:
    builder.store(values, _address(builder, array, offset), align=8)


@_instruction(types.int64, None, types.int64, types.int32)
def equal_to(builder: Any, array: Any, offset: Any, value: Any) -> Any:
    """Which of WIDTH int32 from a flat offset on equal the value."""
    loaded = builder.load(_address(builder, array, offset), align=4)
    return _to_mask(builder, builder.icmp_signed("==", loaded, _spread(builder, value)))


@_instruction(types.int64, _lanes, _lanes)
def at_most(builder: Any, a: Any, b: Any) -> Any:
    return _to_mask(builder, builder.fcmp_ordered("<=", a, b))


@_instruction(types.int64, _lanes, _lanes)
def below(builder: Any, a: Any, b: Any) -> Any:
    return _to_mask(builder, builder.fcmp_ordered("<", a, b))


@_instruction(_lanes, types.int64, _lanes, _lanes)
def where(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(_to_flags(builder, mask), chosen, otherwise)


@_instruction(_lanes, _lanes)
def absolute(builder: Any, a: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    fabs = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{WIDTH}f64")
    return builder.call(fabs, [a])


@_instruction(_lanes, _lanes, _lanes)
def larger(builder: Any, a: Any, b: Any) -> Any:
    return _pick(builder, ">", a, b)


@_instruction(_lanes, _lanes, _lanes)
def smaller(builder: Any, a: Any, b: Any) -> Any:
    return _pick(builder, "<", a, b)


@_instruction(types.float64, _lanes)
def first(builder: Any, vector: Any) -> Any:
    return builder.extract_element(vector, _INT32(0))


@_instruction(types.float64, _lanes)
def largest(builder: Any, vector: Any) -> Any:
    return _fold(builder, vector, lambda a, b: _pick(builder, ">", a, b))


@_instruction(types.float64, _lanes)
def smallest(builder: Any, vector: Any) -> Any:
    return _fold(builder, vector, lambda a, b: _pick(builder, "<", a, b))


@_instruction(types.float64, _lanes)
def total(builder: Any, vector: Any) -> Any:
    return _fold(builder, vector, builder.fadd)


@_instruction(types.int64, types.int64)
def first_lanes(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes, or of all if there are fewer."""
    count = builder.select(builder.icmp_signed("<", count, _INT64(WIDTH)), count, _INT64(WIDTH))
    return builder.sub(builder.shl(_INT64(1), count), _INT64(1))


@_instruction(types.int64, types.int64)
def lane_count(builder: Any, mask: Any) -> Any:
    return builder.ctpop(mask)


@_instruction(types.int64, types.int64)
def lowest_lane(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, cgutils.true_bit)


@_instruction(types.int64, types.int64)
def without_lowest(builder: Any, mask: Any) -> Any:
    return builder.and_(mask, builder.sub(mask, _INT64(1)))


@_instruction(types.boolean, None, types.int64, types.int32, types.int32)
def compare_and_swap(builder: Any, array: Any, index: Any, expected: Any, new: Any) -> Any:
    """Atomically store `new` if the int32 there is still `expected`, and say whether it was."""
    outcome = builder.cmpxchg(builder.gep(array.data, [index]), expected, new, "seq_cst")
    return builder.extract_value(outcome, 1)


@_instruction(types.void, None, types.int64, types.int64)
def atomic_add(builder: Any, array: Any, index: Any, amount: Any) -> Any:
    builder.atomic_rmw("add", builder.gep(array.data, [index]), amount, "monotonic")

"""Sixteen float32 numbers as one value inside a loop. LLVM fits them to the processor's registers.

Numba's own vectoriser gives up on rows as short as a head. Arithmetic works lane by lane, and a
plain number stands for itself in every lane. An unsigned 16-bit one is the bits of a bfloat16.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
FLOAT, WORD = ir.FloatType(), ir.IntType(32)
FLOATS, WORDS, HALVES = (ir.VectorType(each, LANES) for each in (FLOAT, WORD, ir.IntType(16)))
COUNTING = ir.Constant(WORDS, list(range(LANES)))


class Lanes(types.Type):  # type: ignore[misc]
    pass


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))
lanes = Lanes("Lanes")


def instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)` a function for loops. A parameter of None takes a row."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True)
            values = [
                _convert(context, builder, *each, wanted)
                for each, wanted in zip(given, parameters, strict=True)
            ]
            return emit(builder, *values) or context.get_dummy_value()

        def typed(_: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        typed.__name__ = emit.__name__
        return intrinsic(typed)

    return define


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if wanted is None:
        return context.make_array(kind)(context, builder, value)
    if wanted == lanes and kind == types.uint16:
        return _widened(builder, _repeat(builder, value))
    if wanted == lanes and kind != lanes:
        return _repeat(builder, context.cast(builder, value, kind, types.float32))
    return context.cast(builder, value, kind, wanted)


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, WORD(0))
    return builder.shuffle_vector(first, first, WORDS(0))


def _widened(builder: Any, bits: Any) -> Any:
    if bits.type == FLOATS:
        return bits
    return builder.bitcast(builder.shl(builder.zext(bits, WORDS), WORDS(16)), FLOATS)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, fastmath=("reassoc",) if result == FLOAT else ())


def _span(builder: Any, row: Any, at: Any) -> tuple[Any, Any, Any]:
    """Where the lanes from `at` on begin, whether the row has all of them, and which it has."""
    kind = FLOATS if row.data.type.pointee == FLOAT else HALVES
    left = builder.trunc(builder.sub(builder.extract_value(row.shape, 0), at), WORD)
    return (
        builder.bitcast(builder.gep(row.data, [at]), kind.as_pointer()),
        builder.icmp_signed(">=", left, WORD(LANES)),
        builder.icmp_signed("<", COUNTING, _repeat(builder, left)),
    )


def _masked(verb: str, kind: Any) -> str:
    return f"masked.{verb}.v{LANES}{kind.element.intrinsic_name}.p0"


@instruction(lanes, None, types.intp, lanes)
def load_or(builder: Any, row: Any, at: Any, beyond: Any) -> Any:
    """A row's elements from `at` on, and `beyond` in the lanes past its end."""
    place, whole, inside = _span(builder, row, at)
    kind, found = place.type.pointee, cgutils.alloca_once(builder, FLOATS)
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            builder.store(_widened(builder, builder.load(place, align=1)), found)
        with otherwise:
            some = _call(builder, _masked("load", kind), kind, place, WORD(1), inside, kind(None))
            builder.store(builder.select(inside, _widened(builder, some), beyond), found)
    return builder.load(found)


@instruction(types.void, None, types.intp, lanes)
def store(builder: Any, row: Any, at: Any, value: Any) -> None:
    """Into a row from `at` on, as far as it reaches."""
    place, whole, inside = _span(builder, row, at)
    if (kind := place.type.pointee) == HALVES:  # to the nearest bfloat16, ties to even
        bits = builder.bitcast(value, WORDS)
        odd = builder.and_(builder.lshr(bits, WORDS(16)), WORDS(1))
        rounded = builder.lshr(builder.add(builder.add(bits, odd), WORDS(0x7FFF)), WORDS(16))
        value = builder.trunc(rounded, HALVES)
    with builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            builder.store(value, place, align=1)
        with otherwise:
            _call(builder, _masked("store", kind), ir.VoidType(), value, place, WORD(1), inside)


@instruction(types.void, None)
def transpose_square(builder: Any, square: Any) -> None:
    """In place, the first sixteen rows of a dense float32 array that is sixteen wide."""
    first, half = builder.bitcast(square.data, FLOATS.as_pointer()), LANES // 2
    places = [builder.gep(first, [WORD(row)]) for row in range(LANES)]
    rows = [builder.load(place, align=1) for place in places]
    riffles = [WORDS([at + i // 2 + i % 2 * LANES for i in range(LANES)]) for at in (0, half)]
    for _ in range(4):  # each round moves one bit of the row's number into the lane's
        pairs = list(zip(rows[:half], rows[half:], strict=True))
        rows = [builder.shuffle_vector(*pair, riffle) for pair in pairs for riffle in riffles]
    for place, row in zip(places, rows, strict=True):
        builder.store(row, place, align=1)


@instruction(lanes, lanes)
def everywhere(builder: Any, value: Any) -> Any:
    return value


@instruction(types.float32, lanes)
def first(builder: Any, value: Any) -> Any:
    return builder.extract_element(value, WORD(0))


@instruction(types.float32, lanes)
def total(builder: Any, value: Any) -> Any:
    return _call(builder, f"vector.reduce.fadd.v{LANES}f32", FLOAT, FLOAT(-0.0), value)


@instruction(types.float32, lanes)
def greatest(builder: Any, value: Any) -> Any:
    return _call(builder, f"vector.reduce.fmax.v{LANES}f32", FLOAT, value)


@instruction(types.boolean, lanes, lanes)
def any_less(builder: Any, left: Any, right: Any) -> Any:
    less = builder.fcmp_ordered("<", left, right)
    return _call(builder, f"vector.reduce.or.v{LANES}i1", less.type.element, less)


@instruction(lanes, lanes, lanes, lanes, lanes)
def where_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@instruction(lanes, lanes)
def mantissa_as_exponent(builder: Any, value: Any) -> Any:
    """The float whose exponent field is this one's lowest bits."""
    return builder.bitcast(builder.shl(builder.bitcast(value, WORDS), WORDS(23)), FLOATS)


@instruction(lanes, types.int32, types.int32)
def uniform(builder: Any, key: Any, at: Any) -> Any:
    """Draws from [0, 1), numbered from `at` on: MurmurHash3's finaliser of a Weyl sequence."""
    steps = builder.mul(builder.add(_repeat(builder, at), COUNTING), WORDS(0x9E3779B9))
    bits = builder.add(steps, _repeat(builder, key))
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, WORDS(shift))), WORDS(factor))
    return builder.fmul(builder.sitofp(builder.lshr(bits, WORDS(8)), FLOATS), FLOATS(2.0**-24))


def _define(symbol: Callable[[Any, Any], Any], name: str) -> None:
    @instruction(lanes, lanes, lanes)
    def apply(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, name)(left, right, flags=("contract",))

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if lanes in (a, b) else None)


for _name, _verb in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _verb)
    _define(getattr(operator, f"i{_name}"), _verb)

"""Finding the best of a row of scores, and the places that tie for it."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from referral_envs._jit import internals
from referral_envs._jit.functions import primitive
from referral_envs._jit.lanes import (
    BOOLS,
    FLOATS,
    I32,
    I64,
    INTS,
    NUMBERS,
    WIDTH,
    llvm,
    splat,
)
from referral_envs._jit.rows import I16, Row, is_row


def _scan(context: Any, b: Any, sig: Any, args: Any, start: Any, stop: Any, initial: Any, step: Any) -> Any:
    """Fold `step(so far, first, values, allowed)` over scores and their mask. NaN is read as infinity."""
    scores, mask = (Row(context, b, *each) for each in zip(sig.args[:2], args, strict=False))
    kind, state = _precision(sig.args[0]), cgutils.alloca_once(b, initial.type)
    b.store(initial, state)
    place, body, done = cgutils.alloca_once_value(b, start), b.append_basic_block(), b.append_basic_block()
    b.cbranch(b.icmp_signed("<", start, stop), body, done)
    b.position_at_end(body)
    first = b.load(place)
    values = scores.numbers(first, stop, kind)
    values = b.select(b.fcmp_ordered("<", values, kind(np.inf)), values, kind(np.inf))
    b.store(step(b.load(state), first, values, mask.flags(first, stop)), state)
    b.store(llvm(b, "smin.i64", I64, b.add(first, I64(WIDTH)), stop), place)  # as `after` does
    b.cbranch(b.icmp_signed("<", b.load(place), stop), body, done)
    b.position_at_end(done)
    return b.load(state)


def _precision(kind: Any) -> Any:
    """Scores are compared exactly as they are stored."""
    return FLOATS if kind.dtype in (types.float32, types.int8, types.boolean) else ir.VectorType(ir.DoubleType(), WIDTH)


@intrinsic
def _top_two(typing_context: Any, scores: Any, mask: Any, stop: Any) -> Any:
    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        def merged(these: Any, those: Any) -> Any:
            (x, below_x), (y, below_y) = these, those
            return extreme(">", x, y), extreme(">", extreme("<", x, y), extreme(">", below_x, below_y))

        def extreme(sign: str, x: Any, y: Any) -> Any:
            return b.select(b.fcmp_ordered(sign, x, y), x, y)

        def step(state: Any, first: Any, values: Any, allowed: Any) -> Any:
            top, second = cgutils.unpack_tuple(b, state)
            values = b.select(allowed, values, lowest)
            return cgutils.pack_array(b, [extreme(">", top, values), extreme(">", second, extreme("<", top, values))])

        lowest = _precision(scores)(-np.inf)
        start = cgutils.pack_array(b, [lowest] * 2)
        pair = cgutils.unpack_tuple(b, _scan(context, b, sig, args, I64(0), args[2], start, step))
        for half in (8, 4, 2, 1):
            pair = merged(pair, [b.shuffle_vector(x, x, INTS([lane ^ half for lane in range(WIDTH)])) for x in pair])
        return context.make_tuple(b, sig.return_type, [b.extract_element(x, I32(0)) for x in pair])

    result = types.UniTuple(types.float32 if _precision(scores) == FLOATS else types.float64, 2)
    return (result(scores, mask, types.int64), generate) if is_row(scores) and is_row(mask) else None


@primitive(_top_two)
def top_two(scores: np.ndarray, mask: np.ndarray, stop: int) -> tuple[float, float]:
    """The two highest scores before `stop` that the mask allows, with −inf for any that there is not."""
    ascending = np.sort([-np.inf, -np.inf, *np.fmin(scores[:stop][mask[:stop] != 0].astype(float), np.inf)])
    return ascending[-1], ascending[-2]


@intrinsic
def largest(typing_context: Any, values: Any) -> Any:
    """The largest lane. None may be NaN."""

    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        x = args[0]
        for half in (8, 4, 2, 1):
            y = b.shuffle_vector(x, x, INTS([lane ^ half for lane in range(WIDTH)]))
            x = b.select(b.fcmp_ordered(">", x, y), x, y)
        return b.extract_element(x, I32(0))

    return types.float32(NUMBERS), generate


@intrinsic
def _places_of(typing_context: Any, scores: Any, mask: Any, start: Any, stop: Any, score: Any) -> Any:
    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        def step(found: Any, first: Any, values: Any, allowed: Any) -> Any:
            flags = b.and_(allowed, b.fcmp_ordered("==", values, splat(b, args[4])))
            return b.or_(found, b.shl(b.zext(b.bitcast(flags, I16), I64), b.sub(first, args[2])))

        return _scan(context, b, sig, args, args[2], args[3], I64(0), step)

    return types.int64(scores, mask, types.int64, types.int64, score), generate


@primitive(_places_of)
def places_of(scores: np.ndarray, mask: np.ndarray, start: int, stop: int, score: float) -> int:
    """As the bits of an integer: which of at most 64 places are allowed and have a score that `top_two` gave."""
    found = (np.fmin(scores[start:stop].astype(float), np.inf) == score) & (mask[start:stop] != 0)
    return sum(1 << place for place in np.flatnonzero(found).tolist())


@intrinsic
def _count_bits(typing_context: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@primitive(_count_bits)
def count_bits(bits: int) -> int:
    """How many bits are set."""
    return bits.bit_count()


@intrinsic
def _nth_bit(typing_context: Any, bits: Any, n: Any) -> Any:
    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        if "+bmi2" in internals.processor(context)[2]:
            return b.cttz(llvm(b, "x86.bmi.pdep.64", I64, b.shl(I64(1), args[1]), args[0]), BOOLS.element(0))
        position = I64(0)
        for half in (32, 16, 8, 4, 2, 1):
            further = b.add(position, I64(half))
            before = b.ctpop(b.and_(args[0], b.sub(b.shl(I64(1), further), I64(1))))
            position = b.select(b.icmp_signed("<=", before, args[1]), further, position)
        return position

    return types.int64(types.int64, types.int64), generate


@primitive(_nth_bit)
def nth_bit(bits: int, n: int) -> int:
    """The position of set bit number `n`, counting from 0."""
    return [place for place in range(64) if bits >> place & 1][n]

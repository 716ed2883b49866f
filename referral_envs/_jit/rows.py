"""Whole arrays, sixteen elements at a time. A last, shorter stretch is masked, so no array needs padding."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from referral_envs._jit import internals
from referral_envs._jit.functions import primitive
from referral_envs._jit.lanes import (
    FLAGS,
    FLOATS,
    I32,
    I64,
    INTS,
    NUMBERS,
    WIDTH,
    any_of,
    convert,
    llvm,
    splat,
    vector,
)

I16, _PAGE = ir.IntType(WIDTH), 4096
_MISMATCH = "the arrays must have the same length"


class Row:
    """Emits the code that reads and writes one array: a contiguous one, or any of one dimension."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.b, self.kind, array = builder, kind, context.make_array(kind)(context, builder, value)
        self.data, self.size, self.stride = array.data, array.nitems, builder.extract_value(array.strides, 0)
        element = self.data.type.pointee
        self.type, self.bytes = ir.VectorType(element, WIDTH), context.get_abi_sizeof(element)
        self.masks_cheaply = "+avx512bw" in internals.processor(context)[2]
        self.name = f"v{WIDTH}{'f' if isinstance(kind.dtype, types.Float) else 'i'}{8 * self.bytes}"

    def pointer(self, first: Any) -> Any:
        return self.b.bitcast(self.b.gep(self.data, [first]), self.type.as_pointer())

    def places(self, first: Any) -> Any:
        b = self.b
        start = b.add(b.ptrtoint(self.data, I64), b.mul(first, self.stride))
        steps = b.mul(splat(b, self.stride), ir.VectorType(I64, WIDTH)(list(range(WIDTH))))
        return b.inttoptr(b.add(splat(b, start), steps), ir.VectorType(self.data.type, WIDTH))

    def load(self, first: Any, stop: Any) -> Any:
        """The elements from `first` on, and zeros from `stop` on."""
        b, zeros = self.b, self.type(None)
        if self.kind.layout != "C":
            name, places = f"masked.gather.{self.name}.v{WIDTH}p0", self.places(first)
            return llvm(b, name, self.type, places, I32(1), _inside(b, first, stop), zeros)
        pointer, name = self.pointer(first), f"masked.load.{self.name}.p0"
        if self.masks_cheaply:
            return llvm(b, name, self.type, pointer, I32(1), _inside(b, first, stop), zeros)
        found, offset = cgutils.alloca_once(b, self.type), b.and_(b.ptrtoint(pointer, I64), I64(_PAGE - 1))
        within_page = b.icmp_unsigned("<=", offset, I64(_PAGE - WIDTH * self.bytes))  # then reading on cannot fault
        with b.if_else(_is_whole(b, first, stop)) as (whole, part):
            with whole:
                b.store(b.load(pointer, align=1), found)
            with part, b.if_else(within_page, likely=True) as (within, across):
                with within:
                    b.store(b.select(_inside(b, first, stop), b.load(pointer, align=1), zeros), found)
                with across:
                    b.store(llvm(b, name, self.type, pointer, I32(1), _inside(b, first, stop), zeros), found)
        return b.load(found)

    def numbers(self, first: Any, stop: Any, to: Any = FLOATS) -> Any:
        values = self.load(first, stop)
        if isinstance(self.kind.dtype, types.Float):
            return values if self.type == to else self.b.fptrunc(values, to)
        return (self.b.sitofp if getattr(self.kind.dtype, "signed", False) else self.b.uitofp)(values, to)

    def flags(self, first: Any, stop: Any) -> Any:
        compare = self.b.fcmp_unordered if isinstance(self.kind.dtype, types.Float) else self.b.icmp_signed
        return compare("!=", self.load(first, stop), self.type(None))

    def store(self, first: Any, stop: Any, values: Any) -> None:
        b, values = self.b, values if self.type == FLOATS else self.b.fpext(values, self.type)
        if self.kind.layout != "C":
            name, places = f"masked.scatter.{self.name}.v{WIDTH}p0", self.places(first)
            llvm(b, name, ir.VoidType(), values, places, I32(1), _inside(b, first, stop))
            return
        with b.if_else(_is_whole(b, first, stop)) as (whole, part):  # a load soon after a masked store has to wait
            with whole:
                b.store(values, self.pointer(first), align=1)
            with part:
                name = f"masked.store.{self.name}.p0"
                llvm(b, name, ir.VoidType(), values, self.pointer(first), I32(1), _inside(b, first, stop))


def _is_whole(b: Any, first: Any, stop: Any) -> Any:
    return b.icmp_signed(">=", b.sub(stop, first), I64(WIDTH))


def _inside(b: Any, first: Any, stop: Any) -> Any:
    """Which of the sixteen places from `first` on lie before `stop`."""
    return b.icmp_signed("<", INTS(list(range(WIDTH))), splat(b, b.trunc(b.sub(stop, first), I32)))


def _members(builder: Any, kind: Any, value: Any) -> list[tuple[Any, Any]]:
    """The types and values in a tuple, or the one that is no tuple."""
    is_tuple = isinstance(kind, types.BaseTuple)
    return list(zip(kind, cgutils.unpack_tuple(builder, value), strict=True)) if is_tuple else [(kind, value)]


def is_row(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.layout == "C" or kind.ndim == 1)


@intrinsic
def common_size(typing_context: Any, these: Any, those: Any) -> Any:
    """The size of the arrays in one or both of two tuples. They must agree."""

    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        members = _members(b, these, args[0]) + _members(b, those, args[1])
        size, *others = (Row(context, b, *each).size for each in members if isinstance(each[0], types.Array))
        wrong = b.icmp_signed(">=", size, I64(2**31))
        for other in others:
            wrong = b.or_(wrong, b.icmp_signed("!=", size, other))
        internals.raise_if(context, b, wrong, ValueError, _MISMATCH)
        return size

    return types.int64(these, those), generate


@intrinsic
def load(typing_context: Any, operands: Any, first: Any, stop: Any) -> Any:
    """Of a tuple: each array's elements from `first` on as lanes, each float as a float64, and the rest as it is."""
    kinds = [
        NUMBERS if is_row(each) else types.float64 if each == types.float32 else types.unliteral(each)
        for each in operands
    ]

    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        values = [
            Row(context, b, kind, value).numbers(*args[1:]) if is_row(kind) else context.cast(b, value, kind, to)
            for (kind, value), to in zip(_members(b, operands, args[0]), kinds, strict=True)
        ]
        return context.make_tuple(b, sig.return_type, values)

    return types.BaseTuple.from_types(kinds)(operands, types.int64, types.int64), generate


@intrinsic
def store(typing_context: Any, outs: Any, first: Any, stop: Any, results: Any) -> Any:
    """Write lanes to an array from `first` on, or a tuple of them to a tuple of arrays."""
    for out in outs if isinstance(outs, types.BaseTuple) else [outs]:
        if not (is_row(out) and out.mutable and isinstance(out.dtype, types.Float)):
            raise internals.TypingError(
                f"fill writes to arrays of floats, contiguous or of one dimension, not to {out}"
            )

    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        for out, (kind, value) in zip(_members(b, outs, args[0]), _members(b, results, args[3]), strict=True):
            Row(context, b, *out).store(args[1], args[2], convert(context, b, kind, NUMBERS, value))
        return context.get_dummy_value()

    return types.none(outs, types.int64, types.int64, results), generate


@intrinsic
def flag_bits(typing_context: Any, flags: Any, count: Any) -> Any:
    """The first `count` results of a comparison, as the bits of an integer."""

    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        return b.zext(b.bitcast(b.and_(args[0], _inside(b, I64(0), args[1])), I16), I64)

    return types.int64(flags, types.int64), generate


@intrinsic
def allowed(typing_context: Any, mask: Any, first: Any, stop: Any) -> Any:
    """Which of a mask's sixteen places from `first` on are set, and lie before `stop`."""

    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        return Row(context, b, mask, args[0]).flags(*args[1:])

    return FLAGS(mask, types.int64, types.int64), generate


def after(first: int, stop: int) -> int:
    """The next block's start. Most loops over blocks run once or twice, and LLVM would unroll one over a `range`."""
    return min(first + WIDTH, stop)


def _extent(arrays: Any, operands: Any, mask: Any) -> int:
    stop = common_size(arrays, operands)
    common_size(arrays, mask)
    # Never below two blocks: one length for most seats lets the processor predict the loops.
    while stop > 2 * WIDTH and not any_of(allowed(mask, (stop - 1) & -WIDTH, stop)):
        stop = (stop - 1) & -WIDTH
    return stop


@primitive(_extent)
def extent(arrays: Any, operands: Any, mask: np.ndarray) -> int:
    """A place from which on the mask is clear. Some arrays, and those in a tuple, must be as long as the mask."""
    return _size(arrays, (*operands, mask))


def _size(outs: Any, operands: tuple[Any, ...]) -> int:
    given = (*outs, *operands) if type(outs) is tuple else (outs, *operands)
    sizes = {each.size for each in given if isinstance(each, np.ndarray)}
    if len(sizes) > 1:
        raise ValueError(_MISMATCH)
    return sizes.pop()


def _fill(out: Any, formula: Any, operands: Any, random: Any = None, mask: Any = None) -> None:
    stop = common_size(out, operands) if mask is None else _extent(out, operands, mask)
    first, drawn = 0, 0 if random is None else random.counter
    while first < stop:
        if random is not None:
            random.counter, random.first = drawn, first
        store(out, first, stop, formula(*load(operands, first, stop)))
        first = after(first, stop)


@primitive(_fill)
def fill(out: Any, formula: Any, operands: tuple[Any, ...], random: Any = None, mask: np.ndarray | None = None) -> None:
    """`out[:] = formula(*operands)` in float32, with no temporary arrays, and sixteen elements to an instruction.

    The formula is a function or a method that treats each element apart. Operands are arrays as long as `out`, or
    plain numbers. For several results, `out` is a tuple of arrays. If the formula draws from a `Stream`, pass that as
    `random`. With a `mask`, places beyond its last option may be left as they were.
    """
    _size(out, (*operands, mask))
    if random is not None:
        random.first = 0
    with np.errstate(all="ignore"):
        results = formula(*(vector(x.flatten()) if isinstance(x, np.ndarray) else _widened(x) for x in operands))
        for array, values in zip(out, results, strict=True) if type(out) is tuple else [(out, results)]:
            array.flat = np.asarray(values, np.float32)


def _widened(number: Any) -> Any:
    return np.float64(number) if isinstance(number, float | np.floating) else number


@intrinsic
def _as_lanes(typing_context: Any, value: Any) -> Any:
    return NUMBERS(NUMBERS), lambda context, builder, _, args: args[0]


@primitive(_as_lanes)
def alone(value: float) -> Any:
    """A number as a formula's operand of one element."""
    return vector([value])


@intrinsic
def _first(typing_context: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = convert(context, builder, values, NUMBERS, args[0])
        return builder.fpext(builder.extract_element(lanes, I32(0)), ir.DoubleType())

    return types.float64(values), generate


@primitive(_first)
def only(values: Any) -> float:
    """The result of a formula whose operands were `alone`."""
    return np.float64(np.asarray(values, np.float32).item())


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that a load of sixteen seldom straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + WIDTH, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)

"""What a formula sees in place of an array: sixteen float32 values in one SIMD register, or in Python a `Vector`.

Both take `+ - * / **`, comparisons, `& | ~` on the results of comparisons, and NumPy's `sqrt`, `log`, `log10`, `exp`,
`abs`, `floor`, `ceil`, `minimum`, `maximum` and `where`, with plain numbers broadcast. Every operation is exactly
rounded or built from such, so results are the same in both forms and on every processor.
"""

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from referral_envs._jit import internals
from referral_envs._jit.functions import inlined, primitive

WIDTH = 16
I32, I64 = ir.IntType(32), ir.IntType(64)
FLOATS, INTS, BOOLS = (ir.VectorType(element, WIDTH) for element in (ir.FloatType(), I32, ir.IntType(1)))


class _LanesType(types.Type):
    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        return self if self == NUMBERS and _is_scalar(other) else None


NUMBERS, FLAGS = _LanesType("lanes"), _LanesType("flags")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, typ: _LanesType) -> None:
        super().__init__(manager, typ, FLOATS if typ == NUMBERS else BOOLS)


class Vector(np.ndarray):
    """A formula's operand in Python: a whole float32 array, whose arithmetic rounds exactly as lanes do."""

    @np.errstate(all="ignore")
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **keywords: Any) -> Any:
        if method != "__call__":
            return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords)
        if ufunc in _BUILT:
            return _BUILT[ufunc](*map(vector, inputs))
        logical = ufunc in (np.bitwise_and, np.bitwise_or, np.invert)
        return np.asarray(ufunc(*(np.asarray(x, bool if logical else np.float32) for x in inputs))).view(Vector)

    def __array_function__(self, function: Any, kinds: Any, args: Any, keywords: Any) -> Any:
        if function is np.where and len(args) == 3:
            return np.where(np.asarray(args[0]), *(np.asarray(x, np.float32) for x in args[1:])).view(Vector)
        return super().__array_function__(function, kinds, args, keywords)

    def __pow__(self, exponent: Any, _: None = None) -> Any:
        return np.power(self, exponent)  # NumPy's own operator takes short cuts

    __ipow__ = __pow__

    def __float__(self) -> float:  # for math.log(arms.total)
        return np.unique(np.asarray(self)).item()

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))


def vector(values: Any) -> Vector:
    """Numbers as a `Vector`."""
    return np.asarray(values, np.float32).view(Vector)


def _is_scalar(typ: types.Type) -> bool:
    return isinstance(typ, types.Integer | types.Float | types.Boolean)


def splat(builder: Any, value: Any) -> Any:
    """An LLVM value sixteen times."""
    single = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, I32(0))
    return builder.shuffle_vector(single, single, INTS(None))


def llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


@lower_cast(types.Number, _LanesType)
@lower_cast(types.Boolean, _LanesType)
def convert(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """A number or flags as lanes."""
    if source == target:
        return value
    if source == FLAGS:
        return builder.uitofp(value, FLOATS)
    return splat(builder, context.cast(builder, value, source, types.float32 if target == NUMBERS else types.boolean))


@intrinsic
def _split(typing_context: Any, x: Any) -> Any:
    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        bits = b.bitcast(args[0], INTS)
        e = b.ashr(b.sub(bits, INTS(0x3F3504F3)), INTS(23))
        parts = b.sitofp(e, FLOATS), b.bitcast(b.sub(bits, b.shl(e, INTS(23))), FLOATS)
        return context.make_tuple(b, sig.return_type, parts)

    return types.UniTuple(NUMBERS, 2)(NUMBERS), generate


@primitive(_split)
def split(x: Any) -> tuple[Any, Any]:
    """e and m with x = 2^e m, and m within a factor √2 of 1."""
    bits = np.asarray(x).view(np.int32)
    e = (bits - 0x3F3504F3) >> 23
    return vector(e), vector((bits - (e << 23)).view(np.float32))


@intrinsic
def _two_to_the(typing_context: Any, n: Any) -> Any:
    return NUMBERS(NUMBERS), lambda context, b, _, args: b.bitcast(
        b.shl(b.add(b.fptosi(args[0], INTS), INTS(127)), INTS(23)), FLOATS
    )


@primitive(_two_to_the)
def two_to_the(n: Any) -> Any:
    """2^n for a whole n from −126 on; 0 for −127, and infinity for 128."""
    return vector(((np.asarray(n).astype(np.int32) + 127) << 23).view(np.float32))


def _log(x: Any) -> Any:
    """ln x = e ln 2 + 2 artanh((m − 1) / (m + 1))."""
    e, m = split(x)
    z = (m - 1) / (m + 1)
    s = z * z
    value = e * math.log(2) + z * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9)))))
    return np.where(x > 0, np.where(x == np.inf, x, value), np.where(x == 0, -np.inf, np.nan))


def _log10(x: Any) -> Any:
    return np.log(x) * (1 / math.log(10))


def _exp(x: Any) -> Any:
    """With x = n ln 2 + r: exp x = 2^n exp r. Results below 2^−126 become 0."""
    bounded = np.minimum(np.maximum(x, -88.0), 88.5)
    n = np.floor(bounded * (1 / math.log(2)) + 0.5)
    r = bounded - n * 0.693359375 - n * (math.log(2) - 0.693359375)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))))
    return np.where(x != x, x, two_to_the(n) * series)


def _power(x: Any, y: Any) -> Any:
    """Exact for the usual constant exponents, where LLVM keeps only the branch that applies."""
    size, whole, odd = np.exp(y * np.log(np.abs(x))), np.floor(y) == y, np.floor(y / 2) != y / 2
    value = np.where(x < 0, np.where(whole, np.where(odd, -size, size), np.nan), size)
    value = np.where(y == 0.5, np.sqrt(x), np.where(y == -0.5, 1 / np.sqrt(x), np.where(y == -1, 1 / x, value)))
    value = np.where(y == 2, x * x, np.where(y == 3, x * x * x, np.where(y == 4, (x * x) * (x * x), value)))
    return np.where(y == 0, 1, np.where(y == 1, x, value))


_BUILT: dict[Any, Callable[..., Any]] = {
    np.log: _log,
    np.log10: _log10,
    np.exp: _exp,
    np.power: _power,
    np.minimum: lambda x, y: np.where(x < y, x, y),  # so y where either is NaN
    np.maximum: lambda x, y: np.where(x > y, x, y),
}
"""The operations that are built from others, in both forms."""


def _define(functions: list[Any], result: Any, operands: tuple[Any, ...], build: Callable[..., Any]) -> None:
    """Make each of some functions take lanes, with `build(context, builder, *values)` as its code."""

    def typer(*args: Any) -> Any:
        fits = all(arg in (operand, FLAGS) or _is_scalar(arg) for arg, operand in zip(args, operands, strict=True))
        return result if fits and any(isinstance(arg, _LanesType) for arg in args) else None

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        values = (convert(context, builder, *each) for each in zip(sig.args, operands, args, strict=True))
        return build(context, builder, *values)

    by_count = lambda x: typer(x), lambda x, y: typer(x, y), lambda x, y, z: typer(x, y, z)
    for function in functions:
        type_callable(function)(lambda context: by_count[len(operands) - 1])
        for kinds in itertools.product((_LanesType, types.Number, types.Boolean), repeat=len(operands)):
            if _LanesType in kinds:
                lower_builtin(function, *kinds)(lower)


def _define_all() -> None:
    one, two = (NUMBERS,), (NUMBERS, NUMBERS)
    codes = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv", "and": "and_", "or": "or_"}
    for name, code in codes.items():
        kind, spellings = FLAGS if code[-1] == "_" else NUMBERS, [vars(operator)[f"__{i}{name}__"] for i in ("", "i")]
        _define(spellings, kind, (kind, kind), lambda _, b, x, y, code=code: getattr(b, code)(x, y))
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        _define([getattr(operator, name)], FLAGS, two, lambda _, b, x, y, sign=sign: b.fcmp_ordered(sign, x, y))
    _define([operator.ne], FLAGS, two, lambda _, b, x, y: b.fcmp_unordered("!=", x, y))
    _define([operator.invert], FLAGS, (FLAGS,), lambda _, b, x: b.not_(x))
    _define([operator.neg], NUMBERS, one, lambda _, b, x: b.fneg(x))
    _define([np.where], NUMBERS, (FLAGS, *two), lambda _, b, condition, x, y: b.select(condition, x, y))
    exact: Any = {"sqrt": [np.sqrt, math.sqrt], "floor": [np.floor], "ceil": [np.ceil], "fabs": [np.abs, abs]}
    for code, functions in exact.items():
        _define(functions, NUMBERS, one, lambda _, b, x, code=code: llvm(b, f"{code}.v{WIDTH}f32", FLOATS, x))
    aliases: Any = {np.log: [math.log], np.log10: [math.log10], np.exp: [math.exp]}
    aliases[np.power] = operator.pow, operator.ipow
    for ufunc, built in _BUILT.items():

        def call(context: Any, builder: Any, *values: Any, built: Any = built) -> Any:
            result = internals.compiled_for(inlined(built, False), (NUMBERS,) * len(values))
            return internals.call(context, builder, result, values)

        _define([ufunc, *aliases.get(ufunc, ())], NUMBERS, (NUMBERS,) * ufunc.nin, call)


_define_all()


@intrinsic
def _where(typing_context: Any, condition: Any, this: Any, other: Any) -> Any:
    on_lanes = any(isinstance(each, _LanesType) for each in (condition, this, other))
    result = NUMBERS if on_lanes else typing_context.unify_types(types.unliteral(this), types.unliteral(other))

    def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        value = builder.select(*args)
        value.set_metadata("unpredictable", builder.module.add_metadata([]))
        return value

    return result(FLAGS if condition == FLAGS else types.boolean, result, result), generate


@primitive(_where)
def where(condition: Any, this: Any, other: Any) -> Any:
    """`np.where` for a formula's operands and for plain numbers alike. Compiled, it never branches."""
    return np.where(condition, this, other) if isinstance(condition, Vector) else this if condition else other


@intrinsic
def _any_of(typing_context: Any, flags: Any) -> Any:
    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        return cgutils.is_not_null(b, b.bitcast(args[0], ir.IntType(WIDTH))) if flags == FLAGS else args[0]

    return types.boolean(flags), generate


@primitive(_any_of)
def any_of(flags: Any) -> bool:
    """Whether any of a comparison's results is true."""
    return bool(np.asarray(flags).any())


def _is_operand(like: Any) -> bool:
    """Whether a value, or a Numba type, is a formula's operand and not a plain number."""
    if isinstance(like, np.ndarray | types.Array) and like.ndim and not isinstance(like, Vector):
        error = TypeError if isinstance(like, np.ndarray) else internals.TypingError
        raise error("fill or best_by can draw for a whole array, by a formula; elsewhere a draw takes plain numbers")
    return isinstance(like, Vector | _LanesType)


@intrinsic
def _broadcast(typing_context: Any, value: Any, like: Any) -> Any:
    result = NUMBERS if _is_operand(like) else types.float64
    return result(result, like), lambda context, builder, _, args: args[0]


@primitive(_broadcast)
def broadcast(value: Any, like: Any) -> Any:
    """A number in the form of `like`: once for each element, if that is a formula's operand."""
    return vector(np.broadcast_to(value, like.shape)) if _is_operand(like) else np.float64(value)


@intrinsic
def _uniforms(typing_context: Any, word: Any, first: Any, like: Any, single: Any) -> Any:
    def generate(context: Any, b: Any, sig: Any, args: Any) -> Any:
        if like != NUMBERS:
            return args[3]
        low, high, start = (splat(b, b.trunc(part, I32)) for part in (args[0], b.lshr(args[0], I64(32)), args[1]))
        x = b.add(low, b.mul(b.add(start, INTS(list(range(WIDTH)))), INTS(0x9E3779B9)))
        x = b.mul(b.xor(x, b.lshr(x, INTS(16))), INTS(0x85EBCA6B))
        x = b.mul(b.xor(b.xor(x, b.lshr(x, INTS(13))), high), INTS(0xC2B2AE35))
        x = b.mul(b.xor(x, b.lshr(x, INTS(16))), INTS(0x85EBCA6B))
        return b.fmul(b.sitofp(b.or_(b.lshr(x, INTS(8)), INTS(1)), FLOATS), FLOATS(2.0**-24))

    return (NUMBERS if _is_operand(like) else types.float64)(types.int64, types.int64, like, types.float64), generate


@primitive(_uniforms)
def uniforms_like(word: int, first: int, like: Any, single: float) -> Any:
    """Draws inside (0, 1) for the elements from number `first` on, from one random word; `single` for a plain number.

    Each element hashes its own 32-bit counter, and takes in the word's other half midway.
    """
    if not _is_operand(like):
        return np.float64(single)
    x = (word & 0xFFFFFFFF) + np.arange(first, first + like.size, dtype=np.uint32) * 0x9E3779B9
    x = (x ^ x >> 16) * 0x85EBCA6B
    x = (x ^ x >> 13 ^ (word >> 32 & 0xFFFFFFFF)) * 0xC2B2AE35
    x = (x ^ x >> 16) * 0x85EBCA6B
    return vector((x >> 8 | 1) * 2.0**-24)

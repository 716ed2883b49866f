"""The Numba type of a struct's arrays. They index exactly as NumPy's do, at a fraction of Numba's usual cost.

Numba spends three instructions on each index in case it is negative, and more to check it. Here one comparison, which
is nearly always false, covers both. Loads and stores also tell LLVM that elements and number fields never overlap.
"""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, lower_cast, models, register_model

from referral_envs._jit import internals


class FieldArray(internals.ArraySubtype):
    """A field that is an array, or a view of one."""


register_model(FieldArray)(models.ArrayModel)
internals.allocate_as_usual(FieldArray)
for _pair in ((FieldArray, types.Array), (types.Array, FieldArray), (FieldArray, FieldArray)):
    lower_cast(*_pair)(lambda context, builder, source, target, array: array)


def tag(builder: Any, *kinds: str) -> None:
    """Mark the load or store that has just been emitted as never touching memory that is marked as another kind.

    Each further name is a part of the kind before it.
    """
    access = next(each for each in builder.block.instructions[::-1] if isinstance(each, ir.LoadInstr | ir.StoreInstr))
    metadata, start = builder.module.add_metadata, ir.IntType(64)(0)
    node = metadata(["referral-envs"])
    for kind in kinds:
        node = metadata([kind, node, start])
    access.set_metadata("tbaa", metadata([node, node, start]))


def _position(context: Any, b: Any, kind: types.Type, index: Any, size: Any) -> Any:
    """An index counted from the start."""
    checked, index = internals.checks_bounds(context), context.cast(b, index, kind, types.int64)
    before, zero = b.block, size.type(0)
    unusual = b.icmp_unsigned(">=", index, size) if checked else b.icmp_signed("<", index, zero)
    rarely, after = b.append_basic_block(), b.append_basic_block()
    b.cbranch(unusual, rarely, after).set_weights([1, 10**6])
    b.position_at_end(rarely)
    wrapped = b.add(index, size)
    if checked:
        outside = b.or_(b.icmp_signed(">=", index, zero), b.icmp_signed("<", wrapped, zero))
        outside = outside if kind.signed else cgutils.true_bit
        internals.raise_if(context, b, outside, IndexError, "index is out of bounds")
    rarely = b.block
    b.branch(after)
    b.position_at_end(after)
    position = b.phi(size.type)
    position.add_incoming(index, before)
    position.add_incoming(wrapped, rarely)
    return position


def _index(operation: Any, context: Any, builder: Any, sig: Any, args: Any) -> Any:
    (array, kind, *value), index, inner = sig.args, args[1], context
    kinds = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    whole_numbers = kinds and all(isinstance(each, types.Integer) for each in kinds)
    if whole_numbers:
        shape = cgutils.unpack_tuple(builder, context.make_array(array)(context, builder, args[0]).shape)
        indices = cgutils.unpack_tuple(builder, index) if isinstance(kind, types.BaseTuple) else [index]
        positions = [_position(context, builder, *each) for each in zip(kinds, indices, shape, strict=False)]
        kind, inner = types.UniTuple(types.uint64, len(kinds)), internals.without_bounds_checks(context)
        index = context.make_tuple(builder, kind, positions)
    plain = internals.signature(sig.return_type, array.plain(), kind, *value)
    result = inner.get_function(operation, plain)(builder, (args[0], index, *args[2:]))
    numbers = all(isinstance(each, types.Number | types.Boolean) for each in value)
    if whole_numbers and numbers and len(kinds) == array.ndim:
        by_type = () if internals.checks_bounds(context) else (str(array.dtype),)  # checked code may mix views' types
        tag(builder, "element", *by_type)
    return result


for _kind in (types.Integer, types.BaseTuple):
    lower_builtin(operator.getitem, FieldArray, _kind)(functools.partial(_index, operator.getitem))
    lower_builtin(operator.setitem, FieldArray, _kind, types.Any)(functools.partial(_index, operator.setitem))

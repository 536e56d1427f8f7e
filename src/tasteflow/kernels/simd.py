"""Short float32 vectors for kernels, held in the processor's vector registers.

LLVM unrolls a loop over a few dozen factors and then leaves it scalar, which is four times slower.
`load(array, start, fixed(n))` gives a vector that supports +, −, × and ÷ with its like or with a number.
Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba  # noqa: F401  (before its parts, or two threads that import it at once can break it)
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        self.size = size
        self.llvm = ir.VectorType(ir.FloatType(), size)
        super().__init__(f"Vector({size})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


register_model(_Vector)(_VectorModel)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, to: Any) -> Any:
    """Of element `start` of `array`, the first two arguments, counted as if the array were flat."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    start = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [start]), to.as_pointer())


def _require_floats(array: Any) -> None:
    if array.dtype != types.float32 or array.layout != "C":
        raise TypeError(f"Vectors need a contiguous float32 array, not {array}.")


def _load(_: Any, array: Any, start: Any, size: Any) -> Any:
    _require_floats(array)
    vector = _Vector(len(size))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector.llvm), align=4)

    return vector(array, start, size), emit


def _store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    _require_floats(array)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector.llvm), align=4)

    return types.void(array, start, vector), emit


def _prefetch(_: Any, array: Any, start: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        first = _address(context, builder, signature, arguments, byte)
        for line in range(0, array.dtype.bitwidth // 8 * len(size), 64):
            builder.call(function, [builder.gep(first, [word(line)]), word(0), word(3), word(1)])

    return types.void(array, start, size), emit


def _total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), vector.llvm])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{vector.size}f32")
        return builder.call(function, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(vector), emit


def _root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(vector.llvm, [vector.llvm])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{vector.size}f32"), arguments
        )

    return vector(vector), emit


def _resized(_: Any, vector: Any, size: Any) -> Any:
    """Cut short, or filled up with zeros."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        picked = ir.VectorType(ir.IntType(32), len(size))([min(lane, vector.size) for lane in range(len(size))])
        return builder.shuffle_vector(arguments[0], vector.llvm(None), picked)

    return _Vector(len(size))(vector, size), emit


def _with_lane(_: Any, vector: Any, lane: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_element(arguments[0], arguments[2], arguments[1])

    return vector(vector, types.intp, types.float32), emit


def _reaching(_: Any, vector: Any, floor: Any) -> Any:
    """A bit for each lane that is at least `floor`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.fcmp_ordered(">=", arguments[0], _widen(context, builder, vector, arguments[1], floor))
        return builder.zext(builder.bitcast(lanes, ir.IntType(vector.size)), ir.IntType(64))

    return types.int64(vector, floor), emit


def _widen(context: Any, builder: Any, vector: _Vector, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    number, index = context.cast(builder, value, kind, types.float32), ir.IntType(32)
    one_lane = builder.insert_element(vector.llvm(ir.Undefined), number, index(0))
    return builder.shuffle_vector(one_lane, one_lane, ir.VectorType(index, vector.size)(None))


def _define(python_operator: Callable[[Any, Any], Any], instruction: str) -> None:
    def typed(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _Vector) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = [_widen(context, builder, vector, *each) for each in zip(arguments, signature.args, strict=True)]
            return getattr(builder, instruction)(*operands, flags=("contract",))

        return vector(left, right), emit

    apply = intrinsic(typed)

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        if isinstance(left, _Vector) or isinstance(right, _Vector):
            return lambda left, right: apply(left, right)
        return None

    overload(python_operator)(choose)


load, store, prefetch = map(intrinsic, (_load, _store, _prefetch))
total, root, resized, with_lane, reaching = map(intrinsic, (_total, _root, _resized, _with_lane, _reaching))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

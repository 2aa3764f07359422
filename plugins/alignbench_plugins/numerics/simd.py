"""Vectors of 16 floats for Numba kernels that LLVM would not vectorise by itself.

A vector lives in registers. LLVM splits it into whatever the processor has (two AVX-512 registers
of doubles, four of AVX2, eight of NEON), so kernels stay portable. Vectors of one precision
support `+`, `-`, `*` and `<`. Indices count the elements of a flattened C-contiguous array and are
not bounds-checked.
Kernels that use this module must be compiled through `numerics.jit`, which tracks edits to it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16


def allocate_aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return zeros aligned to a 64-byte cache line, which doubles vector load speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _define_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Apply Numba's `intrinsic`, whose stubs require callers to pass the typing context."""
    return intrinsic(definition)


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


_MASK = _Vector(types.boolean)
_I32 = ir.IntType(32)


def _build_intrinsic(result: Any, arguments: tuple[Any, ...], emit_code: Callable[..., Any]) -> Any:
    """Return a signature and generator; `emit_code` takes the builder and LLVM values."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = [
            context.make_array(value_type)(context, builder, value).data
            if isinstance(value_type, types.Array)
            else value
            for value_type, value in zip(arguments, values, strict=True)
        ]
        return emit_code(builder, *pointers)

    return result(*arguments), generate_code


def _call_llvm_intrinsic(builder: Any, name: str, *vectors: Any) -> Any:
    value_type = vectors[0].type
    signature = ir.FunctionType(value_type, [value_type] * len(vectors))
    full_name = f"llvm.{name}.v{LANES}{value_type.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), vectors
    )


def _shuffle_lanes(builder: Any, first: Any, second: Any, lane_indices: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_I32, LANES), lane_indices)
    )


def _get_vector_pointer(builder: Any, data: Any, index: Any) -> Any:
    element = builder.gep(data, [index])
    return builder.bitcast(element, ir.VectorType(element.type.pointee, LANES).as_pointer())


def _broadcast_value(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return _shuffle_lanes(
        builder, builder.insert_element(empty, scalar, _I32(0)), empty, [0] * LANES
    )


@_define_intrinsic
def broadcast_scalar(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    return _build_intrinsic(_Vector(scalar), (scalar,), _broadcast_value)


@_define_intrinsic
def load_vector(_: Any, array: Any, index: Any) -> Any:
    """Return the 16 elements of `array` that start at `index`."""

    def emit_code(builder: Any, data: Any, offset: Any) -> Any:
        return builder.load(_get_vector_pointer(builder, data, offset), align=4)

    return _build_intrinsic(_Vector(array.dtype), (array, types.intp), emit_code)


@_define_intrinsic
def gather_strided(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """Return the 16 elements of `array` at `index`, `index + stride` and so on."""

    def emit_code(builder: Any, data: Any, offset: Any, step: Any) -> Any:
        vector = ir.Constant(ir.VectorType(data.type.pointee, LANES), ir.Undefined)
        for lane in range(LANES):
            element_index = builder.add(offset, builder.mul(step, step.type(lane)))
            scalar = builder.load(builder.gep(data, [element_index]))
            vector = builder.insert_element(vector, scalar, _I32(lane))
        return vector

    return _build_intrinsic(_Vector(array.dtype), (array, types.intp, types.intp), emit_code)


@_define_intrinsic
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to `array` at `index`, converted to the array's precision."""

    def emit_code(builder: Any, data: Any, offset: Any, value: Any) -> None:
        address = _get_vector_pointer(builder, data, offset)
        if array.dtype != vector.element:
            convert = builder.fpext if array.dtype == types.float64 else builder.fptrunc
            value = convert(value, address.type.pointee)
        builder.store(value, address, align=4)

    return _build_intrinsic(types.void, (array, types.intp, vector), emit_code)


@_define_intrinsic
def shift_lanes(_: Any, scalar: Any, vector: Any) -> Any:
    """Return `vector` shifted up by one lane, with `scalar` in lane 0."""

    def emit_code(builder: Any, first: Any, rest: Any) -> Any:
        return _shuffle_lanes(
            builder, _broadcast_value(builder, first), rest, list(range(LANES - 1, 2 * LANES - 1))
        )

    return _build_intrinsic(vector, (vector.element, vector), emit_code)


@_define_intrinsic
def select_lanes(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` in the lanes where `mask` is true, else `if_false`."""
    return _build_intrinsic(if_true, (mask, if_true, if_false), ir.IRBuilder.select)


@_define_intrinsic
def pack_mask(_: Any, mask: Any) -> Any:
    """Return `mask` as an integer whose bit k is lane k."""
    return _build_intrinsic(
        types.uint16, (mask,), lambda builder, m: builder.bitcast(m, ir.IntType(LANES))
    )


@_define_intrinsic
def select_minimum(_: Any, a: Any, b: Any) -> Any:
    """Return the lane-wise minimum of `a` and `b`; `b` where either is NaN."""

    def emit_code(builder: Any, first: Any, second: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", first, second), first, second)

    return _build_intrinsic(a, (a, b), emit_code)


@_define_intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return `a * b + c`, fused if the processor supports it."""
    return _build_intrinsic(
        a, (a, b, c), lambda builder, *values: _call_llvm_intrinsic(builder, "fmuladd", *values)
    )


@_define_intrinsic
def add_square(_: Any, total: Any, a: Any) -> Any:
    """Return `multiply_add(a, a, total)`."""
    return _build_intrinsic(
        a, (total, a), lambda builder, t, v: _call_llvm_intrinsic(builder, "fmuladd", v, v, t)
    )


@_define_intrinsic
def compute_sqrt(_: Any, a: Any) -> Any:
    return _build_intrinsic(
        a, (a,), lambda builder, value: _call_llvm_intrinsic(builder, "sqrt", value)
    )


@_define_intrinsic
def compute_abs(_: Any, a: Any) -> Any:
    return _build_intrinsic(
        a, (a,), lambda builder, value: _call_llvm_intrinsic(builder, "fabs", value)
    )


def _define_operator(operation: Any, emit_code: Callable[..., Any], result: Any = None) -> None:
    """Register the binary `operation` for two vectors of one type."""

    @type_callable(operation)
    def infer_type(_: Any) -> Any:
        return lambda a, b: (result or a) if isinstance(a, _Vector) and a == b else None

    @lower_builtin(operation, _Vector, _Vector)
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_code(builder, *values)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), _MASK)

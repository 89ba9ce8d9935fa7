"""Builds an ONNX graph from expressions that read like NumPy's."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper

_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "IsNaN")
_INDICES = ("ArgMax", "Shape")


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclasses.dataclass(frozen=True)
class Tensor:
    """A value in a graph. A number or an array beside it in an expression becomes a constant of its type."""

    graph: Graph
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # So that NumPy leaves `array * tensor` to us.

    def __add__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.op("Add", other)

    def __radd__(self, other: Tensor | ArrayLike) -> Tensor:
        return self + other

    def __sub__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.op("Sub", other)

    def __rsub__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.like(other) - self

    def __mul__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.op("Mul", other)

    def __rmul__(self, other: Tensor | ArrayLike) -> Tensor:
        return self * other

    def __truediv__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.op("Div", other)

    def __floordiv__(self, other: Tensor | ArrayLike) -> Tensor:
        return self / other  # Div truncates integers.

    def __gt__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.op("Greater", other)

    def __ge__(self, other: Tensor | ArrayLike) -> Tensor:
        return self.op("GreaterOrEqual", other)

    def __neg__(self) -> Tensor:
        return self.op("Neg")

    def like(self, value: Tensor | ArrayLike) -> Tensor:
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)

    def op(self, name: str, *others: Tensor | ArrayLike, **attributes: Any) -> Tensor:
        dtype = bool if name in _COMPARISONS else np.int64 if name in _INDICES else self.dtype
        return self.graph.node(name, [self, *map(self.like, others)], dtype, **attributes)

    def cast(self, dtype: DTypeLike) -> Tensor:
        return self if self.dtype == dtype else self.graph.node("Cast", [self], dtype, to=element_type(dtype))

    def replaced(self, where: Tensor, by: Tensor | ArrayLike) -> Tensor:
        return self.graph.node("Where", [where, self.like(by), self], self.dtype)

    def dot(self, other: Tensor | ArrayLike, *, transposed: bool = False) -> Tensor:
        """Of matrices. ONNX Runtime would fuse a MatMul with a factor beside it, and round the factor to float32."""
        return self.op("Gemm", other, transB=int(transposed))

    def reduce(self, how: str, axis: int, *, keep: bool = False) -> Tensor:
        return self.op(f"Reduce{how}", self._indices([axis]), keepdims=int(keep))

    def argmax(self) -> Tensor:
        """The first largest column of each row."""
        return self.op("ArgMax", axis=1, keepdims=0)

    def take(self, indices: Tensor | ArrayLike, axis: int = 0) -> Tensor:
        return self.op("Gather", self._indices(indices), axis=axis)

    def rows(self, first: Tensor, end: Tensor) -> Tensor:
        return self.op("Slice", first.new_axis(0), end.new_axis(0), self._indices([0]))

    def row_count(self) -> Tensor:
        return self.op("Shape").take(0)

    def new_axis(self, axis: int) -> Tensor:
        return self.op("Unsqueeze", self._indices([axis]))

    def reshape(self, *shape: int) -> Tensor:
        return self.op("Reshape", self._indices(shape))

    def filled(self, value: ArrayLike) -> Tensor:
        """A matrix with `value`, a number or a vector, for each of this one's rows."""
        shape = self.row_count().new_axis(0).op("Concat", [1], axis=0)
        return self.like(value).op("Expand", shape)

    def _indices(self, indices: Tensor | ArrayLike) -> Tensor:
        return indices if isinstance(indices, Tensor) else self.graph.constant(indices, np.int64)


@dataclasses.dataclass(frozen=True)
class Step:
    """What the body of a loop gives."""

    carried: Sequence[Tensor] = ()  # To the next step.
    stacked: Sequence[Tensor] = ()  # The values of all the steps become one tensor, along a new first axis.
    goes_on: Tensor | None = None


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {}
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.metadata: dict[str, str] = {}
        self._numbers = itertools.count()

    def input(self, name: str, dtype: DTypeLike, columns: int) -> Tensor:
        self.inputs.append(helper.make_tensor_value_info(name, element_type(dtype), ["rows", columns]))
        return Tensor(self, name, np.dtype(dtype))

    def output(self, name: str, tensor: Tensor, *columns: int) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, element_type(tensor.dtype), ["rows", *columns]))

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        array = np.asarray(value, dtype, order="C")
        tensor = self._new("constant", array.dtype)
        self.constants[tensor.name] = array
        return tensor

    def node(self, operator: str, inputs: Sequence[Tensor], dtype: DTypeLike, **attributes: Any) -> Tensor:
        result = self._new(operator, dtype)
        self.nodes.append(helper.make_node(operator, [tensor.name for tensor in inputs], [result.name], **attributes))
        return result

    def loop(self, count: Tensor | int, body: Callable[..., Step], *carried: Tensor) -> list[Tensor]:
        """Calls ``body(index, *carried)`` up to `count` times. Returns the last carried values, then the stacked."""
        inputs = [self._new("index", np.int64), self._new("condition", bool)]
        inputs += [self._new("carried", tensor.dtype) for tensor in carried]
        outer, self.nodes = self.nodes, []
        step = body(inputs[0], *inputs[2:])
        outputs = [tensor.op("Identity") for tensor in (step.goes_on or inputs[1], *step.carried, *step.stacked)]
        inner, self.nodes = self.nodes, outer

        def declared(tensors: list[Tensor], scalars: int) -> list[onnx.ValueInfoProto]:
            return [
                helper.make_tensor_value_info(tensor.name, element_type(tensor.dtype), [] if place < scalars else None)
                for place, tensor in enumerate(tensors)
            ]

        subgraph = helper.make_graph(inner, f"body_{inputs[0].name}", declared(inputs, 2), declared(outputs, 1))
        arguments = [tensor.name for tensor in (inputs[0].like(count), inputs[1].like(True), *carried)]
        results = [self._new("Loop", tensor.dtype) for tensor in outputs[1:]]
        self.nodes.append(helper.make_node("Loop", arguments, [tensor.name for tensor in results], body=subgraph))
        return results

    def _new(self, stem: str, dtype: DTypeLike) -> Tensor:
        return Tensor(self, f"{stem}_{next(self._numbers)}", np.dtype(dtype))

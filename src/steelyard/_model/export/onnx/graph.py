"""Builds a graph from expressions that read like NumPy's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from steelyard._core.arrays import Array

_OPSETS, _IR_VERSION = {"": 21, "ai.onnx.ml": 5}, 10
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_ROWS = "rows"


def _binary(operator: str, *, reflected: bool = False) -> Any:
    def method(own: Tensor, other: Any) -> Tensor:
        return own.graph.apply(operator, *((other, own) if reflected else (own, other)))

    return method


@dataclass(frozen=True, eq=False)
class Tensor:
    """A node's output. A Python float beside it is a double, and an int an int64."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # So that an array on the left leaves the operation to this class.
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __and__, __or__, __matmul__ = _binary("And"), _binary("Or"), _binary("MatMul")
    equals = _binary("Equal")

    def apply(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.apply(operator, self, *others, **attributes)

    def cast(self, dtype: Any) -> Tensor:
        return self.apply("Cast", to=_element_type(dtype))

    def clip(self, low: Any, high: Any) -> Tensor:
        return self.apply("Max", low).apply("Min", high)

    def choose(self, if_true: Any, if_false: Any) -> Tensor:
        return self.apply("Where", if_true, if_false)

    def columns(self, positions: Any) -> Tensor:
        return self.apply("Gather", np.asarray(positions, np.int64), axis=1)

    def reduce(self, operation: str, axis: int = 1) -> Tensor:
        """Reduce along an axis, which is kept with a length of 1."""
        return self.apply(f"Reduce{operation}", [axis])

    def argmax(self) -> Tensor:
        return self.apply("ArgMax", axis=1)

    def take_from(self, table: Any) -> Tensor:
        """Return `table[self]`."""
        return self.graph.apply("Gather", table, self)

    def look_up(self, keys: Array, values: Any, default: int) -> Tensor:
        """Map each key to its integer in `values`, and anything else to `default`."""
        return self.apply(
            "LabelEncoder",
            keys_tensor=keys,
            values_tensor=np.asarray(values, np.int64),
            default_tensor=np.array([default], np.int64),
        )

    def round(self, digits: int) -> Tensor:
        return (self * 10.0**digits).apply("Round") / 10.0**digits

    def modulo(self, divisor: float) -> Tensor:
        """Return the remainder with the divisor's sign, as in Python."""
        remainder = self.apply("Mod", divisor, fmod=1)
        return (remainder < 0.0).choose(remainder + divisor, remainder)


class Graph:
    """An ONNX graph under construction. Inputs are vectors, and become one-column matrices."""

    def __init__(self, reserved: Sequence[str]) -> None:
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        self.model = ModelProto(ir_version=_IR_VERSION, opset_import=opsets)
        taken = set(reserved)
        self._names = (name for number in count() if (name := f"_{number}") not in taken)
        self._scalars: dict[str, Tensor] = {}

    def input(self, name: str, dtype: Any, description: str) -> Tensor:
        declared = helper.make_tensor_value_info(name, _element_type(dtype), [_ROWS], description)
        self.model.graph.input.append(declared)
        return Tensor(self, name).apply("Unsqueeze", [1])

    def output(
        self, name: str, values: Tensor, dtype: Any, description: str, width: int = 1
    ) -> None:
        shape: list[str | int] = [_ROWS] if width == 1 else [_ROWS, width]
        operands = [values.name, self.constant([-1, *shape[1:]]).name]
        self.model.graph.node.append(helper.make_node("Reshape", operands, [name]))
        declared = helper.make_tensor_value_info(name, _element_type(dtype), shape, description)
        self.model.graph.output.append(declared)

    def constant(self, value: Any) -> Tensor:
        """Add a constant. A float32 array is stored as it is, to save room, and cast to double."""
        array = np.asarray(value)
        key = repr(value) if array.ndim == 0 else None
        if key in self._scalars:
            return self._scalars[key]
        tensor = Tensor(self, next(self._names))
        self.model.graph.initializer.append(numpy_helper.from_array(array, tensor.name))
        tensor = tensor.cast(np.float64) if array.dtype == np.float32 else tensor
        if key is not None:
            self._scalars[key] = tensor
        return tensor

    def apply(
        self, operator: str, *operands: Any, name: str | None = None, **attributes: Any
    ) -> Tensor:
        return self.apply_for_outputs(operator, 1, operands, name, attributes)[0]

    def apply_for_outputs(
        self,
        operator: str,
        n_outputs: int,
        operands: Sequence[Any],
        name: str | None = None,
        attributes: dict[str, Any] | None = None,
    ) -> list[Tensor]:
        given = [(o if isinstance(o, Tensor) else self.constant(o)).name for o in operands]
        made = [next(self._names) for _ in range(n_outputs)]
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else None
        node = self.model.graph.node.add(
            op_type=operator, input=given, output=made, name=name, domain=domain
        )
        for key, value in (attributes or {}).items():
            if isinstance(value, list):  # Of whole numbers: `make_attribute` would check each.
                attribute = node.attribute.add(name=key, type="INTS")
                attribute.ints.extend(value)
            else:
                value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(key, value))
        return [Tensor(self, each) for each in made]


def side_by_side(blocks: Sequence[Tensor]) -> Tensor:
    return blocks[0] if len(blocks) == 1 else blocks[0].apply("Concat", *blocks[1:], axis=1)


def total(terms: Sequence[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

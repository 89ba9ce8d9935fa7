"""Writes a graph. Protobuf holds under 2 GiB, so larger constants go to a second file, as ONNX's external data."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from mercer import _core
from mercer._onnx.graph import Graph, element_type

OPSET = 19  # The first whose Equal takes text.
MOST_INLINE_BYTES = 2_000_000_000
_LEAST_EXTERNAL_BYTES = 1024  # A runtime reads shapes and axes before it opens the second file.


def write(graph: Graph, path: Path) -> None:
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "mercer", graph.inputs, graph.outputs),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="mercer",
        producer_version=_core.version(),
    )
    helper.set_model_props(model, graph.metadata)
    # ONNX Runtime warns of a constant that nothing reads.
    used = _names_read(model.graph)
    constants = {name: array for name, array in graph.constants.items() if name in used}
    if sum(array.nbytes for array in constants.values()) > MOST_INLINE_BYTES:
        large = [
            name for name, array in constants.items() if array.nbytes >= _LEAST_EXTERNAL_BYTES and array.dtype != object
        ]
        model.graph.initializer.extend(_write_external({name: constants.pop(name) for name in large}, path))
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    _core.write_file(path, [np.frombuffer(model.SerializeToString(), np.uint8)])


def _names_read(graph: onnx.GraphProto) -> set[str]:
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return {name for node in graph.node for name in node.input}.union(*map(_names_read, bodies))


def _write_external(arrays: dict[str, NDArray[Any]], path: Path) -> list[onnx.TensorProto]:
    """The file is named after its content, so an older graph at `path` keeps its own data until it is replaced."""
    by_size = sorted(arrays.items(), key=lambda item: -item[1].itemsize)  # This order leaves every array aligned.
    parts = [array.reshape(-1).view(np.uint8) for _, array in by_size]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.data)
    location = f"{path.name}.{digest.hexdigest()[:12]}.data"
    _core.write_file(path.with_name(location), parts)

    tensors, offset = [], 0
    for name, array in by_size:
        tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=element_type(array.dtype))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in (("location", location), ("offset", offset), ("length", array.nbytes)):
            tensor.external_data.add(key=key, value=str(value))
        tensors.append(tensor)
        offset += array.nbytes
    return tensors

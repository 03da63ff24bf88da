"""Changes to an exported ONNX graph that make it smaller or quicker and change no answer."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from retigrade.nn.weights import GRAPH_PREFIX


def name_cast_types(graph: onnx.GraphProto) -> None:
    """Turn each CastLike into a Cast, which ONNX Runtime can work out while it loads.

    PyTorch gives a convolution without a bias one of zeros, cast like its input. As long as that
    is no constant, the convolution is neither fused with its normalisation nor given a fast kernel.
    """
    values = (*graph.input, *graph.value_info, *graph.output)
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    for node in graph.node:
        if node.op_type == "CastLike" and (wanted := types.get(node.input[1])):
            node.op_type = "Cast"
            del node.input[1]
            node.attribute.append(helper.make_attribute("to", wanted))


def store_at_16_bits(graph: onnx.GraphProto, names: set[str]) -> None:
    widened = {}
    for tensor in graph.initializer:
        if tensor.name in names:
            values = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
            widened[tensor.name] = f"float.{tensor.name.removeprefix(GRAPH_PREFIX)}"
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for value in graph.value_info:
        value.name = widened.get(value.name, value.name)
    for name, wide in widened.items():
        graph.node.insert(0, helper.make_node("Cast", [name], [wide], to=TensorProto.FLOAT))


def put_behind_switch(graph: onnx.GraphProto, output: str, switch: str) -> None:
    """Add an optional input that, when false, skips what only `output` needs and makes it 0.

    ONNX Runtime computes every output, also those that nobody asks for.
    """
    needed = {value.name for value in graph.output} - {output}
    always: list[onnx.NodeProto] = []
    on_demand: list[onnx.NodeProto] = []
    for node in reversed(graph.node):
        if needed.isdisjoint(node.output):
            on_demand.insert(0, node)
        else:
            always.insert(0, node)
            needed.update(_read_by(node))

    (declared,) = (value for value in graph.output if value.name == output)
    computed, blank = f"{output}.computed", f"{output}.blank"
    for node in on_demand:
        node.output[:] = [computed if name == output else name for name in node.output]
    zeros = np.zeros([dim.dim_value for dim in declared.type.tensor_type.shape.dim], np.float32)
    constant = helper.make_node("Constant", [], [blank], value=numpy_helper.from_array(zeros))

    def branch(nodes: list[onnx.NodeProto], result: str) -> onnx.GraphProto:
        return helper.make_graph(nodes, result, [], [helper.make_value_info(result, declared.type)])

    choice = helper.make_node(
        "If",
        [switch],
        [output],
        then_branch=branch(on_demand, computed),
        else_branch=branch([constant], blank),
    )
    shapes = [value for value in graph.value_info if value.name in needed]
    graph.ClearField("node")
    graph.ClearField("value_info")
    graph.node.extend([*always, choice])
    graph.value_info.extend(shapes)
    graph.input.append(helper.make_tensor_value_info(switch, TensorProto.BOOL, []))
    graph.initializer.append(numpy_helper.from_array(np.array(True), switch))


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    """A branch or a loop also reads values that it does not list as inputs."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)

"""A small builder of ONNX graphs."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import ValueInfoProto, helper, numpy_helper
from torch import Tensor

OPSETS = {"": 17, "com.microsoft": 1}
IR_VERSION = 9


class Graph:
    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, value: Tensor, name: str | None = None) -> str:
        name = name or f"constant{len(self.weights)}"
        if value.is_floating_point():
            value = value.to(self.dtype)
        self.weights.append(numpy_helper.from_array(value.detach().cpu().numpy(), name))
        return name

    def apply(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        """Adds a node, and returns its output. `com.microsoft.X` names a fused operator."""
        domain, _, operator = operator.rpartition(".")
        output = f"{operator}{len(self.nodes)}"
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def save(
        self, inputs: list[ValueInfoProto], outputs: dict[str, ValueInfoProto], file: Path
    ) -> None:
        """`outputs` gives each result that leaves the graph its public name."""
        for names in (names for node in self.nodes for names in (node.input, node.output)):
            names[:] = [outputs[name].name if name in outputs else name for name in names]
        graph = helper.make_graph(self.nodes, file.stem, inputs, [*outputs.values()], self.weights)
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        onnx.checker.check_model(model)
        onnx.save(model, file)

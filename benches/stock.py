"""The bundled student's graph as stock tools take it: in fp32, or in dynamic int8."""

import logging
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from workload import BUNDLE


def fp32_graph() -> onnx.ModelProto:
    """The GPU graph has the fused operators that ONNX Runtime's transformer optimiser makes."""
    model = onnx.load(BUNDLE / "gpu.onnx")
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(values, weight.name))
    for node in model.graph.node:
        if node.op_type == "Cast":
            node.op_type = "Identity"
            del node.attribute[:]
    return model


def write_dynamic_int8(file: Path) -> None:
    logging.disable(logging.WARNING)
    options = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(fp32_graph(), file, weight_type=QuantType.QInt8, extra_options=options)

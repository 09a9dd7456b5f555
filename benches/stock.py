"""The bundled student's graph as stock tools take it: in fp32, or in each one's int8."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from tagging import MANIFEST, Floats, Inputs, Tagging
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


def write_openvino_int8(fp32: Path, file: Path, calibration: list[Inputs]) -> None:
    import nncf
    import openvino

    model, kind = openvino.Core().read_model(fp32), nncf.ModelType.TRANSFORMER
    data = nncf.Dataset(calibration)
    quantised = nncf.quantize(model, data, model_type=kind, subset_size=len(calibration))
    openvino.save_model(quantised, file, compress_to_fp16=False)


def write_ctranslate2(folder: Path) -> None:
    """It has no tagging head, so that is saved beside the model."""
    from ctranslate2 import specs

    graph = fp32_graph().graph
    weights: dict[str, Floats] = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
    attention = [node for node in graph.node if node.op_type == "Attention"]
    encoder = specs.TransformerEncoderSpec(
        len(attention),
        attention[0].attribute[0].i,
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
    )
    tagging = Tagging()
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = (tagging.levels * tagging.scales).reshape(-1, MANIFEST["width"])
    encoder.position_encodings.encodings = weights["positions.weight"]
    norms: dict[str, Any] = {"norm": encoder.layernorm_embedding}
    linears: dict[str, Any] = {}
    for index, layer in enumerate(encoder.layer):
        own, (qkv, mix) = f"layers.{index}", layer.self_attention.linear
        linears |= {f"{own}.qkv": qkv, f"{own}.mix": mix}
        linears |= {f"{own}.up": layer.ffn.linear_0, f"{own}.down": layer.ffn.linear_1}
        norms[f"{own}.mix_norm"] = layer.self_attention.layer_norm
        norms[f"{own}.down_norm"] = layer.ffn.layer_norm
    for name, norm in norms.items():
        norm.gamma, norm.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]
    for name, linear in linears.items():
        linear.weight, linear.bias = weights[f"{name}.weight"].T.copy(), weights[f"{name}.bias"]
    model = specs.TransformerEncoderModelSpec(encoder)
    model.register_vocabulary([str(id) for id in range(len(tagging.levels))])
    model.config.unk_token, model.config.layer_norm_epsilon = "3", 1e-12
    model.validate()
    model.optimize("int8")
    folder.mkdir()
    model.save(str(folder))
    np.savez(folder / "head.npz", weight=weights["head.weight"], bias=weights["head.bias"])

"""Writes a tagger or span model: an int8 graph for CPUs, an fp16 one for GPUs, a word table."""

from dataclasses import dataclass
from pathlib import Path

import torch
from onnx import TensorProto, ValueInfoProto, helper
from torch import Tensor, nn

from . import embeddings
from .batches import Window, read_windows
from .device import DEVICE
from .encoder import Layer, Tagger
from .graph import Graph
from .int8 import QuantisedLinear, observe_inputs

CALIBRATION_WINDOWS = 1000


@dataclass
class ExportJob:
    weights: str
    calibration: list[str]
    out: str


@torch.no_grad()
def export(job: ExportJob) -> None:
    tagger = Tagger.load(Path(job.weights)).to(DEVICE)
    sample: list[Window] = []
    for file in job.calibration:
        windows = read_windows(file)
        sample += windows[:: len(windows) * len(job.calibration) // CALIBRATION_WINDOWS + 1]
    out = Path(job.out)
    (out / "words.q4").write_bytes(embeddings.to_bytes(tagger.words))
    write_cpu_graph(tagger, sample, out / "cpu.onnx")
    write_gpu_graph(tagger, out / "gpu.onnx")


def per_token(name: str, width: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["windows", "tokens", width])


def add_positions(graph: Graph, words: str, table: str | Tensor) -> str:
    tokens = graph.apply("Shape", "words", start=1, end=2)
    return graph.apply("Add", words, graph.apply("Slice", table, torch.tensor([0]), tokens))


def write_cpu_graph(tagger: Tagger, sample: list[Window], file: Path) -> None:
    """This graph has no mask: the windows of a batch are all of one length."""
    graph, shape = Graph(torch.float32), tagger.shape
    observed = observe_inputs(tagger, sample)

    def normalise(values: str, norm: nn.LayerNorm) -> str:
        return graph.apply("LayerNormalization", values, norm.weight, norm.bias, epsilon=norm.eps)

    hidden = normalise(add_positions(graph, "words", tagger.positions.weight), tagger.norm)
    for layer in (module for module in tagger.layers if isinstance(module, Layer)):
        qkv, mix, up = (
            QuantisedLinear(linear, observed[linear]) for linear in (layer.qkv, layer.mix, layer.up)
        )
        # GELU's outputs have the largest outliers by far.
        down = QuantisedLinear(layer.down, observed[layer.down], strength=0.8)
        quantised = qkv.quantise(graph, hidden)
        # Attention is linear in its values, so they can carry the next layer's smoothing.
        gains: list[Tensor | float] = [1.0, 1.0, mix.smoothing]
        query, key, value = (
            qkv.multiply(graph, quantised, slice(i * shape.width, (i + 1) * shape.width), gain)
            for i, gain in enumerate(gains)
        )
        context = graph.apply(
            "com.microsoft.MultiHeadAttention", query, key, value, num_heads=shape.heads
        )
        mixed = mix.multiply(graph, mix.quantise(graph, context, is_smoothed=True))
        hidden = normalise(graph.apply("Add", hidden, mixed), layer.mix_norm)
        inner = graph.apply("com.microsoft.Gelu", up.multiply(graph, up.quantise(graph, hidden)))
        lowered = down.multiply(graph, down.quantise(graph, inner))
        hidden = normalise(graph.apply("Add", hidden, lowered), layer.down_norm)
    outputs = {}
    for name, head in tagger.heads().items():
        scores = graph.apply("Add", graph.apply("MatMul", hidden, head.weight.T), head.bias)
        outputs[scores] = per_token(name, head.out_features)
    graph.save([per_token("words", shape.width)], outputs, file)


def write_gpu_graph(tagger: Tagger, file: Path) -> None:
    """Weights keep their names, so that training can start from this graph."""
    graph, shape = Graph(torch.float16), tagger.shape
    for name, weight in tagger.named_parameters():
        is_product = weight.dim() == 2 and name != "positions.weight"
        graph.constant(weight.T if is_product else weight, name)

    def add_and_normalise(values: str, hidden: str, linear: str) -> str:
        return graph.apply(
            "com.microsoft.SkipLayerNormalization",
            graph.apply("MatMul", values, f"{linear}.weight"),
            hidden,
            f"{linear}_norm.weight",
            f"{linear}_norm.bias",
            f"{linear}.bias",
            epsilon=shape.epsilon,
        )

    words = graph.apply("Cast", "words", to=TensorProto.FLOAT16)
    hidden = add_positions(graph, words, "positions.weight")
    hidden = graph.apply(
        "LayerNormalization", hidden, "norm.weight", "norm.bias", epsilon=shape.epsilon
    )
    for layer in (f"layers.{index}" for index in range(shape.layers)):
        context = graph.apply(
            "com.microsoft.Attention",
            hidden,
            f"{layer}.qkv.weight",
            f"{layer}.qkv.bias",
            "lengths",
            num_heads=shape.heads,
        )
        hidden = add_and_normalise(context, hidden, f"{layer}.mix")
        inner = graph.apply("MatMul", hidden, f"{layer}.up.weight")
        inner = graph.apply("com.microsoft.BiasGelu", inner, f"{layer}.up.bias")
        hidden = add_and_normalise(inner, hidden, f"{layer}.down")
    outputs = {}
    for name, head in tagger.heads().items():
        own = "head" if head is tagger.head else f"more.{name}"
        scores = graph.apply("Add", graph.apply("MatMul", hidden, f"{own}.weight"), f"{own}.bias")
        scores = graph.apply("Cast", scores, to=TensorProto.FLOAT)
        outputs[scores] = per_token(name, head.out_features)
    lengths = helper.make_tensor_value_info("lengths", TensorProto.INT32, ["windows"])
    graph.save([per_token("words", shape.width), lengths], outputs, file)

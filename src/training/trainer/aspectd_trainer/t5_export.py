"""Writes a generator as an encoder and a one-step decoder, in int8 and in fp32.

T5 overflows in fp16, so GPUs get fp32. docs/bundles.md names the inputs and outputs.
"""

from pathlib import Path
from typing import Any

import torch
from onnx import TensorProto, ValueInfoProto, helper
from torch import Tensor, nn
from torch.nn import functional

from . import t5
from .graph import Graph
from .pretrained import SourceError

BLOCK = 128
# Room beyond a window for the language prompt and for padding.
EXTRA_POSITIONS = 16
ACTIVATIONS = {"relu": "Relu", "gelu": "com.microsoft.Gelu", "gelu_new": "com.microsoft.FastGelu"}
VALUES, KEYS = [0, 2, 1, 3], [0, 2, 3, 1]


@torch.no_grad()
def export_generator(weights: Path, window_tokens: int, out: Path) -> None:
    model = t5.load(weights)
    if model.config.dense_act_fn not in ACTIVATIONS:
        raise SourceError(f"the activation {model.config.dense_act_fn} cannot be exported")
    for name, table in (("words.f16", model.shared), ("head.f16", model.lm_head)):
        (out / name).write_bytes(table.weight.numpy().astype("<f2").tobytes())
    for device, is_int8 in (("cpu", True), ("gpu", False)):
        T5Graph(model, is_int8).write_encoder(window_tokens, out / f"encoder-{device}.onnx")
        T5Graph(model, is_int8).write_decoder(window_tokens, out / f"decoder-{device}.onnx")


def floats(name: str, rank: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank)


def named_caches(caches: list[str]) -> dict[str, ValueInfoProto]:
    return {cache: floats(f"cache.{index}", 4) for index, cache in enumerate(caches)}


def indices(*values: int) -> Tensor:
    return torch.tensor(values)


class T5Graph(Graph):
    def __init__(self, model: Any, is_int8: bool) -> None:
        super().__init__(torch.float32)
        self.model, self.config, self.is_int8 = model, model.config, is_int8

    def write_encoder(self, window_tokens: int, file: Path) -> None:
        encoder, positions = self.model.encoder, window_tokens + EXTRA_POSITIONS
        mask = self.apply("Unsqueeze", "mask", indices(1, 2))
        tokens = self.apply("Shape", "words", start=1, end=2)
        table = encoder.block[0].layer[0].SelfAttention.compute_bias(positions, positions)
        corner = self.apply("Concat", tokens, tokens, axis=0)
        bias = self.apply("Slice", table, indices(0, 0), corner, indices(2, 3))
        bias, hidden = self.apply("Add", bias, mask), "words"
        for own, feed_forward in (block.layer for block in encoder.block):
            normal = self.normalise(hidden, own.layer_norm)
            keys, values = self.keys_and_values(normal, own.SelfAttention)
            hidden = self.attend(hidden, normal, own.SelfAttention, keys, values, bias)
            hidden = self.feed_forward(hidden, feed_forward)
        hidden = self.normalise(hidden, encoder.final_layer_norm)
        caches = [mask]
        for block in self.model.decoder.block:
            keys, values = self.keys_and_values(hidden, block.layer[1].EncDecAttention)
            # The decoder's own keys and values start empty.
            for cache, axis in ((keys, 3), (values, 2)):
                caches.append(self.apply("Slice", cache, indices(0), indices(0), indices(axis)))
            caches += [keys, values]
        self.save([floats("words", 3), floats("mask", 2)], named_caches(caches), file)

    def write_decoder(self, window_tokens: int, file: Path) -> None:
        decoder = self.model.decoder
        pasts = [floats(f"past.{index}", 4) for index in range(1 + 4 * len(decoder.block))]
        # Finished rows leave the batch here, on the device.
        caches = [self.apply("Gather", past.name, "rows") for past in pasts]
        table = decoder.block[0].layer[0].SelfAttention.compute_bias(window_tokens, window_tokens)
        written = self.apply("Shape", "past.1", start=3, end=4)
        first = self.apply("Sub", indices(window_tokens - 1), written)
        bias = self.apply("Slice", table[:, :, -1:], first, indices(window_tokens), indices(3))
        hidden = "words"
        for index, (own, cross, feed_forward) in enumerate(block.layer for block in decoder.block):
            at = 1 + 4 * index
            normal = self.normalise(hidden, own.layer_norm)
            key, value = self.keys_and_values(normal, own.SelfAttention)
            caches[at] = self.apply("Concat", caches[at], key, axis=3)
            caches[at + 1] = self.apply("Concat", caches[at + 1], value, axis=2)
            hidden = self.attend(
                hidden, normal, own.SelfAttention, caches[at], caches[at + 1], bias
            )
            normal = self.normalise(hidden, cross.layer_norm)
            hidden = self.attend(
                hidden, normal, cross.EncDecAttention, caches[at + 2], caches[at + 3], caches[0]
            )
            hidden = self.feed_forward(hidden, feed_forward)
        state = self.normalise(hidden, decoder.final_layer_norm)
        if getattr(self.config, "scale_decoder_outputs", False):
            state = self.apply("Mul", state, torch.tensor(self.config.d_model**-0.5))
        rows = helper.make_tensor_value_info("rows", TensorProto.INT64, [None])
        outputs = {state: floats("state", 3)} | named_caches(caches)
        self.save([floats("words", 3), rows, *pasts], outputs, file)

    def linear(self, values: str, linear: nn.Linear) -> str:
        if not self.is_int8:
            return self.apply("MatMul", values, linear.weight.T)
        # This operator scales each block of each token's input by itself. That keeps T5's huge
        # activations from flattening the rest, and a result from depending on its batch.
        weight = functional.pad(linear.weight, (0, -linear.in_features % BLOCK))
        blocks = weight.unflatten(1, (-1, BLOCK))
        scales = blocks.abs().amax(2, keepdim=True).clamp(min=1e-12) / 127
        return self.apply(
            "com.microsoft.MatMulNBits",
            values,
            ((blocks / scales).round() + 128).to(torch.uint8),
            scales.squeeze(2),
            K=linear.in_features,
            N=linear.out_features,
            bits=8,
            block_size=BLOCK,
            accuracy_level=4,
        )

    def normalise(self, values: str, norm: Any) -> str:
        power = self.apply("ReduceMean", self.apply("Pow", values, torch.tensor(2.0)), axes=[-1])
        size = self.apply("Sqrt", self.apply("Add", power, torch.tensor(norm.variance_epsilon)))
        return self.apply("Mul", self.apply("Div", values, size), norm.weight)

    def by_head(self, values: str, linear: nn.Linear, order: list[int]) -> str:
        shape = indices(0, 0, self.config.num_heads, self.config.d_kv)
        heads = self.apply("Reshape", self.linear(values, linear), shape)
        return self.apply("Transpose", heads, perm=order)

    def keys_and_values(self, normal: str, attention: Any) -> tuple[str, str]:
        return self.by_head(normal, attention.k, KEYS), self.by_head(normal, attention.v, VALUES)

    def attend(
        self, hidden: str, normal: str, attention: Any, keys: str, values: str, bias: str
    ) -> str:
        scores = self.apply("MatMul", self.by_head(normal, attention.q, VALUES), keys)
        weights = self.apply("Softmax", self.apply("Add", scores, bias))
        context = self.apply("Transpose", self.apply("MatMul", weights, values), perm=VALUES)
        joined = self.apply("Reshape", context, indices(0, 0, -1))
        return self.apply("Add", hidden, self.linear(joined, attention.o))

    def feed_forward(self, hidden: str, layer: Any) -> str:
        normal, dense = self.normalise(hidden, layer.layer_norm), layer.DenseReluDense
        is_gated = self.config.is_gated_act
        inner = self.linear(normal, dense.wi_0 if is_gated else dense.wi)
        inner = self.apply(ACTIVATIONS[self.config.dense_act_fn], inner)
        if is_gated:
            inner = self.apply("Mul", inner, self.linear(normal, dense.wi_1))
        return self.apply("Add", hidden, self.linear(inner, dense.wo))

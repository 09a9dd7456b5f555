"""Turns a generator's fp32 graphs back into a model that can train on."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import ValueInfoProto, numpy_helper
from torch import Tensor

from . import t5
from .pretrained import SourceError
from .t5_export import T5Graph


class Unpacker(T5Graph):
    """Walks the export again. Wherever that would store a weight, this reads the stored one."""

    def __init__(self, model: Any, stack: Any, file: Path) -> None:
        super().__init__(model, is_int8=False)
        self.stored = iter(onnx.load(file).graph.initializer)
        # The graph holds a bias for each pair of positions. Numbered biases show which went where.
        self.biases = stack.block[0].layer[0].SelfAttention.relative_attention_bias.weight.view(-1)
        self.found_biases = self.biases.clone()
        self.biases.copy_(torch.arange(len(self.biases)))

    def constant(self, value: Tensor, name: str | None = None) -> str:
        weight = next(self.stored, None)
        if weight is None or tuple(weight.dims) != value.shape:
            raise SourceError(
                f"the live model does not have the shape of {self.model.name_or_path}"
            )
        stored = torch.tensor(numpy_helper.to_array(weight))
        if value.dim() == 4:
            self.found_biases[value.long()] = stored
        else:
            value.copy_(stored)
        return str(weight.name)

    def save(
        self, inputs: list[ValueInfoProto], outputs: dict[str, ValueInfoProto], file: Path
    ) -> None:
        self.biases.copy_(self.found_biases)


@torch.no_grad()
def unpack_generator(folder: Path, pretrained: str, window_tokens: int) -> None:
    model = t5.from_pretrained(pretrained)
    encoder, decoder = folder / "encoder-gpu.onnx", folder / "decoder-gpu.onnx"
    Unpacker(model, model.encoder, encoder).write_encoder(window_tokens, encoder)
    Unpacker(model, model.decoder, decoder).write_decoder(window_tokens, decoder)
    t5.save(model, folder)
    (folder / "done").touch()

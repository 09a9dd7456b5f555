"""Turns a bundle's fp16 graph and word table back into a tagger that can train on."""

from pathlib import Path

import onnx
import torch
from onnx import helper, numpy_helper

from . import embeddings
from .encoder import Shape, Tagger


def unpack(folder: Path) -> None:
    graph = onnx.load(folder / "gpu.onnx").graph
    state = {}
    for weight in graph.initializer:
        if weight.name.endswith((".weight", ".bias")):
            value = torch.tensor(numpy_helper.to_array(weight)).float()
            is_product = value.dim() == 2 and weight.name != "positions.weight"
            state[weight.name] = value.T if is_product else value
    attributes = {
        attribute.name: helper.get_attribute_value(attribute)
        for node in graph.node
        for attribute in node.attribute
    }
    positions, width = state["positions.weight"].shape
    state["words"] = embeddings.from_bytes((folder / "words.q4").read_bytes(), width)
    tagger = Tagger(
        Shape(
            vocabulary=len(state["words"]),
            positions=positions,
            width=width,
            heads=attributes["num_heads"],
            inner=len(state["layers.0.up.bias"]),
            layers=sum(name.endswith(".qkv.bias") for name in state),
            epsilon=attributes["epsilon"],
            labels=len(state["head.bias"]),
            links=len(state.get("more.links.bias", [])),
        )
    )
    tagger.load_state_dict(state)
    tagger.save(folder)
    (folder / "done").touch()

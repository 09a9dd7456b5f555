"""Starts a tagger from a BERT or XLM-R checkpoint in the Hugging Face layout."""

import json
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from .encoder import Shape, Tagger

LAYER_PARTS = {
    "mix": "attention.output.dense",
    "mix_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "down_norm": "output.LayerNorm",
}


class SourceError(Exception):
    """The recipe names a model that cannot be had or used."""


def locate(model: str, file: str) -> Path:
    if Path(model).is_dir():
        if not (Path(model) / file).is_file():
            raise SourceError(f"the model folder {model} has no {file}")
        return Path(model) / file
    try:
        return Path(hf_hub_download(model, file))
    except Exception as error:
        raise SourceError(
            f"cannot get {file} of {model}, which must be a model on the hub or a folder: {error}"
        ) from error


def from_pretrained(
    model: str, vocabulary: Path, layers: int | None, positions: int, labels: int
) -> Tagger:
    config = json.loads(locate(model, "config.json").read_text(encoding="utf-8"))
    if config["model_type"] not in ("bert", "xlm-roberta"):
        raise SourceError(f"{model} is a {config['model_type']}; this kind needs BERT or XLM-R")
    layers = layers or config["num_hidden_layers"]
    if layers > config["num_hidden_layers"]:
        raise SourceError(f"{model} has {config['num_hidden_layers']} layers, not {layers}")
    source = {
        name.removeprefix("roberta.")
        .removeprefix("bert.")
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias"): tensor.float()
        for name, tensor in load_file(locate(model, "model.safetensors")).items()
    }
    words = source["embeddings.word_embeddings.weight"][embedding_rows(model, vocabulary)]
    tagger = Tagger(
        Shape(
            vocabulary=len(words),
            positions=positions,
            width=config["hidden_size"],
            heads=config["num_attention_heads"],
            inner=config["intermediate_size"],
            layers=layers,
            epsilon=config["layer_norm_eps"],
            labels=labels,
        )
    )
    # XLM-R counts positions from 2. What all words share moves into the position table,
    # which leaves a centred word table that loses less at 4 bits.
    first = 2 if config["model_type"] == "xlm-roberta" else 0
    shared = words.mean(0)
    state = tagger.state_dict()
    state["words"] = words - shared
    state["positions.weight"] = (
        source["embeddings.position_embeddings.weight"][first : first + positions]
        + source["embeddings.token_type_embeddings.weight"][0]
        + shared
    )
    for kind in ("weight", "bias"):
        state[f"norm.{kind}"] = source[f"embeddings.LayerNorm.{kind}"]
        for index in range(layers):
            theirs = f"encoder.layer.{index}"
            state[f"layers.{index}.qkv.{kind}"] = torch.cat(
                [source[f"{theirs}.attention.self.{p}.{kind}"] for p in ("query", "key", "value")]
            )
            for ours, part in LAYER_PARTS.items():
                state[f"layers.{index}.{ours}.{kind}"] = source[f"{theirs}.{part}.{kind}"]
    tagger.load_state_dict(state)
    return tagger


def embedding_rows(model: str, vocabulary: Path) -> list[int]:
    """Finds each piece of the recipe's tokenizer in the model's own."""
    theirs = piece_ids(locate(model, "tokenizer.json"))
    ours = piece_ids(vocabulary)
    if missing := ours.keys() - theirs.keys():
        raise SourceError(
            f"{model} lacks {len(missing)} pieces of the recipe's tokenizer; "
            "the stages of a recipe must share one vocabulary"
        )
    return [theirs[piece] for piece in sorted(ours, key=ours.__getitem__)]


def piece_ids(tokenizer: Path) -> dict[str, int]:
    vocabulary = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
    if isinstance(vocabulary, dict):
        return vocabulary
    return {piece: index for index, (piece, _) in enumerate(vocabulary)}

"""Loads and saves T5 and mT5 models, and their tokenizers."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import logging

from .pretrained import SourceError

SEPARATOR = "<sep>"
MARKS = (SEPARATOR, "<says>", "<then>")
# ONNX cannot hold more than 2 GB in one file.
MOST_DECODER_WEIGHTS = 500_000_000

logging.set_verbosity_error()
logging.disable_progress_bar()


def unusable(model: str, error: Exception) -> SourceError:
    return SourceError(f"cannot load {model}, which must be on the hub or a folder: {error}")


def write_tokenizer(model: str, out: Path) -> None:
    """The first sentinels become the marks, which so have trained vectors from the start."""
    try:
        family = AutoConfig.from_pretrained(model).model_type
        if family not in ("t5", "mt5"):
            raise SourceError(f"{model} is a {family}; generators need T5 or mT5")
        tokenizer = json.loads(AutoTokenizer.from_pretrained(model).backend_tokenizer.to_str())
    except (OSError, ValueError) as error:
        raise unusable(model, error) from error
    pieces = tokenizer["model"]["vocab"]
    for number, mark in enumerate(MARKS):
        name = f"<extra_id_{number}>"
        if sentinel := next((piece for piece in pieces if piece[0].endswith(name)), None):
            sentinel[0] = mark
        elif mark == SEPARATOR:
            raise SourceError(f"the tokenizer of {model} has no {name}")
    # Only the pieces of the vocabulary itself have rows in the model.
    added = [token for token in tokenizer["added_tokens"] if token["id"] < len(pieces)]
    tokenizer["added_tokens"] = [token | {"content": pieces[token["id"]][0]} for token in added]
    out.write_text(json.dumps(tokenizer, ensure_ascii=False), encoding="utf-8")


def from_pretrained(name: str, dropout: float = 0.0) -> Any:
    """The word and output tables never train, and hold the fp16 values that are served."""
    try:
        model = AutoModelForSeq2SeqLM.from_pretrained(name, dropout_rate=dropout).float()
    except (OSError, ValueError) as error:
        raise unusable(name, error) from error
    if sum(weight.numel() for weight in model.decoder.block.parameters()) > MOST_DECODER_WEIGHTS:
        raise SourceError(f"{name} is too large to export; take the large size or a smaller one")
    # mT5's checkpoints hold transposed views, which safetensors refuses to save.
    for weight in model.parameters():
        weight.data = weight.data.contiguous()
    tables = (model.shared, model.encoder.embed_tokens, model.decoder.embed_tokens, model.lm_head)
    for table in tables:
        table.requires_grad_(False).weight.copy_(table.weight.half())
    return model


def save(model: Any, folder: Path) -> None:
    trained = {name: w.data for name, w in model.named_parameters() if w.requires_grad}
    save_file(trained, folder / "weights.safetensors")
    shape = {"pretrained": model.name_or_path, "width": model.config.d_model}
    (folder / "shape.json").write_text(json.dumps(shape))


def load(folder: Path, dropout: float = 0.0) -> Any:
    model = from_pretrained(json.loads((folder / "shape.json").read_text())["pretrained"], dropout)
    model.load_state_dict(load_file(folder / "weights.safetensors"), strict=False)
    return model

"""The peers that need PyTorch. They run in the trainer's environment.

Takes a job and its model as arguments, and a JSON list of texts on standard input.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from aspectd_trainer import t5
from aspectd_trainer.encoder import Tagger
from aspectd_trainer.unpack import unpack
from tagging import MANIFEST, SENTENCE
from workload import BUNDLE, Json, Span

# The pipeline knows only the B and I of a span's tags.
LABELS = dict(
    enumerate(name.replace("S-", "B-").replace("E-", "I-") for name in MANIFEST["labels"])
)
NAMES = {
    "mix": "attention.output.dense",
    "mix_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "down_norm": "output.LayerNorm",
}


def save_student(folder: str, _: list[str]) -> Json:
    """Writes the bundled weights as a checkpoint of `transformers`."""
    with tempfile.TemporaryDirectory() as unpacked:
        shutil.copytree(BUNDLE, unpacked, dirs_exist_ok=True)
        unpack(Path(unpacked))
        tagger = Tagger.load(Path(unpacked))
    shape, own = tagger.shape, tagger.state_dict()
    state = {
        "bert.embeddings.word_embeddings.weight": own["words"],
        "bert.embeddings.position_embeddings.weight": own["positions.weight"],
        "bert.embeddings.token_type_embeddings.weight": torch.zeros(2, shape.width),
    }
    for part in ("weight", "bias"):
        state[f"bert.embeddings.LayerNorm.{part}"] = own[f"norm.{part}"]
        state[f"classifier.{part}"] = own[f"head.{part}"]
        for n in range(shape.layers):
            thirds = own[f"layers.{n}.qkv.{part}"].chunk(3)
            layer = {theirs: own[f"layers.{n}.{ours}.{part}"] for ours, theirs in NAMES.items()}
            for name, third in zip(("query", "key", "value"), thirds, strict=True):
                layer[f"attention.self.{name}"] = third
            state |= {f"bert.encoder.layer.{n}.{key}.{part}": value for key, value in layer.items()}
    sizes: Json = {
        "vocab_size": shape.vocabulary,
        "hidden_size": shape.width,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "intermediate_size": shape.inner,
        "max_position_embeddings": shape.positions,
        "layer_norm_eps": shape.epsilon,
        "id2label": LABELS,
    }
    model = transformers.BertForTokenClassification(transformers.BertConfig(**sizes))
    model.load_state_dict(state)
    model.save_pretrained(folder)
    pieces = json.loads((BUNDLE / "tokenizer.json").read_text())["model"]["vocab"]
    tokenizer = transformers.XLMRobertaTokenizer(vocab=[(piece, score) for piece, score in pieces])
    tokenizer.model_max_length = shape.positions
    tokenizer.save_pretrained(folder)
    return {}


def tag(model: str, texts: list[str]) -> Json:
    """A sentence at a time, which is the pipeline's default and its documented way on a CPU."""
    tagger: Any = transformers.pipeline(
        "token-classification", model, aggregation_strategy="simple"
    )
    tagger("Good soup.")
    found: list[list[Span]] = []
    started = time.perf_counter()
    for text in texts:
        found.append([])
        for match in SENTENCE.finditer(text):
            for span in tagger(match[0]):
                start, end = match.start() + span["start"], match.start() + span["end"]
                found[-1].append((start + text[start].isspace(), end, span["entity_group"]))
    seconds = time.perf_counter() - started
    sentences = [sentence for text in texts for sentence in SENTENCE.findall(text)]
    tokens = sum(map(len, tagger.tokenizer(sentences, truncation=True).input_ids))
    return {"seconds": seconds, "tokens": [tokens, 0], "spans": found}


def generate(stage: str, texts: list[str]) -> Json:
    """Greedy, on length-sorted batches, at each of a few sizes of batch."""
    model = t5.load(Path(stage)).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    prompts = sorted((f"English: {text}" for text in texts), key=lambda t: len(tokenizer.encode(t)))
    seconds = {}
    for size in (16, 32, 64):
        started = time.perf_counter()
        for first in range(0, len(prompts), size):
            inputs = tokenizer(prompts[first : first + size], padding=True, return_tensors="pt")
            tokenizer.batch_decode(model.generate(**inputs, max_new_tokens=32, do_sample=False))
        seconds[size] = time.perf_counter() - started
    return {"seconds": seconds}


if __name__ == "__main__":
    job = {job.__name__: job for job in (save_student, tag, generate)}[sys.argv[1]]
    print(json.dumps(job(sys.argv[2], json.load(sys.stdin))))

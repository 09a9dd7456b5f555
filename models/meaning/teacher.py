"""Words that the lexicon lacks, and what a sentence encoder makes of them."""

import gzip
import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import torch
from features import DENSE, within, words
from transformers import AutoModel, AutoTokenizer

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MODELS = Path(__file__).parents[1]
LONGEST_WORD = 24
BATCH = 256


def common_words() -> list[str]:
    """None comes from a third party's reviews."""
    found = {word for text in of_corpus() for word in words(text) if len(word) <= LONGEST_WORD}
    return sorted(word for word in found | set(of_tokenizer()) if not word.isdigit())


def of_corpus() -> Iterator[str]:
    for file in [*MODELS.glob("corpus/train-*.jsonl.gz"), MODELS / "corpus/everyday.jsonl.gz"]:
        for line in gzip.decompress(file.read_bytes()).splitlines():
            review = json.loads(line)
            for aspect in review["aspects"] + review.get("implicit", []):
                for span in [aspect, *aspect.get("opinions", [])]:
                    yield span["term"]
    for row in gzip.decompress((MODELS / "corpus/vocabulary.tsv.gz").read_bytes()).splitlines():
        yield row.decode().split("\t")[1]


def of_tokenizer() -> Iterator[str]:
    for piece, _ in json.loads((MODELS / "default/tokenizer.json").read_bytes())["model"]["vocab"]:
        word = piece.removeprefix("▁").lower()
        is_word = len(word) > 1 if within(piece[-1], DENSE) else piece[0] == "▁" and len(word) > 3
        if is_word and words(word) == [word]:
            yield word


@torch.inference_mode()
def encode(texts: list[str], cache: Path) -> torch.Tensor:
    """Unit vectors. Only texts that `cache` lacks are encoded."""
    known: dict[str, torch.Tensor] = torch.load(cache) if cache.exists() else {}
    if missing := sorted(set(texts) - set(known)):
        tokenizer, model = (
            AutoTokenizer.from_pretrained(ENCODER),
            AutoModel.from_pretrained(ENCODER),
        )
        tokens = zip(tokenizer(missing)["input_ids"], missing, strict=True)
        for _, equal in groupby(sorted(tokens, key=lambda it: len(it[0])), lambda it: len(it[0])):
            rows = list(equal)
            for at in range(0, len(rows), BATCH):
                ids, batch = zip(*rows[at : at + BATCH], strict=True)
                vectors = model(torch.tensor(ids)).last_hidden_state.mean(1)
                known.update(zip(batch, vectors.half(), strict=True))
        torch.save(known, cache)
    return torch.nn.functional.normalize(torch.stack([known[text] for text in texts]).float())

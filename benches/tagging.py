"""What a Python user writes around a tagger: sentences, tokens, sorted batches, and spans."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from workload import BUNDLE, Span

MANIFEST = json.loads((BUNDLE / "manifest.json").read_text())
SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.DOTALL)

Floats = NDArray[np.float32]
Inputs = dict[str, Floats | NDArray[np.int32]]


@dataclass
class Sentence:
    review: int
    start: int
    ids: list[int]
    offsets: list[tuple[int, int]]


class Tagging:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(str(BUNDLE / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MANIFEST["window_tokens"] - 2)
        self.opening, self.closing = self.tokenizer.encode("").ids
        # The table's 4-bit levels are spread to bytes once, as in a graph with int8 embeddings.
        blocks = np.fromfile(BUNDLE / "words.q4", np.uint8).reshape(-1, MANIFEST["width"] // 32, 18)
        self.scales = blocks[..., :2].copy().view("<f2").astype(np.float32)
        self.levels = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], 2).view(np.int8)
        self.levels -= 8

    def batches(self, texts: list[str], batch_tokens: int) -> list[list[Sentence]]:
        found = [(n, match) for n, text in enumerate(texts) for match in SENTENCE.finditer(text)]
        pieces = self.tokenizer.encode_batch([m[0] for _, m in found], add_special_tokens=False)
        sentences = [
            Sentence(review, match.start(), [self.opening, *own.ids, self.closing], own.offsets)
            for (review, match), own in zip(found, pieces, strict=True)
        ]
        batches: list[list[Sentence]] = []
        for sentence in sorted(sentences, key=lambda sentence: len(sentence.ids)):
            if not batches or (len(batches[-1]) + 1) * len(sentence.ids) > batch_tokens:
                batches.append([])
            batches[-1].append(sentence)
        return batches

    def inputs(self, batch: list[Sentence]) -> Inputs:
        given = self.ids(batch)
        ids = given.pop("ids").astype(int)
        words = (self.levels[ids] * self.scales[ids]).reshape(*ids.shape, -1)
        return given | {"words": words}

    def ids(self, batch: list[Sentence]) -> Inputs:
        longest = len(batch[-1].ids)
        ids = [own.ids + [self.closing] * (longest - len(own.ids)) for own in batch]
        lengths = [len(own.ids) for own in batch]
        return {"ids": np.array(ids, np.int32), "lengths": np.array(lengths, np.int32)}

    def analyse(
        self, texts: list[str], batch_tokens: int, run: Callable[[Inputs], Floats]
    ) -> list[list[Span]]:
        batches = self.batches(texts, batch_tokens)
        return spans(texts, batches, [run(self.inputs(batch)) for batch in batches])


def spans(
    texts: list[str], batches: list[list[Sentence]], logits: list[Floats]
) -> list[list[Span]]:
    """Takes each token's best tag, and joins those that go on to the one before."""
    found: list[list[Span]] = [[] for _ in texts]
    for batch, scores in zip(batches, logits, strict=True):
        scores[..., 0] += MANIFEST["decoding"]["outside_bias"]
        for sentence, tags in zip(batch, scores[:, 1:].argmax(2).tolist(), strict=True):
            own, text, is_open = found[sentence.review], texts[sentence.review], False
            for tag, (start, end) in zip(tags, sentence.offsets, strict=False):
                if tag:
                    position, polarity = MANIFEST["labels"][tag].split("-")
                    start += sentence.start + text[sentence.start + start].isspace()
                    if is_open and position in "IE":
                        start, _, polarity = own.pop()
                    own.append((start, sentence.start + end, polarity))
                is_open = bool(tag)
    return found


def token_counts(batches: list[list[Sentence]]) -> tuple[int, int]:
    """Those of text, and those of padding."""
    text = sum(len(sentence.ids) for batch in batches for sentence in batch)
    return text, sum(len(batch) * len(batch[-1].ids) for batch in batches) - text

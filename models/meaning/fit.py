"""Fits the table of letter groups, by ridge regression from each word to its meaning."""

import gzip
import math
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import teacher
import torch
from features import BUCKET_BITS, of_word, words
from torch import Tensor
from torch.nn.functional import normalize

HERE = Path(__file__).parent
CORE = HERE.parents[1] / "src/core/meaning"
WIDTH = 96
FILLER = "filler"
# The encoder reads this many of the lexicon's phrases, to learn where each concept lies.
ENCODED = 24_000
PULL_OF_THE_GROUP = 0.6
RIDGE = 0.6
WEIGHT_OF_THE_TEACHER = 0.4
STEPS = 15


@dataclass(frozen=True)
class Phrase:
    text: str
    concept: str


def lexicon() -> list[Phrase]:
    found = set()
    for row in gzip.decompress((HERE / "lexicon.tsv.gz").read_bytes()).decode().splitlines():
        _, concept, phrases = row.split("\t")
        found |= {Phrase(" ".join(words(text)), concept) for text in phrases.split(";")}
    return sorted((phrase for phrase in found if phrase.text), key=str)


def space(groups: dict[str, str], phrases: list[Phrase], cache: Path) -> tuple[Tensor, Tensor]:
    """The concepts' vectors, and the map from the encoder's vectors to theirs."""
    meaningful = (phrase for phrase in phrases if phrase.concept != FILLER)
    sample = sorted(meaningful, key=lambda phrase: zlib.crc32(phrase.text.encode()))[:ENCODED]
    vectors = with_bias(teacher.encode([phrase.text for phrase in sample], cache))
    index = {name: place for place, name in enumerate(groups)}
    labels = torch.tensor([index[phrase.concept] for phrase in sample])
    centred = (vectors - vectors.mean(0))[:, :-1]
    means = torch.stack([centred[labels == label].mean(0) for label in range(len(groups))])
    # What varies within a concept, such as the language, is scaled down.
    spread, axes = torch.linalg.eigh((centred - means[labels]).T.cov())
    means = normalize(means @ (axes / (spread + spread.mean()).sqrt()))
    means = normalize(means - means.mean(0))
    pulled = means.clone()
    for group in set(groups.values()) - {""}:
        members = torch.tensor([own == group for own in groups.values()])
        pulled[members] += PULL_OF_THE_GROUP * normalize(means[members].mean(0), dim=0)
    pulled = normalize(pulled)
    concepts = normalize(pulled @ torch.linalg.svd(pulled).Vh[:WIDTH].T)
    gram = vectors.T @ vectors + torch.eye(vectors.shape[1])
    return concepts, torch.linalg.solve(gram, vectors.T @ concepts[labels])


def with_bias(vectors: Tensor) -> Tensor:
    return torch.cat([vectors, torch.ones(len(vectors), 1)], 1)


def design(rows: list[str]) -> Tensor:
    places, buckets, weights = [], [], []
    for place, word in enumerate(rows):
        for bucket, weight in of_word(word):
            places.append(place)
            buckets.append(bucket >> 1)
            weights.append(-weight if bucket & 1 else weight)
    shape = (len(rows), 1 << BUCKET_BITS)
    return torch.sparse_coo_tensor(torch.tensor([places, buckets]), weights, shape).coalesce()


def solve(features: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Conjugate gradients, on the side of the words."""
    forward, backward = features.to_sparse_csr(), features.t().coalesce().to_sparse_csr()
    noise = (RIDGE / weights)[:, None]
    scale = noise + torch.sparse.sum(features * features, 1).to_dense()[:, None]
    dual, residual = torch.zeros_like(targets), targets.clone()
    direction = residual / scale
    size = (residual * direction).sum(0)
    for _ in range(STEPS):
        image = forward @ (backward @ direction) + noise * direction
        step = size / (direction * image).sum(0)
        dual += step * direction
        residual -= step * image
        size, earlier = (residual * residual / scale).sum(0), size
        direction = residual / scale + size / earlier * direction
    return backward @ dual


def packed(table: Tensor, concepts: Tensor) -> bytes:
    """As `src/core/meaning/vector.rs` reads it."""
    step = table.square().mean(1, keepdim=True).sqrt() / math.sqrt(8)
    exponent = (-16 * step.clamp(min=1e-9).log2()).round().clamp(0, 255)
    levels = (table * (exponent / 16).exp2() + 7.5).round().clamp(0, 15)
    first, second = levels.chunk(2, 1)
    rows = torch.cat([exponent, first + 16 * second], 1).to(torch.uint8)
    whole = (concepts / concepts.abs().amax(1, keepdim=True) * 127).round().to(torch.int8)
    return rows.numpy().tobytes() + whole.numpy().tobytes()


def main(cache: Path) -> None:
    lines = (CORE / "concepts.tsv").read_text(encoding="utf-8").splitlines()[1:]
    groups = {line.split("\t")[0]: (line + "\t").split("\t")[1] for line in lines}
    phrases = lexicon()
    concepts, mapping = space(groups, phrases, cache)
    vectors = dict(zip(groups, concepts, strict=True)) | {FILLER: torch.zeros(WIDTH)}
    single = [phrase for phrase in phrases if " " not in phrase.text]
    others = sorted(set(teacher.common_words()) - {phrase.text for phrase in single})
    guessed = normalize(with_bias(teacher.encode(others, cache)) @ mapping)
    targets = torch.cat([torch.stack([vectors[it.concept] for it in single]), guessed])
    weights = torch.tensor([1.0] * len(single) + [WEIGHT_OF_THE_TEACHER] * len(others))
    table = solve(design([it.text for it in single] + others), targets, weights)
    (CORE / "table.bin").write_bytes(packed(table, concepts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

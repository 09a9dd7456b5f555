"""How a tagger or a span model learns: hard labels, teachers' soft labels, or both."""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import embeddings, opinions, spans
from .batches import NO_TAG, Batch, Window, collate, in_batches, pack
from .device import DEVICE, mixed_precision
from .encoder import Tagger
from .label import FEATURES
from .learner import FitJob, Step, f1
from .pretrained import SourceError, from_pretrained
from .speed import compile_layers, gains_from_int8, use_int8


def starting_point(job: FitJob) -> Tagger:
    if job.earlier_stage is not None:
        tagger = Tagger.load(Path(job.earlier_stage))
    else:
        outputs = spans.OUTPUTS if job.kind == "span" else len(job.labels)
        tagger = from_pretrained(
            str(job.pretrained), Path(job.tokenizer), job.layers, job.window_tokens, outputs
        )
    if job.opinions and not tagger.shape.links:
        tagger.add_opinions(opinions.LINKS)
    # The model trains on the very table that it will be served with.
    tagger.words = embeddings.round_trip(tagger.words)
    if (job.feature_layer or 0) > tagger.shape.layers:
        raise SourceError(f"features.student_layer is past layer {tagger.shape.layers}, the last")
    tagger.freeze(job.frozen_layers)
    tagger.dropout.rate = job.dropout
    return tagger.to(DEVICE)


def batch_loss(job: FitJob, tagger: Tagger, projection: nn.Linear, batch: Batch) -> Tensor:
    outputs, states = tagger(batch)
    logits, tokens, labels = outputs["logits"], batch.ids.numel(), len(job.labels)
    if job.kind == "span":
        return spans.loss(logits, batch.tags) / tokens
    hard: Tensor = functional.cross_entropy(
        logits.flatten(0, 1), batch.tags.flatten(), ignore_index=NO_TAG, reduction="none"
    )
    if job.opinions:
        hard = hard + opinions.hard_loss(outputs, batch).flatten()
    if batch.taught is None:
        return hard.sum() / tokens
    ends = [labels, 2 * labels, 2 * labels + opinions.LINKS] if job.opinions else [labels]
    soft, *of_opinions, features = batch.taught.tensor_split(ends, -1)
    # Padding, and data that is learnt from its labels alone, have rows of zeros.
    is_taught = soft.sum(-1, keepdim=True) > 0
    loss: Tensor
    if job.loss == "mse":
        loss = ((logits.softmax(-1) - soft).square() * is_taught).sum()
    else:
        loss = functional.kl_div(logits.log_softmax(-1), soft, reduction="sum")
    if job.opinions:
        loss = loss + opinions.soft_loss(outputs, batch, soft, *of_opinions)
    if job.feature_layer is not None:
        error = (projection(states[job.feature_layer - 1]).float() - features) * is_taught
        loss = loss + job.feature_weight * error.square().mean(-1).sum()
    hard = hard * torch.where(is_taught.flatten(), job.label_weight, 1.0)
    return (loss + hard.sum()) / tokens


def tagged(tags: Sequence[int], labels: Sequence[str]) -> set[tuple[int, int, str]]:
    found = set()
    start = None
    for index, tag in enumerate(tags):
        place, _, polarity = labels[max(tag, 0)].partition("-")
        if place in "BS":
            start = index
        if place in "ES" and start is not None:
            found.add((start, index, polarity))
        if place in "ESO":
            start = None
    return found


class TaggingLearner:
    def __init__(self, job: FitJob) -> None:
        self.job = job
        self.tagger = starting_point(job)
        self.projection = nn.Linear(self.tagger.shape.width, FEATURES).to(DEVICE)
        parameters = (*self.tagger.parameters(), *self.projection.parameters())
        self.weights: list[Tensor] = [weight for weight in parameters if weight.requires_grad]
        self.height = max(1, job.batch_tokens // job.window_tokens)
        self.is_int8 = False

    def plan(self, epochs: list[list[Window]], draw: random.Random) -> list[list[Step]]:
        packed = [pack(draw.sample(epoch, len(epoch)), self.job.window_tokens) for epoch in epochs]
        plans = [
            [rows[start : start + self.height] for start in range(0, len(rows), self.height)]
            for rows in [draw.sample(rows, len(rows)) for rows in packed]
        ]
        # A step costs three forward passes, and has twice as much to compile.
        tokens = 3 * sum(map(len, plans)) * self.job.batch_tokens // 2
        self.is_int8 = gains_from_int8(self.tagger, tokens)
        if self.is_int8:
            use_int8(self.tagger, self.batch(plans[0][0]))
            compile_layers(self.tagger)
        return plans

    def batch(self, step: Step) -> Batch:
        return collate(step, self.height, self.job.window_tokens)

    def loss(self, step: Step) -> Tensor:
        with mixed_precision(self.is_int8):
            return batch_loss(self.job, self.tagger, self.projection, self.batch(step))

    @torch.no_grad()
    def score(self, windows: list[Window]) -> float:
        pairs, labels = [], self.job.labels
        for batch in in_batches(windows, self.tagger.shape.positions):
            with mixed_precision(self.is_int8):
                outputs = self.tagger(batch)[0]
            for window, row, span in batch.places:
                # The first and last tokens are control tokens, whose outputs are never trained.
                own = outputs["logits"][row, span][1:-1]
                if self.job.kind == "span":
                    found = spans.found(own, labels)
                else:
                    found = tagged(own.argmax(-1).tolist(), labels)
                pairs.append((found, tagged((window.tags or [])[1:-1], labels)))
                if window.opinions is not None and NO_TAG not in window.opinions[0][1:-1]:
                    words = outputs["opinions"][row, span][1:-1].argmax(-1).tolist()
                    pairs.append((tagged(words, labels), tagged(window.opinions[0][1:-1], labels)))
        return f1(pairs)

    def save(self, folder: Path) -> None:
        self.tagger.save(folder)

"""The one training loop: hard labels, teachers' soft labels, or both."""

import random
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import embeddings
from .batches import NO_TAG, Batch, Row, Window, collate, pack, read_windows
from .device import DEVICE, describe, mixed_precision
from .encoder import Tagger
from .label import FEATURES
from .pretrained import SourceError, from_pretrained
from .progress import Progress
from .selection import span_f1
from .speed import compile_layers, gains_from_int8, use_int8

CHECKPOINT_SECONDS = 120
WARM_UP_SHARE = 0.06


@dataclass
class FitJob:
    name: str
    folder: str
    pretrained: str | None
    earlier_stage: str | None
    tokenizer: str
    labels: list[str]
    window_tokens: int
    layers: int | None
    frozen_layers: int
    train: list[dict[str, Any]]
    dev: list[str]
    seed: int
    epochs: int
    learning_rate: float
    batch_tokens: int
    dropout: float
    loss: str
    label_weight: float
    feature_layer: int | None
    feature_weight: float


def starting_point(job: FitJob) -> Tagger:
    if job.earlier_stage is not None:
        tagger = Tagger.load(Path(job.earlier_stage))
    else:
        tagger = from_pretrained(
            str(job.pretrained), Path(job.tokenizer), job.layers, job.window_tokens, len(job.labels)
        )
    # The model trains on the very table that it will be served with.
    tagger.words = embeddings.round_trip(tagger.words)
    if (job.feature_layer or 0) > tagger.shape.layers:
        raise SourceError(f"features.student_layer is past layer {tagger.shape.layers}, the last")
    tagger.freeze(job.frozen_layers)
    tagger.dropout.rate = job.dropout
    return tagger.to(DEVICE)


def plan_epochs(job: FitJob) -> list[list[Row]]:
    """Draws every epoch ahead, so that a step's number says where to resume."""
    generator = random.Random(job.seed)
    epochs: list[list[Window]] = [[] for _ in range(job.epochs)]
    for source in job.train:
        windows = read_windows(source["windows"], source["taught"])
        count = source["per_epoch"] or len(windows)
        drawn: list[Window] = []
        while len(drawn) < count * job.epochs:
            drawn += generator.sample(windows, len(windows))
        for index, epoch in enumerate(epochs):
            epoch += drawn[index * count : (index + 1) * count]
    plans = [pack(generator.sample(epoch, len(epoch)), job.window_tokens) for epoch in epochs]
    return [generator.sample(rows, len(rows)) for rows in plans]


def batch_loss(job: FitJob, tagger: Tagger, projection: nn.Linear, batch: Batch) -> Tensor:
    logits, states = tagger(batch)
    tokens = batch.ids.numel()
    hard: Tensor = functional.cross_entropy(
        logits.flatten(0, 1), batch.tags.flatten(), ignore_index=NO_TAG, reduction="none"
    )
    if batch.taught is None:
        return hard.sum() / tokens
    soft, features = batch.taught.tensor_split([len(job.labels)], -1)
    # Padding, and data that is learnt from its labels alone, have rows of zeros.
    is_taught = soft.sum(-1, keepdim=True) > 0
    loss: Tensor
    if job.loss == "mse":
        loss = ((logits.softmax(-1) - soft).square() * is_taught).sum()
    else:
        loss = functional.kl_div(logits.log_softmax(-1), soft, reduction="sum")
    if job.feature_layer is not None:
        error = (projection(states[job.feature_layer - 1]).float() - features) * is_taught
        loss = loss + job.feature_weight * error.square().mean(-1).sum()
    hard = hard * torch.where(is_taught.flatten(), job.label_weight, 1.0)
    return (loss + hard.sum()) / tokens


def fit(job: FitJob) -> None:
    torch.manual_seed(job.seed)
    tagger = starting_point(job)
    projection = nn.Linear(tagger.shape.width, FEATURES).to(DEVICE)
    weights = [w for w in (*tagger.parameters(), *projection.parameters()) if w.requires_grad]
    optimiser = torch.optim.AdamW(weights, job.learning_rate, (0.9, 0.98), fused=True)
    height = max(1, job.batch_tokens // job.window_tokens)
    steps: list[list[Row]] = []
    epoch_ends = []
    for rows in plan_epochs(job):
        steps += [rows[start : start + height] for start in range(0, len(rows), height)]
        epoch_ends.append(len(steps))
    dev = [read_windows(file) for file in job.dev]
    # The backward pass costs twice the forward one.
    is_int8 = gains_from_int8(tagger, 3 * len(steps) * job.batch_tokens)
    if is_int8:
        use_int8(tagger, collate(steps[0], height, job.window_tokens))
        compile_layers(tagger)

    checkpoint = Path(job.folder) / "checkpoint.pt"
    done, best = 0, -1.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        for weight, value in zip(weights, saved["weights"], strict=True):
            weight.data.copy_(value)
        optimiser.load_state_dict(saved["optimiser"])
        torch.set_rng_state(saved["random"])
        done, best = saved["done"], saved["best"]
    bar = Progress(job.name, len(steps), done, "step")
    bar.say(f"{len(steps)} steps on {describe(is_int8)}")

    saved_at = time.monotonic()
    running_loss = None
    for step in range(done + 1, len(steps) + 1):
        rising = step / (WARM_UP_SHARE * len(steps))
        falling = (len(steps) + 1 - step) / ((1 - WARM_UP_SHARE) * len(steps))
        optimiser.param_groups[0]["lr"] = job.learning_rate * min(rising, falling, 1)
        batch = collate(steps[step - 1], height, job.window_tokens)
        with mixed_precision():
            loss = batch_loss(job, tagger, projection, batch)
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        running_loss = 0.98 * (running_loss or loss.item()) + 0.02 * loss.item()
        bar.advance(1, f"Loss {running_loss:.4f}")

        if step in epoch_ends:
            scores = [span_f1(tagger, windows, job.labels) for windows in dev]
            if scores:
                shown = ", ".join(f"{score:.1f}" for score in scores)
                bar.say(f"epoch {epoch_ends.index(step) + 1}, dev F1 {shown}")
            if mean(scores or [0.0]) >= best:
                best = mean(scores or [0.0])
                tagger.save(Path(job.folder))
        if step in epoch_ends or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            state = {
                "weights": [weight.data for weight in weights],
                "optimiser": optimiser.state_dict(),
                "random": torch.get_rng_state(),
                "done": step,
                "best": best,
            }
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            saved_at = time.monotonic()
    bar.close()
    (Path(job.folder) / "done").touch()
    checkpoint.unlink()

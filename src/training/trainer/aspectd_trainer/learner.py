"""What the training loop is told, and what it needs from each kind of model."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from .batches import Row, Window

Step = list[Row]


@dataclass
class FitJob:
    name: str
    folder: str
    kind: str
    pretrained: str | None
    earlier_stage: str | None
    tokenizer: str
    labels: list[str]
    opinions: bool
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


class Learner(Protocol):
    weights: list[Tensor]
    is_int8: bool

    def plan(self, epochs: list[list[Window]], draw: random.Random) -> list[list[Step]]:
        """Cuts each epoch into steps, and gets ready for that much work."""

    def loss(self, step: Step) -> Tensor: ...

    def score(self, windows: list[Window]) -> float:
        """A quick F1 for choosing among epochs. Reported scores come from the engine."""

    def save(self, folder: Path) -> None: ...


def f1(pairs: list[tuple[set[Any], set[Any]]]) -> float:
    matched = sum(len(found & gold) for found, gold in pairs)
    return 200 * matched / max(1, sum(len(found) + len(gold) for found, gold in pairs))

"""How a T5 or mT5 model learns to write `service positive <sep> food negative`."""

import random
from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from . import t5
from .batches import NO_TAG, Window
from .device import DEVICE, mixed_precision
from .learner import FitJob, Step, f1
from .pretrained import piece_ids

# Sorting this many windows at a time saves most padding, and still mixes the lengths of steps.
SORTED_TOGETHER = 128
DEV_TOKENS = 1024


def steps_of(windows: list[Window], tokens: int) -> list[Step]:
    steps: list[Step] = []
    for window in sorted(windows, key=lambda window: len(window.ids)):
        if not steps or (len(steps[-1]) + 1) * len(window.ids) > tokens:
            steps.append([])
        steps[-1].append([window])
    return steps


def padded(rows: list[list[int]], filler: int) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, filler).to(DEVICE)


def inputs_of(step: Step) -> dict[str, Tensor]:
    ids = padded([window.ids for [window] in step], -1)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


class GeneratorLearner:
    def __init__(self, job: FitJob) -> None:
        self.job = job
        if job.earlier_stage is not None:
            self.model = t5.load(Path(job.earlier_stage), job.dropout).to(DEVICE)
        else:
            self.model = t5.from_pretrained(str(job.pretrained), job.dropout).to(DEVICE)
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.separator = piece_ids(Path(job.tokenizer))[t5.SEPARATOR]
        self.is_int8 = False

    def plan(self, epochs: list[list[Window]], draw: random.Random) -> list[list[Step]]:
        plans = []
        for epoch in epochs:
            draw.shuffle(epoch)
            steps: list[Step] = []
            for start in range(0, len(epoch), SORTED_TOGETHER):
                steps += steps_of(epoch[start : start + SORTED_TOGETHER], self.job.batch_tokens)
            plans.append(draw.sample(steps, len(steps)))
        return plans

    def loss(self, step: Step) -> Tensor:
        labels = padded([window.target or [] for [window] in step], NO_TAG)
        with mixed_precision():
            loss: Tensor = self.model.train()(**inputs_of(step), labels=labels).loss
        return loss

    @torch.no_grad()
    def score(self, windows: list[Window]) -> float:
        pairs = []
        for step in steps_of(windows, DEV_TOKENS):
            targets = [window.target or [] for [window] in step]
            written = self.model.eval().generate(
                **inputs_of(step), max_new_tokens=max(map(len, targets)) + 4, do_sample=False
            )
            for ids, target in zip(written.tolist(), targets, strict=True):
                pairs.append((self.aspects(ids), self.aspects(target)))
        return f1(pairs)

    def aspects(self, ids: list[int]) -> set[tuple[int, ...]]:
        breaks = (self.separator, self.model.config.pad_token_id, self.model.config.eos_token_id)
        return {tuple(run) for is_break, run in groupby(ids, breaks.__contains__) if not is_break}

    def save(self, folder: Path) -> None:
        t5.save(self.model, folder)

"""The one training loop, for every kind of model."""

import random
import time
from itertools import accumulate
from pathlib import Path
from statistics import mean

import torch
from torch import nn

from .batches import Window, read_windows
from .device import describe
from .learner import FitJob, Learner
from .progress import Progress
from .tagging import TaggingLearner

CHECKPOINT_SECONDS = 120
WARM_UP_SHARE = 0.06


def learner_for(job: FitJob) -> Learner:
    if job.kind != "generator":
        return TaggingLearner(job)
    # This brings in transformers, which is slow to load.
    from .generator import GeneratorLearner

    return GeneratorLearner(job)


def draw_epochs(job: FitJob, draw: random.Random) -> list[list[Window]]:
    """Draws every epoch ahead, so that a step's number says where to resume."""
    epochs: list[list[Window]] = [[] for _ in range(job.epochs)]
    for source in job.train:
        windows = read_windows(source["windows"], source["taught"])
        count = source["per_epoch"] or len(windows)
        drawn: list[Window] = []
        while len(drawn) < count * job.epochs:
            drawn += draw.sample(windows, len(windows))
        for index, epoch in enumerate(epochs):
            epoch += drawn[index * count : (index + 1) * count]
    return epochs


def fit(job: FitJob) -> None:
    torch.manual_seed(job.seed)
    learner = learner_for(job)
    weights = learner.weights
    optimiser = torch.optim.AdamW(weights, job.learning_rate, (0.9, 0.98), fused=True)
    draw = random.Random(job.seed)
    epochs = learner.plan(draw_epochs(job, draw), draw)
    steps = [step for epoch in epochs for step in epoch]
    epoch_ends = list(accumulate(map(len, epochs)))
    dev = [read_windows(file) for file in job.dev]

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
    bar.say(f"{len(steps)} steps on {describe(learner.is_int8)}")

    saved_at = time.monotonic()
    running_loss = None
    for step in range(done + 1, len(steps) + 1):
        rising = step / (WARM_UP_SHARE * len(steps))
        falling = (len(steps) + 1 - step) / ((1 - WARM_UP_SHARE) * len(steps))
        optimiser.param_groups[0]["lr"] = job.learning_rate * min(rising, falling, 1)
        loss = learner.loss(steps[step - 1])
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        running_loss = 0.98 * (running_loss or loss.item()) + 0.02 * loss.item()
        bar.advance(1, f"Loss {running_loss:.4f}")

        if step in epoch_ends:
            scores = [learner.score(windows) for windows in dev]
            if scores:
                shown = ", ".join(f"{score:.1f}" for score in scores)
                bar.say(f"epoch {epoch_ends.index(step) + 1}, dev F1 {shown}")
            if mean(scores or [0.0]) >= best:
                best = mean(scores or [0.0])
                learner.save(Path(job.folder))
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

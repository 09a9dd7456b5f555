"""Writes down what the teachers think of each token, once, for a student to learn from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .batches import Window, attach, in_batches, read_windows
from .device import DEVICE, mixed_precision
from .encoder import Tagger
from .opinions import LINKS
from .pretrained import SourceError
from .progress import Progress
from .speed import compile_layers, gains_from_int8, use_int8

FEATURES = 192
WINDOWS_PER_CHECKPOINT = 4096


@dataclass
class LabelJob:
    name: str
    teachers: list[dict[str, Any]]
    opinions: bool
    feature_layer: int | None
    basis_windows: list[str]
    windows: str
    out: str


@torch.no_grad()
def feature_basis(teacher: Tagger, layer: int, job: LabelJob) -> Tensor:
    """An affine map onto the main axes of a layer's output, the same for all of a stage's data."""
    saved = Path(job.out).with_name("basis.pt")
    if not saved.exists():
        sample: list[Window] = []
        for file in job.basis_windows:
            windows = read_windows(file)
            sample += windows[:: len(windows) // 200 + 1]
        with mixed_precision():
            batches = in_batches(sample, teacher.shape.positions)
            states = torch.cat([teacher(b)[1][layer - 1][b.segments > 0] for b in batches])
        # Standardising first keeps a few huge dimensions from taking every axis.
        centre, spread = states.mean(0), states.std(0) + 1e-6
        variances, axes = torch.linalg.eigh(((states - centre) / spread).T.cov())
        scaled = axes[:, -FEATURES:] / spread[:, None] / variances[-FEATURES:].mean().sqrt()
        torch.save(torch.cat([scaled, -(centre @ scaled)[None]]), saved.with_suffix(".partial"))
        saved.with_suffix(".partial").replace(saved)
    basis: Tensor = torch.load(saved, map_location=DEVICE)
    return basis


def pooled(outputs: list[dict[str, Tensor]], weights: Tensor, with_opinions: bool) -> Tensor:
    """The teachers' mean probabilities. Vectors cannot be averaged, so links are one teacher's."""

    def mean(name: str) -> Tensor:
        able = [index for index, heads in enumerate(outputs) if name in heads]
        soft = torch.stack([outputs[index][name].softmax(-1) for index in able], -1)
        return soft @ (weights[able] / weights[able].sum())

    targets = mean("logits")
    if not with_opinions:
        return targets
    links = next((heads["links"] for heads in outputs if "links" in heads), None)
    if links is None:
        return torch.nn.functional.pad(targets, (0, targets.shape[-1] + LINKS))
    return torch.cat([targets, mean("opinions"), links], -1)


@torch.no_grad()
def label(job: LabelJob) -> None:
    teachers = [Tagger.load(Path(teacher["folder"])).to(DEVICE) for teacher in job.teachers]
    weights = torch.tensor([teacher["weight"] for teacher in job.teachers], device=DEVICE)
    layer = job.feature_layer
    if (layer or 0) > teachers[0].shape.layers:
        raise SourceError("features.teacher_layer is past the teacher's last layer")
    basis = None if layer is None else feature_basis(teachers[0], layer, job)
    windows = read_windows(job.windows)
    labels = teachers[0].shape.labels
    columns = (2 * labels + LINKS if job.opinions else labels) + (0 if layer is None else FEATURES)

    partial, counter = Path(job.out).with_suffix(".partial"), Path(job.out).with_suffix(".count")
    done = int(counter.read_text() or 0) if counter.exists() and partial.exists() else 0
    size = (sum(len(window.ids) for window in windows), columns)
    in_int8 = [teacher for teacher in teachers if gains_from_int8(teacher, size[0])]
    for teacher in in_int8:
        use_int8(teacher, next(in_batches(windows, teacher.shape.positions)))
        compile_layers(teacher)
    table = np.lib.format.open_memmap(partial, "r+" if done else "w+", np.float16, size)
    bar = Progress(job.name, len(windows), done, "window")
    attach(windows, table)
    for start in range(done, len(windows), WINDOWS_PER_CHECKPOINT):
        part = windows[start : start + WINDOWS_PER_CHECKPOINT]
        with mixed_precision(bool(in_int8)):
            for batch in in_batches(part, teachers[0].shape.positions):
                outputs = [teacher(batch) for teacher in teachers]
                with torch.autocast(DEVICE.type, enabled=False):
                    taught = pooled([heads for heads, _ in outputs], weights, job.opinions)
                    if layer is not None and basis is not None:
                        features = outputs[0][1][layer - 1] @ basis[:-1] + basis[-1]
                        taught = torch.cat([taught, features], -1)
                values = taught.cpu().numpy()
                for window, row, span in batch.places:
                    assert window.taught is not None
                    window.taught[:] = values[row, span]
                bar.advance(len(batch.places))
        table.flush()
        counter.write_text(str(start + len(part)))
    bar.close()
    partial.replace(job.out)

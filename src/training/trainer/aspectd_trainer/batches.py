"""Reads tokenised windows and packs them into batches of one fixed shape.

Packing leaves almost no padding, and a fixed shape lets the CPU reuse its compiled kernels.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .device import DEVICE

NO_TAG = -100


@dataclass
class Window:
    ids: list[int]
    tags: list[int] | None = None
    # Three values a token: its opinion tag, its bit as a target, and the bits of its targets.
    opinions: list[list[int]] | None = None
    # In place of tags, the ids that a generator is to write.
    target: list[int] | None = None
    # One row a token: what the teachers say, then their features if there are any.
    taught: NDArray[np.float16] | None = None


@dataclass
class Batch:
    ids: Tensor
    positions: Tensor
    segments: Tensor
    tags: Tensor
    opinions: Tensor
    taught: Tensor | None
    places: list[tuple[Window, int, slice]]


Row = list[Window]


def read_windows(file: str, taught: str | None = None) -> list[Window]:
    with Path(file).open(encoding="utf-8") as lines:
        windows = [Window(**json.loads(line)) for line in lines]
    if taught is not None:
        attach(windows, np.load(taught, mmap_mode="r"))
    return windows


def attach(windows: Sequence[Window], table: NDArray[np.float16]) -> None:
    start = 0
    for window in windows:
        window.taught = table[start : start + len(window.ids)]
        start += len(window.ids)


def pack(windows: Sequence[Window], length: int) -> list[Row]:
    """Puts each window into the first of the latest rows that has room for it."""
    rows: list[Row] = []
    room: list[int] = []
    for window in windows:
        recent = range(max(0, len(rows) - 64), len(rows))
        index = next((i for i in recent if room[i] >= len(window.ids)), len(rows))
        if index == len(rows):
            rows.append([])
            room.append(length)
        rows[index].append(window)
        room[index] -= len(window.ids)
    return rows


def collate(rows: Sequence[Row], height: int, length: int) -> Batch:
    ids, positions, segments = np.zeros((3, height, length), np.int64)
    tags = np.full((height, length), NO_TAG)
    opinions = np.tile(np.array([NO_TAG, 0, NO_TAG])[:, None, None], (1, height, length))
    taught = None
    places = []
    for index, row in enumerate(rows):
        start = 0
        for segment, window in enumerate(row, 1):
            span = slice(start, start + len(window.ids))
            ids[index, span] = window.ids
            positions[index, span] = range(len(window.ids))
            segments[index, span] = segment
            if window.tags is not None:
                tags[index, span] = window.tags
            if window.opinions is not None:
                opinions[:, index, span] = window.opinions
            if window.taught is not None:
                if taught is None:
                    taught = np.zeros((height, length, window.taught.shape[1]), np.float32)
                taught[index, span] = window.taught
            places.append((window, index, span))
            start = span.stop
    return Batch(
        ids=torch.from_numpy(ids).to(DEVICE),
        positions=torch.from_numpy(positions).to(DEVICE),
        segments=torch.from_numpy(segments).to(DEVICE),
        tags=torch.from_numpy(tags).to(DEVICE),
        opinions=torch.from_numpy(opinions).to(DEVICE),
        taught=None if taught is None else torch.from_numpy(taught).to(DEVICE),
        places=places,
    )


def in_batches(windows: Sequence[Window], length: int, height: int = 16) -> Iterator[Batch]:
    rows = pack(windows, length)
    for start in range(0, len(rows), height):
        yield collate(rows[start : start + height], height, length)

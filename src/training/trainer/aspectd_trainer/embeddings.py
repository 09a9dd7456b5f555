"""The 4-bit word table. docs/bundles.md gives its layout."""

import numpy as np
import torch
from torch import Tensor

BLOCK = 32


def quantise(words: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each block's levels, 0 to 15, and its scale. Quantising twice changes nothing."""
    blocks = words.reshape(-1, BLOCK)
    extreme = blocks.gather(1, blocks.abs().argmax(1, keepdim=True))
    scales = (extreme / -8).half()
    levels = (blocks / scales.float()).nan_to_num(0, 0, 0).round().clamp(-8, 7) + 8
    return levels.to(torch.uint8), scales


def round_trip(words: Tensor) -> Tensor:
    levels, scales = quantise(words)
    return ((levels.float() - 8) * scales.float()).view_as(words)


def to_bytes(words: Tensor) -> bytes:
    levels, scales = (part.cpu().numpy() for part in quantise(words))
    nibbles = levels[:, : BLOCK // 2] | (levels[:, BLOCK // 2 :] << 4)
    return np.concatenate([scales.astype("<f2").view(np.uint8), nibbles], axis=1).tobytes()


def from_bytes(table: bytes, width: int) -> Tensor:
    blocks = np.frombuffer(table, np.uint8).reshape(-1, 2 + BLOCK // 2)
    scales, nibbles = blocks[:, :2].copy().view("<f2"), blocks[:, 2:]
    levels = np.concatenate([nibbles & 15, nibbles >> 4], axis=1).astype(np.float32)
    return torch.from_numpy((levels - 8) * scales).view(-1, width)

"""A BERT-shaped tagger that reads several windows packed into each row."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from .batches import Batch
from .linear import Linear


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    positions: int
    width: int
    heads: int
    inner: int
    layers: int
    epsilon: float
    labels: int
    # The width of the link head, or 0 for a model that finds no opinion words.
    links: int = 0


class PooledDropout:
    """Slices masks from noise drawn once: on a CPU, drawing afresh rivals the matrix products."""

    def __init__(self, rate: float = 0.0) -> None:
        self.rate = rate
        self.pool = torch.empty(0)

    def __call__(self, values: Tensor) -> Tensor:
        return dropped(values, self.mask_for(values))

    def mask_for(self, values: Tensor) -> Tensor | None:
        if self.rate == 0 or not torch.is_grad_enabled():
            return None
        size = values.numel()
        if len(self.pool) < 4 * size:
            # A generator of its own gives a resumed run the same pool.
            noise = torch.rand(4 * size, generator=torch.Generator().manual_seed(0))
            self.pool = ((noise >= self.rate) / (1 - self.rate)).to(values)
        start = int(torch.randint(3 * size, ()))
        return self.pool[start : start + size].view_as(values)


def dropped(values: Tensor, mask: Tensor | None) -> Tensor:
    return values if mask is None else values * mask.to(values.dtype)


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.qkv = Linear(shape.width, 3 * shape.width)
        self.mix = Linear(shape.width, shape.width)
        self.mix_norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.up = Linear(shape.width, shape.inner)
        self.down = Linear(shape.inner, shape.width)
        self.down_norm = nn.LayerNorm(shape.width, shape.epsilon)

    def forward(self, hidden: Tensor, mask: Tensor, dropout: list[Tensor | None]) -> Tensor:
        rows, length, width = hidden.shape
        projected = self.qkv(hidden).view(rows, length, 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4).contiguous()
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
        context = (scores + mask.to(scores.dtype)).softmax(-1) @ value
        mixed = self.mix(context.transpose(1, 2).reshape(rows, length, width))
        hidden = self.mix_norm(hidden + dropped(mixed, dropout[0]))
        lowered = self.down(functional.gelu(self.up(hidden)))
        output: Tensor = self.down_norm(hidden + dropped(lowered, dropout[1]))
        return output


def further_heads(shape: Shape) -> nn.ModuleDict:
    widths = {"opinions": shape.labels, "links": shape.links} if shape.links else {}
    return nn.ModuleDict({name: nn.Linear(shape.width, width) for name, width in widths.items()})


class Tagger(nn.Module):
    # Word embeddings never train: languages without labels would drift away from the rest.
    words: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("words", torch.empty(shape.vocabulary, shape.width))
        self.positions = nn.Embedding(shape.positions, shape.width)
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))
        self.head = nn.Linear(shape.width, shape.labels)
        self.more = further_heads(shape)
        self.dropout = PooledDropout()

    def add_opinions(self, links: int) -> None:
        self.shape = replace(self.shape, links=links)
        self.more = further_heads(self.shape)

    def heads(self) -> dict[str, nn.Linear]:
        """By the names of the graphs' outputs."""
        more = {name: head for name, head in self.more.items() if isinstance(head, nn.Linear)}
        return {"logits": self.head} | more

    def forward(self, batch: Batch) -> tuple[dict[str, Tensor], list[Tensor]]:
        """Returns each head's output, and each layer's."""
        apart = batch.segments[:, None, :, None] != batch.segments[:, None, None, :]
        mask = apart * -1e4
        hidden = self.norm(self.words[batch.ids] + self.positions(batch.positions))
        states = []
        for layer in self.layers:
            hidden = layer(hidden, mask, [self.dropout.mask_for(hidden) for _ in range(2)])
            states.append(hidden)
        hidden = self.dropout(hidden)
        return {name: head(hidden).float() for name, head in self.heads().items()}, states

    def freeze(self, layers: int) -> None:
        if layers > 0:
            for module in (self.positions, self.norm, *list(self.layers)[:layers]):
                module.requires_grad_(False)

    def save(self, folder: Path) -> None:
        save_file(self.state_dict(), folder / "weights.safetensors")
        (folder / "shape.json").write_text(json.dumps(asdict(self.shape)))

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        tagger = cls(Shape(**json.loads((folder / "shape.json").read_text())))
        tagger.load_state_dict(load_file(folder / "weights.safetensors"))
        return tagger

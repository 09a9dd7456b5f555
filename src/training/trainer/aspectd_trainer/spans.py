"""The span model's head: extract, then classify (Hu et al. 2019).

Each token has a start score, an end score, an attention score and a score for each polarity.
The classifier is linear, so pooling its outputs equals classifying the pooled vector.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .batches import NO_TAG

POLARITIES = 3
START, END, ATTENTION = range(3)
OUTPUTS = 3 + POLARITIES


def loss(outputs: Tensor, tags: Tensor) -> Tensor:
    """Starts and ends are judged token by token, since many sentences have no aspect at all."""
    # After "outside", the tags are begin, inside, end and single for each polarity in turn.
    is_inside, place, polarity = tags > 0, (tags - 1) % 4, (tags - 1) // 4
    starts = is_inside & ((place == 0) | (place == 3))
    ends = is_inside & (place >= 2)
    is_real = tags != NO_TAG
    edges = functional.binary_cross_entropy_with_logits(
        outputs[is_real][:, [START, END]],
        torch.stack([starts, ends], -1)[is_real].float(),
        reduction="sum",
    )
    spans = (starts | ~is_inside).cumsum(1)
    is_apart = spans[:, :, None] != spans[:, None, :]
    weights = (outputs[:, None, :, ATTENTION] - 1e4 * is_apart).softmax(-1)
    pooled = weights @ outputs[..., -POLARITIES:]
    return edges + functional.cross_entropy(pooled[starts], polarity[starts], reduction="sum")


def found(outputs: Tensor, labels: Sequence[str]) -> set[tuple[int, int, str]]:
    """Pairs each likely end with the last likely start before it."""
    spans = set()
    start = None
    for index, scores in enumerate(outputs.tolist()):
        start = index if scores[START] > 0 else start
        if scores[END] > 0 and start is not None:
            span = outputs[start : index + 1]
            polarity = int((span[:, ATTENTION].softmax(0) @ span[:, -POLARITIES:]).argmax())
            spans.add((start, index, labels[1 + 4 * polarity].partition("-")[2]))
            start = None
    return spans

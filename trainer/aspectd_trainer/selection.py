"""A quick dev score for choosing among a stage's epochs. Reported scores come from the engine."""

from collections.abc import Sequence

import torch

from .batches import Window, in_batches
from .device import mixed_precision
from .encoder import Tagger


def spans(tags: Sequence[int], labels: Sequence[str]) -> set[tuple[int, int, str]]:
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


@torch.no_grad()
def span_f1(tagger: Tagger, windows: Sequence[Window], labels: Sequence[str]) -> float:
    matched = total = 0
    with mixed_precision():
        for batch in in_batches(windows, tagger.shape.positions):
            best = tagger(batch)[0].argmax(-1).tolist()
            for window, row, span in batch.places:
                # The first and last tokens are control tokens, whose tags are never trained.
                predicted = spans(best[row][span][1:-1], labels)
                gold = spans((window.tags or [])[1:-1], labels)
                matched += len(predicted & gold)
                total += len(predicted) + len(gold)
    return 200 * matched / max(total, 1)

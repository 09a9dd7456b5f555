"""The heads for opinion words, and for the links from them to their targets.

A row of links holds a token's vector as an opinion, its vector as a target, and its score for
having no target. A pair's score is the product of the first of one and the second of the other.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .batches import NO_TAG, Batch

VECTOR = 24
LINKS = 2 * VECTOR + 1


def link_scores(links: Tensor) -> tuple[Tensor, Tensor]:
    """Of each pair of tokens in a row, and of each token alone."""
    width = links.shape[-1] // 2
    with torch.autocast(links.device.type, enabled=False):
        return links[..., :width] @ links[..., width:-1].transpose(1, 2), links[..., -1]


def link_loss(
    links: Tensor, batch: Batch, roles: tuple[Tensor, Tensor], wanted: tuple[Tensor, Tensor]
) -> Tensor:
    """One value a token. `roles` says how far each token is an opinion, and how far a target."""
    (is_opinion, is_target), (pairs, alone) = roles, link_scores(links)
    weights = is_target[:, None, :] * (batch.segments[:, :, None] == batch.segments[:, None, :])
    weights = weights / weights.sum(-1, keepdim=True).clamp(min=1).sqrt()
    error = functional.binary_cross_entropy_with_logits
    of_pairs = (error(pairs, wanted[0], reduction="none") * weights).sum(-1)
    return is_opinion * (of_pairs + error(alone, wanted[1], reduction="none")) / 2


def hard_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
    tags, own_bits, linked_bits = batch.opinions
    of_tags = functional.cross_entropy(
        outputs["opinions"].flatten(0, 1), tags.flatten(), ignore_index=NO_TAG, reduction="none"
    )
    roles = ((linked_bits != NO_TAG).float(), (own_bits != 0).float())
    is_linked = (linked_bits[:, :, None] & own_bits[:, None, :]) != 0
    wanted = (is_linked.float(), (linked_bits == 0).float())
    return of_tags.view_as(tags) + link_loss(outputs["links"], batch, roles, wanted)


def soft_loss(
    outputs: dict[str, Tensor], batch: Batch, targets: Tensor, opinions: Tensor, links: Tensor
) -> Tensor:
    """The last three are the teacher's. Where it says nothing they are 0, and so is the loss."""
    of_tags = functional.kl_div(outputs["opinions"].log_softmax(-1), opinions, reduction="sum")
    roles = (opinions[..., 1:].sum(-1), targets[..., 1:].sum(-1))
    pairs, alone = link_scores(links)
    wanted = (pairs.sigmoid(), alone.sigmoid())
    return of_tags + link_loss(outputs["links"], batch, roles, wanted).sum()

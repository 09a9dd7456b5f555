"""Shortens a long job on a CPU with VNNI, whose int8 products are twice as fast as bf16 ones."""

import shutil

import torch

from .batches import Batch
from .device import DEVICE
from .encoder import Tagger
from .linear import Linear

# Weights times tokens of a forward pass. Compiling takes a minute or two, which less cannot repay.
WORTH_COMPILING = 1e13


def gains_from_int8(tagger: Tagger, tokens: int) -> bool:
    weights = sum(weight.numel() for weight in tagger.layers.parameters())
    return (
        weights * tokens > WORTH_COMPILING
        and DEVICE.type == "cpu"
        and not torch.cpu._is_amx_tile_supported()
        and torch.cpu._is_vnni_supported()
        and shutil.which("g++") is not None
    )


@torch.no_grad()
def use_int8(tagger: Tagger, sample: Batch) -> None:
    linears = [module for module in tagger.layers.modules() if isinstance(module, Linear)]
    hooks = [
        linear.register_forward_hook(lambda module, inputs, _: module.smooth_for(inputs[0]))
        for linear in linears
    ]
    tagger(sample)
    for hook in hooks:
        hook.remove()


def compile_layers(tagger: Tagger) -> None:
    """Fuses the rounding into its neighbours. Without that, it costs what int8 saves."""
    torch._dynamo.config.suppress_errors = True
    for layer in tagger.layers:
        layer.compile(dynamic=False)

"""Static int8 for one linear layer.

Its scales are fixed at export, so a window's result cannot depend on the rest of its batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .batches import Window, in_batches
from .encoder import Tagger
from .graph import Graph

# Without VNNI, x86 adds two byte products in 16 bits. With 7-bit weights that cannot saturate.
WEIGHT_LIMIT = 63
KEPT_ONE_IN = 8


@dataclass
class Observed:
    """What a linear layer is given: each channel's extremes, and some of the tokens whole."""

    low: Tensor
    high: Tensor
    tokens: list[Tensor]


@torch.no_grad()
def observe_inputs(tagger: Tagger, windows: Sequence[Window]) -> dict[nn.Module, Observed]:
    observed: dict[nn.Module, Observed] = {}
    real = torch.empty(0)

    def observe(module: nn.Module, inputs: tuple[Tensor]) -> None:
        tokens = inputs[0][real]
        low, high = tokens.aminmax(dim=0)
        known = observed.setdefault(module, Observed(low, high, []))
        known.low, known.high = low.minimum(known.low), high.maximum(known.high)
        known.tokens.append(tokens[::KEPT_ONE_IN].clone())

    linears = [module for module in tagger.modules() if isinstance(module, nn.Linear)]
    hooks = [linear.register_forward_pre_hook(observe) for linear in linears]
    for batch in in_batches(windows, tagger.shape.positions):
        real = batch.segments > 0
        tagger(batch)
    for hook in hooks:
        hook.remove()
    return observed


class QuantisedLinear:
    def __init__(self, linear: nn.Linear, observed: Observed, strength: float = 0.5) -> None:
        """A few channels are far larger than the rest. `strength` of that goes into the weights."""
        low, high = observed.low, observed.high
        sizes = high.maximum(-low).clamp(min=1e-3)
        reach = linear.weight.abs().amax(0).clamp(min=1e-5)
        self.smoothing = reach.pow(1 - strength) / sizes.pow(strength)
        lowest = (low * self.smoothing).min().clamp(max=0)
        self.scale = ((high * self.smoothing).max().clamp(min=1e-5) - lowest) / 255
        self.zero = (-lowest / self.scale).round().to(torch.uint8)
        weight = linear.weight / self.smoothing
        self.weight_scales = weight.abs().amax(1).clamp(min=1e-8) / WEIGHT_LIMIT
        self.weight = (weight / self.weight_scales[:, None]).round().to(torch.int8)
        # Rounding errs to one side: GELU's many small negative values all become 0.
        tokens = torch.cat(observed.tokens)
        levels = (tokens * self.smoothing / self.scale).round().mean(0)
        rounded = self.weight.float() @ levels * self.scale * self.weight_scales
        self.bias: Tensor = linear(tokens.mean(0)) - rounded

    def quantise(self, graph: Graph, values: str, is_smoothed: bool = False) -> str:
        if not is_smoothed:
            values = graph.apply("Mul", values, self.smoothing)
        return graph.apply("QuantizeLinear", values, self.scale, self.zero)

    def multiply(
        self, graph: Graph, quantised: str, outputs: slice = slice(None), gain: Tensor | float = 1
    ) -> str:
        return graph.apply(
            "com.microsoft.MatMulIntegerToFloat",
            quantised,
            self.weight[outputs].T.contiguous(),
            self.scale,
            self.weight_scales[outputs] * gain,
            self.zero,
            "",
            self.bias[outputs] * gain,
        )

"""Static int8 for one linear layer.

Its scales are fixed at export, so a window's result cannot depend on the rest of its batch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .batches import Window, in_batches
from .encoder import Tagger
from .graph import Graph

# Without VNNI, x86 adds two byte products in 16 bits. With 7-bit weights that cannot saturate.
WEIGHT_LIMIT = 63

Range = tuple[Tensor, Tensor]


@torch.no_grad()
def input_ranges(tagger: Tagger, windows: Sequence[Window]) -> dict[nn.Module, Range]:
    """The lowest and highest value that each channel of each linear layer is given."""
    ranges: dict[nn.Module, Range] = {}
    real = torch.empty(0)

    def observe(module: nn.Module, inputs: tuple[Tensor]) -> None:
        low, high = inputs[0][real].aminmax(dim=0)
        known = ranges.get(module, (low, high))
        ranges[module] = (low.minimum(known[0]), high.maximum(known[1]))

    linears = [module for module in tagger.modules() if isinstance(module, nn.Linear)]
    hooks = [linear.register_forward_pre_hook(observe) for linear in linears]
    for batch in in_batches(windows, tagger.shape.positions):
        real = batch.segments > 0
        tagger(batch)
    for hook in hooks:
        hook.remove()
    return ranges


class QuantisedLinear:
    def __init__(self, linear: nn.Linear, observed: Range) -> None:
        low, high = observed
        # A few channels are far larger than the rest. Half of that goes into the weights.
        sizes = high.maximum(-low).clamp(min=1e-3)
        self.smoothing = (linear.weight.abs().amax(0).clamp(min=1e-5) / sizes).sqrt()
        lowest = (low * self.smoothing).min().clamp(max=0)
        self.scale = ((high * self.smoothing).max().clamp(min=1e-5) - lowest) / 255
        self.zero = (-lowest / self.scale).round().to(torch.uint8)
        weight = linear.weight / self.smoothing
        self.weight_scales = weight.abs().amax(1).clamp(min=1e-8) / WEIGHT_LIMIT
        self.weight = (weight / self.weight_scales[:, None]).round().to(torch.int8)
        self.bias: Tensor = linear.bias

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

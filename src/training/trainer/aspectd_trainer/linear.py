"""A linear layer that can do its three matrix products, forward and backward, in int8.

The weights and the optimiser stay in fp32, and each step rounds the factors afresh.
"""

from typing import Any

import torch
from torch import Tensor, nn


def rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the rows as int8, and a scale for each."""
    scale = rows.abs().amax(1, keepdim=True).clamp_min(1e-15) / 127
    return scaled(rows, scale.reciprocal()), scale


def scaled(values: Tensor, factor: Tensor) -> Tensor:
    return (values * factor).round().to(torch.int8)


class Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, inputs: Tensor, weight: Tensor, smoothing: Tensor) -> Tensor:
        inputs, input_scale = rounded(inputs * smoothing.reciprocal())
        weight, weight_scale = rounded(weight * smoothing)
        saved.save_for_backward(inputs, input_scale, weight, weight_scale, smoothing)
        return torch._int_mm(inputs, weight.T) * input_scale * weight_scale.T

    @staticmethod
    def backward(saved: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, input_scale, weight, weight_scale, smoothing = saved.saved_tensors
        gradient, gradient_scale = rounded(gradients[0] * weight_scale.T)
        of_inputs = torch._int_mm(gradient, weight) * gradient_scale * smoothing.reciprocal()
        # This product sums over tokens, so their scales must go inside it. They differ
        # a thousandfold, and each factor takes half of that range.
        token_scale = gradient_scale * input_scale
        largest = token_scale.max()
        share = (token_scale / largest).sqrt()
        of_weight = torch._int_mm(scaled(gradient, share).T, scaled(inputs, share))
        return of_inputs, of_weight * (largest / weight_scale) * smoothing, None


class Linear(nn.Linear):
    # Once this is set, the products are in int8.
    smoothing: Tensor | None = None

    def smooth_for(self, sample: Tensor) -> None:
        """A few input channels are huge. This shares their range between inputs and weights."""
        reach = sample.flatten(0, -2).abs().amax(0).clamp_min(0.1)
        self.smoothing = (reach / self.weight.abs().amax(0).clamp_min(1e-3)).sqrt().detach()

    def forward(self, input: Tensor) -> Tensor:
        if self.smoothing is None:
            return super().forward(input)
        product = Int8Product.apply(input.flatten(0, -2), self.weight, self.smoothing)
        output: Tensor = product.unflatten(0, input.shape[:-1]) + self.bias
        return output

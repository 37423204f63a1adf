"""Convolutions over bands and past frames, and an activation, in the forms that train fastest on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .. import gpu
from ..fused import depthwise, library

DEPTHWISE_TAPS = 5


class Prelu(nn.PReLU):
    def forward(self, x: Tensor) -> Tensor:
        slope = self.weight.to(x.dtype).view(-1, *[1] * (x.ndim - 2))
        return torch.addcmul(x * slope, 1 - slope, x.relu())


def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, padding: tuple[int, int], stride: int = 1) -> Tensor:
    """`kernel` is [outputs, inputs of a group, frames, span], and `padding` is of the bands."""
    past = functional.pad(x, (0, 0, *padding, kernel.shape[2] - 1, 0)).permute(0, 3, 1, 2)
    return functional.conv2d(past, kernel, bias, stride, groups=x.shape[-1] // kernel.shape[1]).permute(0, 2, 3, 1)


class Convolution(nn.Linear):
    """Its weights are kept as a matrix, which the optimiser needs."""

    def __init__(self, inputs: int, outputs: int, frames: int, span: int, padding: int) -> None:
        super().__init__(frames * span * inputs, outputs)
        self.taps, self.padding = (frames, span, inputs), (padding, padding)

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight.unflatten(1, self.taps).permute(0, 3, 1, 2), self.bias, self.padding)


class Depthwise(nn.Conv2d):
    """A convolution of each channel by itself, and a layer norm."""

    def __init__(self, channels: int, stride: int = 1) -> None:
        super().__init__(channels, channels, DEPTHWISE_TAPS, stride, groups=channels)
        self.norm = nn.LayerNorm(channels)

    def forward(self, x: Tensor) -> Tensor:
        if library.applies(x) and depthwise.fits(x):
            return depthwise.convolve_and_normalise(x, self, self.norm)[:, :: self.stride[0], :: self.stride[1]]
        if gpu.applies(x):
            convolved = convolve(x, self.weight, self.bias, (2, 2), self.stride[0])
            return self.norm(convolved).to(convolved.dtype)
        # With a stride, or a kernel that spans more than three bands, a CPU's gradient takes ten times as long.
        lower, upper = self.weight.split(3, dim=-1)
        convolved = convolve(x, lower, self.bias, (2, 0)) + convolve(x, upper, None, (-1, 2))
        return self.norm(convolved[:, :: self.stride[0], :: self.stride[1]])

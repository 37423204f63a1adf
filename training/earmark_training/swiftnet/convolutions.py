"""Convolutions over bands and past frames."""

from torch import Tensor, nn
from torch.nn import functional

DEPTHWISE_TAPS = 5


def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, padding: int, stride: int = 1) -> Tensor:
    """`kernel` is [outputs, inputs of a group, frames, span]."""
    past = functional.pad(x, (0, 0, 0, 0, kernel.shape[2] - 1, 0)).permute(0, 3, 1, 2)
    groups = x.shape[-1] // kernel.shape[1]
    return functional.conv2d(past, kernel, bias, stride, (0, padding), groups=groups).permute(0, 2, 3, 1)


class Convolution(nn.Linear):
    """Its weights are kept as a matrix, which the optimiser needs."""

    def __init__(self, inputs: int, outputs: int, frames: int, span: int, padding: int) -> None:
        super().__init__(frames * span * inputs, outputs)
        self.taps, self.padding = (frames, span, inputs), padding

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight.unflatten(1, self.taps).permute(0, 3, 1, 2), self.bias, self.padding)


class Depthwise(nn.Conv2d):
    """A convolution of each channel by itself, and a layer norm."""

    def __init__(self, channels: int, stride: int = 1) -> None:
        super().__init__(channels, channels, DEPTHWISE_TAPS, stride, groups=channels)
        self.norm = nn.LayerNorm(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(convolve(x, self.weight, self.bias, DEPTHWISE_TAPS // 2, self.stride[0]))

"""SwiftNet-Lookahead, made causal. States are [batch, frames, bands, channels]."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .. import spectra
from ..clipping import RowClip
from ..layers import CHUNK, Lookahead, Mlp, Norm, bounded_mask, zeroed
from ..recogniser import PRINT
from ..separator import Estimate, Separator, per_voice
from ..units import BINS
from .block import Block
from .layers import Convolution, Prelu


@dataclass(frozen=True)
class Sizes:
    """The engine reads these from the weights, in this order."""

    channels: int
    hidden: int
    passes: int
    chunk: int
    band_bins: int
    sru_layers: int
    attention_frames: int
    lookahead_layers: int
    lookahead_hidden: int


SIZES = {
    "compact": Sizes(64, 64, 4, CHUNK, 4, 2, 32, 1, 32),
    "published": Sizes(256, 64, 12, 11, 1, 4, 32, 2, 128),
}


class Speaker(NamedTuple):
    scale: Tensor  # [batch, 1, bands, channels]
    shift: Tensor
    voice_print: Tensor  # [batch, PRINT]


class SwiftNet(Separator):
    def __init__(self, sizes: Sizes) -> None:
        channels, inputs = sizes.channels, sizes.band_bins * spectra.FEATURES
        super().__init__(channels)
        self.chunk, self.bands = sizes.chunk, BINS // sizes.band_bins
        self.register_buffer("sizes", torch.tensor(astuple(sizes), dtype=torch.float32))
        self.encoder = Convolution(inputs, channels, frames=3, span=3, padding=1)
        self.bottleneck_norm = Norm(channels)
        self.bottleneck = nn.Linear(channels, channels)
        self.lookahead = nn.Sequential(
            *(Lookahead(channels, sizes.lookahead_hidden, sizes.chunk) for _ in range(sizes.lookahead_layers))
        )
        self.block = Block(channels, sizes.hidden, self.bands, sizes.sru_layers, sizes.attention_frames)
        self.clips = nn.ModuleList(RowClip() for _ in range(sizes.passes - 1))
        self.pool = Mlp(inputs, 2 * channels, channels)
        self.pool_norm = nn.LayerNorm(channels)
        self.fuse_bands = nn.Linear(channels, 2 * channels)
        self.fuse_print = zeroed(nn.Linear(PRINT, 2 * channels))
        self.mask_activation = Prelu()
        self.mask = nn.Linear(channels, channels)
        self.decoder = Convolution(channels, 3 * sizes.band_bins, frames=3, span=3, padding=1)

    def in_bands(self, features: Tensor) -> Tensor:
        return features.unflatten(-2, (self.bands, -1)).flatten(-2)

    def enroll(self, enrollment: Tensor) -> Speaker:
        studied = self.study(enrollment)
        bands = self.pool_norm(studied.pooled(self.pool, self.in_bands(studied.features)))
        voice = self.fuse_print(PRINT**0.5 * spectra.unit_length(studied.voice_print))
        scale, shift = (self.fuse_bands(bands) + voice.unsqueeze(1)).unsqueeze(1).chunk(2, dim=-1)
        return Speaker(1 + scale, shift, studied.voice_print)

    def forward(self, mixture: Tensor, speaker: Speaker, lookahead: bool, feedback_passes: int = 0) -> Estimate:
        del feedback_passes
        heard = self.observe(mixture, speaker.voice_print)
        encoded = self.encoder(self.in_bands(heard.features.transpose(0, 1)))
        base = self.bottleneck(self.bottleneck_norm(encoded).relu())
        if lookahead:
            base = self.lookahead(base.transpose(0, 1)).transpose(0, 1).contiguous()
        # The first pass knows no speaker, so all of a mixture's speakers share it.
        x, base, encoded = (per_voice(each, len(speaker.scale), dim=0) for each in (self.block(base), base, encoded))
        x = torch.addcmul(speaker.shift, x, speaker.scale)
        for clip in self.clips:
            x = clip(self.block(x + base).transpose(0, 1)).transpose(0, 1)

        (a, b), (c, d) = functional.relu(self.mask(self.mask_activation(x))).chunk(2, dim=-1), encoded.chunk(2, dim=-1)
        decoded = self.decoder(torch.cat([a * c - b * d, a * d + b * c], dim=-1))
        mask = bounded_mask(*decoded.unflatten(-1, (3, -1)).permute(3, 1, 0, 2, 4).flatten(-2).float())
        return self.estimate(self.judge(x.transpose(0, 1), heard.evidence, mask))

"""Keeps a few rows from drowning the gradient of the others."""

from collections import deque

import numpy as np
from torch import Tensor, nn

UNCLIPPED_SHARE, REMEMBERED_ROWS = 0.7, 600


class RowClip(nn.Module):
    """Passes states [frames, batch, bands, width] on, and limits each row's gradient to what most recent rows had.

    Where a model wavers between two voices, a row's gradient grows a hundredfold on its way back, and is mostly noise.
    """

    def __init__(self) -> None:
        super().__init__()
        self.recent: deque[float] = deque(maxlen=REMEMBERED_ROWS)

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            x.register_hook(self.clipped)
        return x

    def clipped(self, gradient: Tensor) -> Tensor:
        frames, batch = gradient.shape[:2]
        # What the bands share adds up in the weights. The factor undoes the loss's means.
        norms = gradient.sum(dim=2).float().norm(dim=(0, 2)) * batch * frames**0.5
        self.recent.extend(norms.nan_to_num().tolist())
        limit = float(np.quantile(self.recent, UNCLIPPED_SHARE))
        return gradient * (limit / (norms + 1e-12)).clamp(max=1).to(gradient.dtype)[:, None, None]

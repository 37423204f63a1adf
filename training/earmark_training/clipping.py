"""Keeps a few rows from drowning the gradient of the others."""

import torch
from torch import Tensor, nn

UNCLIPPED_SHARE, REMEMBERED_ROWS = 0.7, 600


class RowClip(nn.Module):
    """Passes states [frames, batch, bands, width] on, and limits each row's gradient to what most recent rows had.

    Where a model wavers between two voices, a row's gradient grows a hundredfold on its way back, and is mostly noise.
    """

    def __init__(self) -> None:
        super().__init__()
        self.recent = torch.full((REMEMBERED_ROWS,), torch.inf)

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            x.register_hook(self.clipped)
        return x

    def clipped(self, gradient: Tensor) -> Tensor:
        frames, batch = gradient.shape[:2]
        # What the bands share adds up in the weights. The factor undoes the loss's means.
        norms = gradient.sum(dim=2).float().norm(dim=(0, 2)) * batch * frames**0.5
        self.recent = self.recent.to(norms.device)
        self.recent.copy_(torch.cat([norms.nan_to_num(), self.recent])[:REMEMBERED_ROWS])
        # Unfilled places sort last. A quantile would wait for a GPU.
        place = (UNCLIPPED_SHARE * self.recent.isfinite().sum(dim=0, keepdim=True)).long()
        limit = self.recent.sort().values.gather(0, place)
        return gradient * (limit / (norms + 1e-12)).clamp(max=1).to(gradient.dtype)[:, None, None]

"""Fusing the macro scale into the micro grid: Eq. 10."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class ConvFFN(nn.Module):
    """An MLP with a 3 x 3 depthwise convolution between its layers, on (B, h, w, d)."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden)
        self.mix = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.reduce = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.mix(self.expand(x).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.reduce(F.gelu(mixed))


class Fusion(nn.Module):
    """(B, d, h, w) and (B, d, h/2, w/2) to (B, d, h, w). The concatenation is projected to d."""

    def __init__(self, width: int, mlp_ratio: float) -> None:
        super().__init__()
        self.project = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)
        self.conv_ffn = ConvFFN(width, int(mlp_ratio * width))

    def forward(self, micro: Tensor, macro: Tensor) -> Tensor:
        height, width = micro.shape[-2:]
        micro, macro = micro.permute(0, 2, 3, 1), macro.permute(0, 2, 3, 1)
        doubled = macro[:, :, None, :, None].expand(-1, -1, 2, -1, 2, -1)
        upsampled = doubled.flatten(3, 4).flatten(1, 2)[:, :height, :width]
        joined = self.project(torch.cat([micro, upsampled], dim=-1))
        return (self.norm(joined) + self.conv_ffn(joined)).permute(0, 3, 1, 2)

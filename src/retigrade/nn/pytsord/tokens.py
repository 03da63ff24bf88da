"""Pyramidal tokens and what is known about their patches: Eqs. 1, 2, 4 and 5.

Tokens are kept as grids, (B, d, h, w), and flattened row by row for attention.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from retigrade.nn.backbones import Backbone


class PlainStem(nn.Module):
    """Eq. 1: one convolution embeds each P x P patch. (B, C, H, W) to (B, d, H/P, W/P)."""

    def __init__(self, in_chans: int, width: int, patch_size: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(in_chans, width, patch_size, stride=patch_size)

    def forward(self, image: Tensor) -> Tensor:
        if not self.training:
            return self.project(image)
        # As a matrix product: on a CPU, the gradient of so wide a kernel takes five times as long.
        # That costs a copy of the image, which only training repays.
        side = self.project.kernel_size[0]
        patches = image.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        weight = self.project.weight.permute(0, 2, 3, 1).flatten(1)
        return F.linear(patches.flatten(3), weight, self.project.bias).permute(0, 3, 1, 2)


class BackboneStem(nn.Module):
    """Eq. 1 with a timm backbone's feature map in place of raw patches."""

    def __init__(self, backbone: Backbone, width: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.norm = nn.LayerNorm(backbone.channels)
        self.project = nn.Linear(backbone.channels, width)

    def forward(self, image: Tensor) -> Tensor:
        features = self.backbone(image).permute(0, 2, 3, 1)
        return self.project(self.norm(features)).permute(0, 3, 1, 2)


class PatchMerging(nn.Module):
    """Eq. 2: each 2 x 2 micro tokens, concatenated and projected, make one macro token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(width, width, 2, stride=2)

    def forward(self, micro: Tensor) -> Tensor:
        return self.project(_with_even_sides(micro))


def macro_means(micro: Tensor) -> Tensor:
    """The mean over each macro token's micro tokens."""
    return F.avg_pool2d(_with_even_sides(micro), 2)


def _with_even_sides(grid: Tensor) -> Tensor:
    height, width = grid.shape[-2:]
    if height % 2:
        grid = torch.cat([grid, grid[..., -1:, :]], dim=-2)
    return torch.cat([grid, grid[..., -1:]], dim=-1) if width % 2 else grid


def coordinates(height: int, width: int, device: torch.device) -> Tensor:
    """s_i of Eq. 1: (1, 2, h, w), the centre of each patch from 0 to 1."""
    y, x = ((torch.arange(n, device=device) + 0.5) / n for n in (height, width))
    return torch.stack(torch.meshgrid(y, x, indexing="ij"))[None]


def patch_means(maps: Tensor, height: int, width: int) -> Tensor:
    """m_k of Eq. 4 and v_i of Eq. 5: (B, C, H, W) to (B, C, h, w)."""
    patch = (-(-maps.shape[-2] // height), -(-maps.shape[-1] // width))
    tiled = (patch[0] * height, patch[1] * width)
    if maps.shape[-2:] != tiled:
        maps = F.interpolate(maps, tiled, mode="bilinear")
    return F.avg_pool2d(maps, patch)


def gate(micro: Tensor, mask_means: Tensor, floor: float) -> Tensor:
    """Eq. 4: scale each token by alpha + (1 - alpha) m_k."""
    return micro * (floor + (1 - floor) * mask_means)

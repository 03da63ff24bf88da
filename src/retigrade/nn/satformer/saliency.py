"""The saliency enhancement module, SEM: SatFormer's Section 3.1, Eqs. 1 and 2.

Tokens are kept channels last, (B, h, w, C).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def kernel_widths(width: int, kernels: int, narrowest: int) -> list[int]:
    """The channels of each kernel, smallest kernel first.

    The largest kernels get d, smaller ones double it, and the smallest takes what is left.
    Of four kernels two get d: 32 + 32 + 16 + 16 is the paper's 96.
    """
    larger = [narrowest * 2 ** max(0, step - kernels // 4) for step in range(kernels - 1)]
    if sum(larger) >= width:
        raise ValueError(f"a kernel width of {narrowest} is too large for {width} channels")
    return [width - sum(larger), *reversed(larger)]


class MultiKernelEmbedding(nn.Module):
    """Patches of several sizes around the same centres: (B, C_in, H, W) to (B, H/s, W/s, C)."""

    def __init__(
        self, in_chans: int, width: int, kernels: Sequence[int], stride: int, narrowest: int
    ) -> None:
        super().__init__()
        widths = kernel_widths(width, len(kernels), narrowest)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(in_chans, channels, kernel, stride, padding=(kernel - stride + 1) // 2)
            for kernel, channels in zip(kernels, widths, strict=True)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        scales = [convolution(x).permute(0, 2, 3, 1) for convolution in self.convolutions]
        return F.gelu(self.norm(torch.cat(scales, dim=-1)))


class SpatialPerception(nn.Module):
    """What Eqs. 1 and 2 add to the tokens X_e^p: (B, h, w, C) to the same shape."""

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        hidden = expansion * width
        self.expand = nn.Sequential(
            nn.Linear(width, 2 * hidden), nn.LayerNorm(2 * hidden), nn.GELU()
        )
        self.depthwise = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.project = nn.Sequential(nn.Linear(hidden, width), nn.LayerNorm(width), nn.GELU())

    def saliency(self, x: Tensor) -> Tensor:
        """Eq. 1 times h w, so that each channel's map averages 1 at any size."""
        scores = F.gelu(self.depthwise(x.permute(0, 3, 1, 2))).permute(0, 2, 3, 1).flatten(1, 2)
        return (scores.softmax(dim=1) * scores.shape[1]).reshape(x.shape)

    def forward(self, tokens: Tensor) -> Tensor:
        content, guide = self.expand(tokens).chunk(2, dim=-1)
        return self.project(self.saliency(guide) * content)


class SaliencyEnhancement(nn.Module):
    """The embedding, and the spatial perception layer on a residual branch. 0 leaves that out."""

    def __init__(self, embedding: MultiKernelEmbedding, expansion: int) -> None:
        super().__init__()
        self.embedding = embedding
        (width,) = embedding.norm.normalized_shape
        self.perception = SpatialPerception(width, expansion) if expansion else None

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.embedding(x)
        return tokens + self.perception(tokens) if self.perception else tokens

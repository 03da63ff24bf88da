"""Other networks' parts in the place of SatFormer's own: its Tables 3 and 4.

They are swapped into a finished network and take over its QKV and projection, so a variant starts
from the weights that the paper's network would start from. The attentions fit one square size.
"""

from collections.abc import Iterable
from functools import partial
from itertools import count
from typing import Any

import torch
from timm.layers import NonLocalAttn, RelPosMlp
from timm.layers.cbam import CbamModule
from timm.models import maxxvit, pvt_v2, twins
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn
from torch.nn import functional as F

_WINDOW = 7  # the side of a group of tokens in Swin, Twins and CrossFormer alike
_FIRST_REDUCTION = 8  # of the keys' grid in PVT and Twins, halved at each stage


class RivalPerception(nn.Module):
    """What Non-local or CBAM adds to the tokens: (B, h, w, C) to the same shape."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, tokens: Tensor) -> Tensor:
        output = self.layer(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # Non-local has a residual connection of its own, and the SEM adds one.
        return output - tokens if isinstance(self.layer, NonLocalAttn) else output


class OnGrid(nn.Module):
    """An attention of PVT or Twins, which must be told the shape of its grid."""

    def __init__(self, attention: nn.Module, side: int) -> None:
        super().__init__()
        self.attn, self.side = attention, side

    def forward(self, tokens: Tensor) -> Tensor:
        return self.attn(tokens, (self.side, self.side))


class ShiftedWindows(SwinTransformerBlock):
    """The attention of a Swin block, without the block's norms and MLP."""

    def __init__(self, width: int, heads: int, side: int, shifted: bool) -> None:
        shift = _WINDOW // 2 if shifted else 0
        super().__init__(width, (side, side), heads, window_size=_WINDOW, shift_size=shift)
        self.side = side
        del self.norm1, self.norm2, self.mlp

    def forward(self, tokens: Tensor) -> Tensor:
        return self._attn(tokens.unflatten(1, (self.side, self.side))).flatten(1, 2)


class LongShortDistance(nn.Module):
    """CrossFormer's attention within groups of adjacent tokens, or of evenly spaced ones.

    timm has no CrossFormer, but MaxViT forms the same groups. An MLP gives the position bias.
    """

    def __init__(self, width: int, heads: int, side: int, long: bool) -> None:
        super().__init__()
        window = min(_WINDOW, side)
        self.side, self.long, self.group = side, long, [window, window]
        bias = partial(RelPosMlp, window_size=(window, window), hidden_dim=max(4, width // 16))
        self.attn = maxxvit.AttentionCl(
            width, dim_head=width // heads, head_first=False, rel_pos_cls=bias
        )

    def forward(self, tokens: Tensor) -> Tensor:
        divide = maxxvit.grid_partition if self.long else maxxvit.window_partition
        join = maxxvit.grid_reverse if self.long else maxxvit.window_reverse
        padding = -self.side % self.group[0]
        grid = F.pad(tokens.unflatten(1, (self.side, self.side)), (0, 0, 0, padding, 0, padding))
        grid = join(self.attn(divide(grid, self.group)), self.group, [self.side + padding] * 2)
        return grid[:, : self.side, : self.side].flatten(1, 2)


PERCEPTIONS = {"non_local": NonLocalAttn, "cbam": CbamModule}
ATTENTIONS = ("pvt", "swin", "twins", "crossformer")


def swap_perception(stages: Iterable[Any], name: str) -> None:
    """Table 3: `name` in the place of each SEM's spatial perception layer."""
    if name not in PERCEPTIONS:
        raise ValueError(f"rival_perception must be one of {', '.join(PERCEPTIONS)}")
    for stage in stages:
        stage.sem.perception = RivalPerception(PERCEPTIONS[name](stage.position.in_channels))


def swap_attention(stages: Iterable[Any], name: str, img_size: int) -> None:
    """Table 4: the attention of `name` in every block.

    Swin, Twins and CrossFormer alternate two kinds. Blocks are counted across stages, so that a
    network with one block in a stage gets both.
    """
    if name not in ATTENTIONS:
        raise ValueError(f"rival_attention must be one of {', '.join(ATTENTIONS)}")
    side, reduction, numbers = img_size // 4, _FIRST_REDUCTION, count()
    for stage in stages:
        for block in stage.blocks:
            own, second = block.attn, next(numbers) % 2 == 1
            block.attn = _attention(name, own.proj.in_features, own.heads, side, reduction, second)
            _take_over(block.attn.attn, own)
        side, reduction = (side + 1) // 2, max(1, reduction // 2)


def _attention(name: str, width: int, heads: int, side: int, reduction: int, second: bool) -> Any:
    if name == "swin":
        return ShiftedWindows(width, heads, side, shifted=second)
    if name == "crossformer":
        return LongShortDistance(width, heads, side, long=second)
    if name == "pvt":
        return OnGrid(pvt_v2.Attention(width, heads, sr_ratio=reduction), side)
    if second:
        return OnGrid(twins.GlobalSubSampleAttn(width, heads, sr_ratio=reduction), side)
    return OnGrid(twins.LocallyGroupedAttn(width, heads, ws=max(2, min(_WINDOW, side))), side)


@torch.no_grad()
def _take_over(rival: Any, own: Any) -> None:
    rival.proj = own.proj
    if hasattr(rival, "qkv"):
        rival.qkv = own.qkv
        return
    width = own.proj.in_features
    for layer, rows in ((rival.q, slice(width)), (rival.kv, slice(width, None))):
        layer.weight.copy_(own.qkv.weight[rows])
        layer.bias.copy_(own.qkv.bias[rows])

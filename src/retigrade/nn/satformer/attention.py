"""Abnormality-aware attention: SatFormer's Section 3.2, Eqs. 3 to 5."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from timm.layers import use_fused_attn
from torch import Tensor, nn
from torch.nn import functional as F

_IGNORED = -1e4  # finite, so that a row with no key at all gives no NaN; it fits in 16 bits


class Grouping(nn.Module):
    """Eq. 3's 1 x 1 convolution: (B, N, C) to z, (B, N).

    D = sigmoid(GELU(z)) exceeds 0.5 exactly where z > 0. D itself is never computed, as it rounds
    to 0.5 at 16 bits.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.trunc_normal_(torch.empty(width), std=0.02))
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, tokens: Tensor) -> Tensor:
        # Detached: the straight-through gradient is a guess, and only theta and b should follow it.
        return (tokens.detach().float() * self.weight).sum(dim=-1) + self.bias


def membership(z: Tensor) -> Tensor:
    """G: 1 in the lesion group and 0 outside, with the gradient of sigmoid(z)."""
    soft = z.sigmoid()
    return (z > 0).to(z.dtype) + (soft - soft.detach())


@contextmanager
def recorded_groups(network: nn.Module) -> Iterator[list[Tensor]]:
    """A list that forward passes fill with each block's z, (B, N)."""
    recorded: list[Tensor] = []
    hooks = [
        module.register_forward_hook(lambda _, __, z: recorded.append(z))
        for module in network.modules()
        if isinstance(module, Grouping)
    ]
    try:
        yield recorded
    finally:
        for hook in hooks:
            hook.remove()


class Group(NamedTuple):
    """A group's tokens in each image, padded to the batch's largest group, or to 1."""

    places: Tensor  # (B, M, 1), no two alike in one image
    real: Tensor  # (B, M), false for padding

    @classmethod
    def of(cls, member: Tensor) -> "Group":
        """From (B, N) booleans."""
        steps = torch.arange(member.shape[1], device=member.device)
        so_far = member.long().cumsum(dim=1)
        count = so_far[:, -1:]
        rank = torch.where(member, so_far - 1, count + steps - so_far)  # members first
        order = torch.zeros_like(rank).scatter(1, rank, steps.expand_as(rank))
        slots = (steps < count.max().clamp_min(1)).nonzero()[:, 0]
        torch._check(slots.shape[0] > 0)  # the exporter cannot tell
        return cls(order.index_select(1, slots)[..., None], slots < count)

    def gather(self, tokens: Tensor) -> Tensor:
        return tokens.gather(1, self.places.expand(-1, -1, tokens.shape[2]))

    def weights(self, member: Tensor) -> Tensor:
        """(B, N) memberships to (B, M, 1), with 0 and no gradient for padding."""
        return self.gather(member[..., None]) * self.real[..., None]


class AbnormalityAwareAttention(nn.Module):
    """(B, N, C) to the update of each token, which is 0 for the background.

    The first `prefix` tokens, such as a class token, are always in the lesion group.
    """

    def __init__(self, width: int, heads: int, cross_group: bool = True, prefix: int = 0) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"{heads} heads do not divide a width of {width}")
        self.heads, self.prefix = heads, prefix
        self.fused = use_fused_attn()
        self.grouping = Grouping(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.cross_q = nn.Linear(width, width) if cross_group else None
        self.cross_kv = nn.Linear(width, 2 * width) if cross_group else None
        self.cross_scale: nn.Module = nn.Identity()
        self.proj = nn.Linear(width, width)

    @torch.no_grad()
    def copy_self_to_cross(self) -> None:
        """Section 4.1: Q_c, K_c and V_c start as Q_s, K_s and V_s."""
        if self.cross_q and self.cross_kv:
            width = self.proj.in_features
            for layer, rows in ((self.cross_q, slice(width)), (self.cross_kv, slice(width, None))):
                layer.weight.copy_(self.qkv.weight[rows])
                layer.bias.copy_(self.qkv.bias[rows])

    def forward(self, tokens: Tensor) -> Tensor:
        member = membership(self.grouping(tokens[:, self.prefix :]))
        member = F.pad(member, (self.prefix, 0), value=1.0)
        # A token's membership multiplies its update and its value. That changes nothing forward,
        # and is how the grouping learns.
        lesion = Group.of(member > 0.5)
        x_lesion, weight = lesion.gather(tokens), lesion.weights(member)
        queries, keys, values = self.qkv(x_lesion).chunk(3, dim=-1)
        mixed = self._attend(queries, keys, values * weight.to(values), lesion.real)  # Eq. 4
        if self.cross_q and self.cross_kv:
            background = Group.of(member < 0.5)
            keys, values = self.cross_kv(background.gather(tokens)).chunk(2, dim=-1)
            values = values * background.weights(1 - member).to(values)
            cross = self._attend(self.cross_q(x_lesion), keys, values, background.real)  # Eq. 5
            mixed = mixed + self.cross_scale(cross)
        update = self.proj(mixed) * weight.to(mixed)
        places = lesion.places.expand(-1, -1, tokens.shape[2])
        return update.new_zeros(tokens.shape).scatter(1, places, update)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, real: Tensor) -> Tensor:
        size = self.proj.in_features // self.heads
        q, k, v = (
            x.unflatten(-1, (self.heads, size)).transpose(1, 2) for x in (queries, keys, values)
        )
        padding = (~real[:, None, None]).to(q.dtype) * _IGNORED
        if self.fused and not torch.compiler.is_exporting():
            heads = F.scaled_dot_product_attention(q, k, v, attn_mask=padding)
        else:
            heads = (q * size**-0.5 @ k.mT + padding).softmax(dim=-1) @ v
        return heads.transpose(1, 2).flatten(2)

"""Cross-attention between the two scales, biased by vessels and by position: Eqs. 6-9.

Both biases have low rank, so they ride along as four more channels of Q and K:

    beta_v v_i v_j                     is  (beta_v v_i) . v_j
    -beta_p |s_i - s_j|^2 / 2 sigma^2  is  (c s_i) . s_j + c . (-|s_j|^2 / 2),  c = beta_p / sigma^2

less a term in i alone, which the softmax cancels. Fused attention then applies, and no array of
queries by keys is ever built.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Anatomy:
    """Where the N tokens of one scale lie, and how much vessel each covers."""

    position: Tensor  # (1, N, 2)
    vessels: Tensor | None  # (B, N, 1)


@dataclass(frozen=True)
class Neighbourhood:
    """N(i) of Eq. 8 as a list of K macro tokens for each micro token. It has no low rank."""

    index: Tensor  # (N, K)
    valid: Tensor  # (N, K), false past the edge of the grid


def neighbourhood(height: int, width: int, radius: int, device: torch.device) -> Neighbourhood:
    """On an h x w micro grid: the macro tokens up to `radius` steps from each token's own."""
    rows, columns = (height + 1) // 2, (width + 1) // 2
    steps = torch.arange(-radius, radius + 1, device=device)
    y = (torch.arange(height, device=device) // 2).view(-1, 1, 1, 1) + steps.view(-1, 1)
    x = (torch.arange(width, device=device) // 2).view(1, -1, 1, 1) + steps
    index = y.clamp(0, rows - 1) * columns + x.clamp(0, columns - 1)
    valid = (y >= 0) & (y < rows) & (x >= 0) & (x < columns)
    return Neighbourhood(index.reshape(height * width, -1), valid.reshape(height * width, -1))


class HeadWeights(nn.Module):
    """beta_v or beta_p: a learnt weight for each head, never negative."""

    def __init__(self, heads: int, start: float) -> None:
        super().__init__()
        self.raw = nn.Parameter(torch.full((heads,), math.log(math.expm1(start))))

    def forward(self) -> Tensor:
        return F.softplus(self.raw).view(1, -1, 1, 1)


class AnatomicalBias(nn.Module):
    """Eq. 6 as channels: the dot product of the two results is the bias of Eq. 8."""

    def __init__(self, heads: int, vessel: bool, position: bool, position_sigma: float) -> None:
        super().__init__()
        # Patches on a vessel have a density of about 0.3, so 10 moves their logits by about 1.
        self.vessel_weight = HeadWeights(heads, 10.0) if vessel else None
        self.position_weight = HeadWeights(heads, 1.0) if position else None
        self.position_sigma = position_sigma

    def forward(self, queries: Anatomy, keys: Anatomy) -> tuple[list[Tensor], list[Tensor]]:
        """Channels for Q and for K, each of which broadcasts to (B, heads, N, 1 or 2)."""
        for_queries, for_keys = [], []
        if self.vessel_weight and queries.vessels is not None and keys.vessels is not None:
            for_queries.append(self.vessel_weight() * queries.vessels[:, None])
            for_keys.append(keys.vessels[:, None])
        if self.position_weight:
            weight = self.position_weight() / self.position_sigma**2
            # Centred, so that bfloat16 keeps neighbours apart.
            here, there = queries.position[:, None] - 0.5, keys.position[:, None] - 0.5
            for_queries += [weight * here, weight]
            for_keys += [there, -there.square().sum(-1, keepdim=True) / 2]
        return for_queries, for_keys


class CrossAttention(nn.Module):
    """One direction of Eqs. 7-9: (B, N, d) tokens attend to (B, M, d) of the other scale."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.merge_heads = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(
        self,
        tokens: Tensor,
        context: Tensor,
        bias: tuple[list[Tensor], list[Tensor]],
        near: Neighbourhood | None = None,
    ) -> Tensor:
        q, k, v = (
            x.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(tokens), self.key(context), self.value(context))
        )
        head_width = q.shape[-1]
        q, k = _append(q * head_width**-0.5, bias[0]), _append(k, bias[1])
        attended = _attend_fused(q, k, v) if near is None else _attend_near(q, k, v, near)
        return self.norm(tokens + self.merge_heads(attended.transpose(1, 2).flatten(2)))


def _append(x: Tensor, channels: list[Tensor]) -> Tensor:
    return torch.cat([x, *(c.to(x.dtype).expand(*x.shape[:-1], -1) for c in channels)], dim=-1)


def _attend_fused(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    if q.is_cpu and torch.is_autocast_enabled("cpu"):
        with torch.autocast("cpu", enabled=False):  # there, its gradient is slower at 16 bits
            return _attend_fused(q.float(), k.float(), v.float())
    # The fused kernels want Q, K and V equally wide, and on CUDA a multiple of 8.
    width = -(-q.shape[-1] // 8) * 8
    padded_q, padded_k, padded_v = (F.pad(x, (0, width - x.shape[-1])) for x in (q, k, v))
    attended = F.scaled_dot_product_attention(padded_q, padded_k, padded_v, scale=1.0)
    return attended[..., : v.shape[-1]]


def _attend_near(q: Tensor, k: Tensor, v: Tensor, near: Neighbourhood) -> Tensor:
    logits = (q.unsqueeze(-2) * k[:, :, near.index]).sum(-1)
    weights = logits.masked_fill(~near.valid, -math.inf).softmax(-1)
    return (weights.unsqueeze(-1) * v[:, :, near.index]).sum(-2)

"""MLP and QKV weights from a pretrained transformer: SatFormer's Section 4.1."""

from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from retigrade.nn.satformer.attention import AbnormalityAwareAttention


@dataclass(frozen=True)
class DonorReport:
    """By the name of each of SatFormer's parts, such as `stages.2.blocks.0.mlp`."""

    loaded: dict[str, str]  # the donor's part that filled it
    skipped: dict[str, str]  # why it stays random

    def __str__(self) -> str:
        total = len(self.loaded) + len(self.skipped)
        lines = [f"Loaded {len(self.loaded)} of {total} attention and MLP layers from the donor."]
        lines += [f"  {part}: from {origin}" for part, origin in self.loaded.items()]
        lines += [f"  {part}: random, {reason}" for part, reason in self.skipped.items()]
        return "\n".join(lines)


@torch.no_grad()
def load_donor(network: nn.Module, donor: nn.Module) -> DonorReport:
    """Fill each block from the donor's next block of the same width.

    QKV and the MLP come with the norm before them and the projection after, without which they
    would mean nothing. A donor's layer scale is folded into that projection.
    """
    offered: dict[int, deque[tuple[str, Any]]] = defaultdict(deque)
    for name, module in donor.named_modules():
        if width := _block_width(module):
            offered[width].append((name, module))
    loaded: dict[str, str] = {}
    skipped: dict[str, str] = {}
    block: Any
    for name, block in network.named_modules():
        if not isinstance(getattr(block, "attn", None), AbnormalityAwareAttention):
            continue
        width = block.attn.proj.in_features
        if not offered[width]:
            reason = f"the donor has no block of width {width} left"
            skipped |= {f"{name}.attn": reason, f"{name}.mlp": reason}
            continue
        origin, given = offered[width].popleft()
        _copy(block.norm1, given.norm1)
        _copy(block.attn.qkv, given.attn.qkv)
        _copy(block.attn.proj, given.attn.proj, _layer_scale(given, "ls1"))
        block.attn.copy_self_to_cross()
        heads = getattr(given.attn, "num_heads", block.attn.heads)
        loaded[f"{name}.attn"] = f"{origin}.attn"
        if heads != block.attn.heads:
            loaded[f"{name}.attn"] += f", its {heads} heads as {block.attn.heads}"
        ours, theirs = block.mlp.fc1.out_features, given.mlp.fc1.out_features
        if ours != theirs:
            skipped[f"{name}.mlp"] = f"its mlp_ratio is {ours / width:g}, not {theirs / width:g}"
            continue
        _copy(block.norm2, given.norm2)
        _copy(block.mlp.fc1, given.mlp.fc1)
        _copy(block.mlp.fc2, given.mlp.fc2, _layer_scale(given, "ls2"))
        loaded[f"{name}.mlp"] = f"{origin}.mlp"
    return DonorReport(loaded, skipped)


def _block_width(module: nn.Module) -> int | None:
    """Of a block laid out as ViT's and Swin's are. None for any other module."""
    parts: dict[str, Any] = dict(module.named_modules())
    linear = [parts.get(name) for name in ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")]
    norms = [parts.get(name) for name in ("norm1", "norm2")]
    if all(isinstance(part, nn.Linear) for part in linear) and all(
        isinstance(part, nn.LayerNorm) for part in norms
    ):
        qkv, width = parts["attn.qkv"], parts["attn.qkv"].in_features
        gated = parts["mlp.fc1"].out_features != parts["mlp.fc2"].in_features
        unlike = gated or hasattr(parts["attn"], "q_bias")  # as in BEiT and SwinV2
        return width if qkv.out_features == 3 * width and not unlike else None
    return None


def _layer_scale(block: nn.Module, name: str) -> Tensor | None:
    return getattr(getattr(block, name, None), "gamma", None)


def _copy(target: Any, source: Any, scale: Tensor | None = None) -> None:
    target.weight.copy_(source.weight)
    target.bias.copy_(0 if source.bias is None else source.bias)
    if scale is not None:
        target.weight.mul_(scale[:, None])
        target.bias.mul_(scale)

"""SatFormer's two parts inside a pretrained ViT, which goes on computing what it computed.

Each new branch is scaled from zero, and at first every token is in the lesion group.
"""

from typing import Any

import torch
from timm.layers import Attention, LayerScale
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from retigrade.nn.backbones import create_timm_model
from retigrade.nn.registry import register_network
from retigrade.nn.satformer.attention import AbnormalityAwareAttention
from retigrade.nn.satformer.saliency import MultiKernelEmbedding, SaliencyEnhancement

DEFAULT_HOST = "vit_small_patch14_dinov2"


class PluggedSaliency(nn.Module):
    """A SEM of stride 1 between two blocks: (B, prefix + h w, C) to the same shape."""

    def __init__(self, width: int, prefix: int) -> None:
        super().__init__()
        self.prefix = prefix
        self.grid = (0, 0)
        self.norm = nn.LayerNorm(width)
        embedding = MultiKernelEmbedding(width, width, (1, 3, 5), 1, narrowest=width // 8)
        self.sem = SaliencyEnhancement(embedding, expansion=1)
        self.scale = LayerScale(width, 0.0)

    def added_modules(self) -> list[nn.Module]:
        return [self]

    def see_image(self, patch_embed: Any, inputs: tuple[Tensor, ...]) -> None:
        """A hook on the patch embedding: a sequence of tokens does not tell its height."""
        self.grid = patch_embed.dynamic_feat_size(inputs[0].shape[-2:])

    def forward(self, tokens: Tensor, **_: Any) -> Tensor:
        prefix, patches = tokens[:, : self.prefix], tokens[:, self.prefix :]
        grid = self.norm(patches).unflatten(1, self.grid).permute(0, 3, 1, 2)
        return torch.cat([prefix, patches + self.scale(self.sem(grid)).flatten(1, 2)], dim=1)


class PluggedAttention(AbnormalityAwareAttention):
    """Takes over the weights of a ViT's attention, and its place in the block."""

    def __init__(self, host: Attention, prefix: int, cross_group: bool) -> None:
        width = host.proj.in_features
        super().__init__(width, host.num_heads, cross_group, prefix)
        weights = {
            f"{name}.bias": torch.zeros(rows)
            for name, rows in (("qkv", 3 * width), ("proj", width))
        } | host.state_dict()
        unknown = self.load_state_dict(weights, strict=False).unexpected_keys
        if unknown:
            raise ValueError(f"its attention has parts that SatFormer's lacks: {unknown}")
        self.copy_self_to_cross()
        if cross_group:
            self.cross_scale = LayerScale(width, 0.0)
        nn.init.zeros_(self.grouping.weight)
        nn.init.ones_(self.grouping.bias)

    def added_modules(self) -> list[nn.Module]:
        return [self.grouping, self.cross_scale]

    def forward(
        self, tokens: Tensor, attn_mask: Tensor | None = None, is_causal: bool = False
    ) -> Tensor:
        if attn_mask is not None or is_causal:
            raise ValueError("abnormality-aware attention takes no mask")
        return super().forward(tokens)


def plug_in(
    model: nn.Module,
    blocks: int | None = None,
    *,
    saliency: bool = True,
    attention: bool = True,
    cross_group: bool = True,
) -> nn.Module:
    """Make a SatFormer stage of a timm ViT's last `blocks` blocks, or of all. Changes `model`."""
    if not isinstance(model, VisionTransformer):
        raise ValueError(
            f"the parts plug into timm's VisionTransformer, not {type(model).__name__}"
        )
    layers: list[Any] = list(model.blocks)
    if not all(type(getattr(layer, "attn", None)) is Attention for layer in layers):
        raise ValueError("every block must have timm's plain attention")
    if blocks is not None and not 0 < blocks <= len(layers):
        raise ValueError(f"the number of plugged blocks must be from 1 to {len(layers)}")
    first = len(layers) - (blocks or len(layers))
    like = next(model.parameters())
    if attention:
        for layer in layers[first:]:
            layer.attn = PluggedAttention(layer.attn, model.num_prefix_tokens, cross_group).to(like)
    if saliency:
        plugged = PluggedSaliency(model.embed_dim, model.num_prefix_tokens).to(like)
        model.patch_embed.register_forward_pre_hook(plugged.see_image)
        layers.insert(first, plugged)
    model.blocks = nn.Sequential(*layers)
    level = model.feature_info[0]
    model.feature_info = [level | {"module": f"blocks.{i}"} for i in range(len(layers))]
    return model.train(model.training)


def load_host(model: Any, host: Any, norm: nn.Module) -> None:
    """Fill a plugged ViT from a plain one of the same shape, and its last norm from `norm`."""
    own = {key: value for key, value in host.state_dict().items() if not key.startswith("blocks.")}
    model.load_state_dict(own, strict=False)
    model.norm.load_state_dict(norm.state_dict())
    blocks = [block for block in model.blocks if not isinstance(block, PluggedSaliency)]
    for block, given in zip(blocks, host.blocks, strict=True):
        block.load_state_dict(given.state_dict(), strict=False)
        if isinstance(block.attn, PluggedAttention):
            block.attn.copy_self_to_cross()


@register_network
def satformer_vit(
    pretrained: bool = False,
    *,
    stem: str = DEFAULT_HOST,
    stem_depth: int | None = None,
    plugged_blocks: int | None = None,
    saliency: bool = True,
    attention: bool = True,
    cross_group: bool = True,
    img_size: int = 224,
    **options: Any,
) -> nn.Module:
    """The ViT `stem` with both parts, and with the paper's head: an average and a linear layer."""
    host: Any = create_timm_model(stem, pretrained, img_size, **options)
    if isinstance(host, VisionTransformer):
        if stem_depth is not None and not 1 <= stem_depth <= len(host.blocks):
            raise ValueError(f"stem_depth must be from 1 to {len(host.blocks)} for {stem}")
        host.blocks = host.blocks[:stem_depth]
        host.global_pool = "avg"
        if host.attn_pool is not None:
            host.register_module("attn_pool", None)
        if isinstance(host.norm, nn.Identity):  # it normalised after pooling
            host.norm, host.fc_norm = host.fc_norm, host.norm
    return plug_in(
        host, plugged_blocks, saliency=saliency, attention=attention, cross_group=cross_group
    )

"""PyT-SORD++: a single-pass, anatomy-aware pyramidal transformer with vessel-guided attention.

    image -> micro tokens (Eq. 1) -> macro tokens (Eq. 2) -> gates (Eq. 4)
          -> cross-attention (Eqs. 6-9) -> fusion (Eq. 10) -> embedding and logits (Eq. 11)

docs/pytsord.md lists how each gap in the paper is read.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from timm.models import checkpoint
from timm.models._features import feature_take_indices
from torch import Tensor, nn

from retigrade.nn.backbones import Backbone
from retigrade.nn.pytsord import tokens
from retigrade.nn.pytsord.attention import AnatomicalBias, Anatomy, CrossAttention, neighbourhood
from retigrade.nn.pytsord.fusion import Fusion
from retigrade.nn.pytsord.spots import SpotStem
from retigrade.nn.registry import describe_for_timm, register_network

# How timm's families name a numbered part of a backbone, up to its number.
_BACKBONE_PART = r"stem\.backbone\.features\.(?:model\.)?(?:blocks|stages|layers?|features)[._]?"


class Block(nn.Module):
    """Eqs. 7-10 on two grids of tokens. A part that is None is switched off."""

    def __init__(
        self,
        bias: AnatomicalBias | None,
        micro_to_macro: CrossAttention | None,
        macro_to_micro: CrossAttention | None,
        fusion: Fusion | None,
        radius: int | None,
    ) -> None:
        super().__init__()
        self.bias = bias
        self.micro_to_macro = micro_to_macro
        self.macro_to_micro = macro_to_micro
        self.fusion = fusion
        self.radius = radius

    def forward(
        self, micro: Tensor, macro: Tensor, fine: Anatomy, coarse: Anatomy
    ) -> tuple[Tensor, Tensor]:
        x_micro, x_macro = _sequence(micro), _sequence(macro)
        if self.micro_to_macro and self.bias:
            near = None
            if self.radius is not None:
                near = neighbourhood(micro.shape[2], micro.shape[3], self.radius, micro.device)
            z_micro = self.micro_to_macro(x_micro, x_macro, self.bias(fine, coarse), near)
            micro = z_micro.transpose(1, 2).reshape(micro.shape)
        if self.macro_to_micro and self.bias:
            z_macro = self.macro_to_micro(x_macro, x_micro, self.bias(coarse, fine))
            macro = z_macro.transpose(1, 2).reshape(macro.shape)
        return (self.fusion(micro, macro) if self.fusion else micro), macro


def _sequence(grid: Tensor) -> Tensor:
    return grid.flatten(2).transpose(1, 2)


def _anatomy(position: Tensor, vessels: Tensor | None) -> Anatomy:
    return Anatomy(_sequence(position), None if vessels is None else _sequence(vessels))


class PytSord(nn.Module):
    """Maps (B, 3, H, W) to logits. docs/pytsord.md explains the arguments.

    `priors` is (B, 2, H, W): the soft mask and vesselness, from `retigrade.retina`. Without them
    the gates are 1 and the vessel bias is 0.
    """

    takes_priors = True

    def __init__(
        self,
        num_classes: int = 5,
        in_chans: int = 3,
        img_size: int = 224,
        *,
        stem: str | None = None,
        stem_depth: int | None = None,
        pretrained: bool = False,
        patch_size: int = 16,
        patch_share: float = 1.0,
        width: int = 192,
        heads: int = 6,
        depth: int = 1,
        mlp_ratio: float = 4.0,
        bottleneck: int | None = None,
        drop_rate: float = 0.0,
        gating: bool = True,
        gate_floor: float = 0.1,
        micro_to_macro: bool = True,
        macro_to_micro: bool = True,
        vessel_bias: bool = True,
        position_bias: bool = True,
        position_sigma: float = 0.25,
        radius: int | None = None,
        fusion: bool = True,
    ) -> None:
        super().__init__()
        if min(heads, depth, patch_size) < 1 or width % heads:
            raise ValueError("heads, depth and patch_size must be positive, and heads divide width")
        if not 0 <= gate_floor <= 1 or position_sigma <= 0 or (radius or 0) < 0:
            raise ValueError("needs 0 <= gate_floor <= 1, position_sigma > 0 and radius >= 0")
        if pretrained and stem is None:
            raise ValueError("the plain stem has no pretrained weights; name a timm model as stem")
        if not 0 < patch_share <= 1 or (patch_share < 1 and stem is None):
            raise ValueError("needs 0 < patch_share <= 1, and below 1 a plain ViT as the stem")
        self.gate_floor = gate_floor if gating else None
        stem_config, stride = None, patch_size
        self.stem: nn.Module
        if stem is None:
            self.stem = tokens.PlainStem(in_chans, width, patch_size)
        else:
            backbone = Backbone(stem, pretrained, in_chans, img_size, patch_size, stem_depth)
            if patch_share < 1:
                self.stem = SpotStem(backbone, width, patch_share)
            else:
                self.stem = tokens.BackboneStem(backbone, width)
            stem_config, stride = backbone.pretrained_cfg, backbone.stride

        self.merge = tokens.PatchMerging(width)
        self.blocks = nn.ModuleList(
            Block(
                AnatomicalBias(heads, vessel_bias, position_bias, position_sigma)
                if micro_to_macro or macro_to_micro
                else None,
                CrossAttention(width, heads) if micro_to_macro else None,
                CrossAttention(width, heads) if macro_to_micro else None,
                Fusion(width, mlp_ratio) if fusion else None,
                radius,
            )
            for _ in range(depth)
        )
        self.feature_info = [
            {"module": name, "num_chs": width, "reduction": stride}
            for name in ("stem", *(f"blocks.{i}" for i in range(depth)))
        ]
        self.grad_checkpointing = False
        self.num_features = width
        self.head_hidden_size = bottleneck or width
        # Linear, so that the head applied to each token is still an exact class map.
        self.bottleneck = nn.Linear(width, bottleneck) if bottleneck else nn.Identity()
        self.head_drop = nn.Dropout(drop_rate)
        self.reset_classifier(num_classes)
        describe_for_timm(self, "pytsord", (in_chans, img_size, img_size), stem_config)

    def group_matcher(self, coarse: bool = False) -> dict[str, Any]:
        return {
            "stem": rf"^(?!{_BACKBONE_PART}\d)stem\.backbone\.",
            "backbone": rf"^{_BACKBONE_PART}(\d+)",
            "tokens": r"^(?:stem|merge)\.",
            "blocks": r"^blocks\.(\d+)",
        }

    def no_weight_decay(self) -> set[str]:
        if not isinstance(self.stem, tokens.BackboneStem):
            return set()
        return {f"stem.backbone.{name}" for name in self.stem.backbone.no_weight_decay()}

    def added_modules(self) -> list[nn.Module]:
        """All but the backbone."""
        in_stem = [part for part in self.stem.children() if not isinstance(part, Backbone)]
        return [*in_stem, self.merge, self.blocks, self.bottleneck]

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        self.grad_checkpointing = enable
        if isinstance(self.stem, tokens.BackboneStem):
            self.stem.backbone.set_grad_checkpointing(enable)

    def get_classifier(self) -> nn.Module:
        return self.head

    def reset_classifier(self, num_classes: int, global_pool: str | None = None) -> None:
        if global_pool not in (None, "avg"):
            raise ValueError("Eq. 11 pools by averaging; global_pool must be 'avg'")
        self.num_classes = num_classes
        head = nn.Linear(self.head_hidden_size, num_classes) if num_classes else nn.Identity()
        self.head = head.to(self.merge.project.weight)

    def forward_features(self, x: Tensor, priors: Tensor | None = None) -> Tensor:
        """Z of Eq. 10, as (B, d, h, w)."""
        return self.relate(self.micro_tokens(x, priors), priors)

    def forward_intermediates(
        self,
        x: Tensor,
        indices: int | list[int] | None = None,
        norm: bool = False,
        stop_early: bool = False,
        output_fmt: str = "NCHW",
        intermediates_only: bool = False,
        priors: Tensor | None = None,
    ) -> list[Tensor] | tuple[Tensor, list[Tensor]]:
        """Z, and the micro tokens at `indices`: 0 is the stem, and the blocks follow.

        There is no final norm, so `norm` changes nothing.
        """
        if output_fmt != "NCHW":
            raise ValueError("output_fmt must be 'NCHW'")
        taken, deepest = feature_take_indices(1 + len(self.blocks), indices)
        computed = self._levels(self.micro_tokens(x, priors), priors)
        levels = list(islice(computed, deepest + 1 if stop_early else None))
        intermediates = [level for i, level in enumerate(levels) if i in taken]
        return intermediates if intermediates_only else (levels[-1], intermediates)

    def prune_intermediate_layers(
        self, indices: int | list[int] = 1, prune_norm: bool = False, prune_head: bool = True
    ) -> list[int]:
        taken, deepest = feature_take_indices(1 + len(self.blocks), indices)
        del self.blocks[deepest:]
        if prune_head:
            self.bottleneck, self.head_hidden_size = nn.Identity(), self.num_features
            self.reset_classifier(0)
        return taken

    def micro_tokens(self, x: Tensor, priors: Tensor | None) -> Tensor:
        """Eq. 1, as (B, d, h, w)."""
        return self.stem(x, priors) if isinstance(self.stem, SpotStem) else self.stem(x)

    def relate(self, micro: Tensor, priors: Tensor | None) -> Tensor:
        """Eqs. 2-10: from the stem's micro tokens to Z."""
        *_, fused = self._levels(micro, priors)
        return fused

    def _levels(self, micro: Tensor, priors: Tensor | None) -> Iterator[Tensor]:
        """The stem's micro tokens, and then those that each block makes of them."""
        yield micro
        macro = self.merge(micro)
        height, width = micro.shape[-2:]
        position = tokens.coordinates(height, width, micro.device)
        vessels = macro_vessels = None
        if priors is not None:
            means = tokens.patch_means(priors, height, width)
            vessels = means[:, 1:]
            macro_vessels = tokens.macro_means(vessels)
            if self.gate_floor is not None:
                micro = tokens.gate(micro, means[:, :1], self.gate_floor)
        fine = _anatomy(position, vessels)
        coarse = _anatomy(tokens.macro_means(position), macro_vessels)
        for block in self.blocks:
            if self.grad_checkpointing:
                micro, macro = checkpoint(block, micro, macro, fine, coarse)
            else:
                micro, macro = block(micro, macro, fine, coarse)
            yield micro

    def forward_head(self, x: Tensor, pre_logits: bool = False) -> Tensor:
        """Eq. 11: the logits, or with `pre_logits` the embedding h(I)."""
        embedding = self.bottleneck(x.mean(dim=(2, 3)))
        return embedding if pre_logits else self.head(self.head_drop(embedding))

    def forward(self, x: Tensor, priors: Tensor | None = None) -> Tensor:
        return self.forward_head(self.forward_features(x, priors))


@register_network
def pytsord(pretrained: bool = False, **options: Any) -> PytSord:
    """`pretrained` loads the stem's weights. The bundled `dr` is a model folder, not a timm tag."""
    return PytSord(pretrained=pretrained, **options)

"""SatFormer: a saliency-guided, abnormality-aware transformer (Jiang et al., IJCAI 2022).

    four stages of [SEM (Eqs. 1-2) -> blocks of attention (Eqs. 3-5) and MLP] -> average -> logits

docs/satformer.md lists how each gap in the paper is read.
"""

from collections.abc import Sequence
from typing import Any

import torch
from timm.layers import DropPath, Mlp
from timm.models import checkpoint
from timm.models._features import feature_take_indices
from torch import Tensor, nn

from retigrade.nn.backbones import create_timm_model
from retigrade.nn.registry import describe_for_timm, register_network
from retigrade.nn.satformer.attention import AbnormalityAwareAttention
from retigrade.nn.satformer.donor import DonorReport, load_donor
from retigrade.nn.satformer.rivals import swap_attention, swap_perception
from retigrade.nn.satformer.saliency import MultiKernelEmbedding, SaliencyEnhancement


class Block(nn.Module):
    def __init__(
        self, width: int, heads: int, mlp_ratio: float, cross_group: bool, drop_path: float
    ) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attn = AbnormalityAwareAttention(width, heads, cross_group)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = Mlp(width, int(mlp_ratio * width))
        self.drop_path = DropPath(drop_path)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.drop_path(self.attn(self.norm1(tokens)))
        return tokens + self.drop_path(self.mlp(self.norm2(tokens)))


class Stage(nn.Module):
    """(B, C_in, H, W) to (B, C, H/s, W/s)."""

    def __init__(self, sem: SaliencyEnhancement, width: int, blocks: Sequence[Block]) -> None:
        super().__init__()
        self.sem = sem
        # A convolution's zero padding tells each token where it lies, at any input size.
        self.position = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.blocks = nn.Sequential(*blocks)
        self.grad_checkpointing = False

    def forward(self, x: Tensor) -> Tensor:
        grid = checkpoint(self.sem, x) if self.grad_checkpointing else self.sem(x)
        grid = grid + self.position(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        tokens = grid.flatten(1, 2)
        for block in self.blocks:
            tokens = checkpoint(block, tokens) if self.grad_checkpointing else block(tokens)
        return tokens.reshape(grid.shape).permute(0, 3, 1, 2)


class SatFormer(nn.Module):
    """Maps (B, 3, H, W) to logits. docs/satformer.md explains the arguments."""

    def __init__(
        self,
        num_classes: int = 5,
        in_chans: int = 3,
        img_size: int = 224,
        *,
        name: str = "satformer_s",
        global_pool: str = "avg",
        stem: str | None = None,
        pretrained: bool = False,
        width: int = 96,
        depths: Sequence[int] = (2, 2, 8, 2),
        heads: Sequence[int] = (3, 6, 12, 12),
        kernel_widths: Sequence[int] = (16, 64, 128, 256),
        expansions: Sequence[int] = (2, 2, 1, 1),
        mlp_ratio: float | None = None,
        multi_kernel: bool = True,
        spatial_perception: bool = True,
        cross_group: bool = True,
        rival_perception: str | None = None,
        rival_attention: str | None = None,
        drop_rate: float = 0.0,
        drop_path_rate: float = 0.0,
    ) -> None:
        super().__init__()
        if not len(depths) == len(heads) == len(kernel_widths) == len(expansions) > 0:
            raise ValueError("depths, heads, kernel_widths and expansions need one entry a stage")
        if pretrained and stem is None:
            raise ValueError("SatFormer has no weights of its own; name a timm donor as stem")
        mlp_ratio = mlp_ratio or (4.0 if stem else 2.0)
        drop_paths = iter(torch.linspace(0, drop_path_rate, sum(depths), device="cpu").tolist())
        stages, channels = [], in_chans
        for i, depth in enumerate(depths):
            sizes, stride = ([3, 5], 2) if i else ([4, 8, 16, 32], 4)
            kernels, wide = sizes if multi_kernel else sizes[:1], width * 2**i
            embedding = MultiKernelEmbedding(channels, wide, kernels, stride, kernel_widths[i])
            sem = SaliencyEnhancement(embedding, expansions[i] if spatial_perception else 0)
            blocks = [
                Block(wide, heads[i], mlp_ratio, cross_group, next(drop_paths))
                for _ in range(depth)
            ]
            stages.append(Stage(sem, wide, blocks))
            channels = wide
        self.stages = nn.Sequential(*stages)
        self.feature_info = [
            {"module": f"stages.{i}", "num_chs": width * 2**i, "reduction": 4 * 2**i}
            for i in range(len(stages))
        ]
        self.num_features = self.head_hidden_size = channels
        self.norm: nn.Module = nn.LayerNorm(channels)
        self.head_drop = nn.Dropout(drop_rate)
        self.reset_classifier(num_classes, global_pool)
        self._init_weights()
        describe_for_timm(self, name, (in_chans, img_size, img_size))
        self.donor_report: DonorReport | None = None
        if pretrained and stem:
            self.donor_report = load_donor(self, create_timm_model(stem, True, 224))
            if not self.donor_report.loaded:
                widths = [width * 2**i for i in range(len(depths))]
                raise ValueError(f"the donor {stem} has no block of any width in {widths}")
        if rival_perception:
            swap_perception(stages, rival_perception)
        if rival_attention:
            swap_attention(stages, rival_attention, img_size)

    def _init_weights(self) -> None:
        """So that what tells two photographs apart survives the first steps.

        A SEM's outputs come from GELUs, so all tokens share a large, positive part. Adam moves each
        of the next embedding's thousands of weights by the full rate, which multiplies that part,
        and the norm after it then divides the differences away. Large weights change slowly, and
        the norm undoes their size. A perception branch that starts small adds less to the part.

        Random kernels on the image would answer mostly to its brightness and tint, so the first
        ones start with a sum of zero. Their bias keeps the norm from magnifying faint noise.
        """
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.trunc_normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)
        stage: Any
        for i, stage in enumerate(self.stages):
            for convolution in stage.sem.embedding.convolutions:
                weight = convolution.weight.data
                if i == 0:
                    nn.init.normal_(weight, std=20 / weight.shape[-1])
                    weight -= weight.mean(dim=(2, 3), keepdim=True)
                    nn.init.normal_(convolution.bias, std=4)
                else:
                    nn.init.normal_(weight, std=0.1)
                    nn.init.zeros_(convolution.bias)
            if stage.sem.perception is not None:
                nn.init.constant_(stage.sem.perception.project[1].weight, 0.1)

    def group_matcher(self, coarse: bool = False) -> dict[str, Any]:
        by_block = [
            (r"^stages\.(\d+)\.(?:sem|position)", (-1,)),
            (r"^stages\.(\d+)\.blocks\.(\d+)", None),
        ]
        blocks = [(r"^stages\.(\d+)", None)] if coarse else by_block
        return {"stem": r"^stages\.0\.(?:sem|position)", "blocks": [*blocks, (r"^norm", (99999,))]}

    def no_weight_decay(self) -> set[str]:
        return set()

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        stage: Any
        for stage in self.stages:
            stage.grad_checkpointing = enable

    def get_classifier(self) -> nn.Module:
        return self.head

    def reset_classifier(self, num_classes: int, global_pool: str | None = None) -> None:
        if global_pool not in (None, "avg"):
            raise ValueError("SatFormer pools by averaging; global_pool must be 'avg'")
        self.num_classes = num_classes
        head = nn.Linear(self.num_features, num_classes) if num_classes else nn.Identity()
        self.head = head.to(next(self.parameters()))

    def forward_features(self, x: Tensor) -> Tensor:
        """The last stage's tokens, (B, C, H/32, W/32)."""
        return self._normalised(self.stages(x))

    def _normalised(self, x: Tensor) -> Tensor:
        return self.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    def forward_intermediates(
        self,
        x: Tensor,
        indices: int | list[int] | None = None,
        norm: bool = False,
        stop_early: bool = False,
        output_fmt: str = "NCHW",
        intermediates_only: bool = False,
    ) -> list[Tensor] | tuple[Tensor, list[Tensor]]:
        """The output of `forward_features`, and of the stages `indices`. `norm` is for the last."""
        if output_fmt != "NCHW":
            raise ValueError("output_fmt must be 'NCHW'")
        taken, deepest = feature_take_indices(len(self.stages), indices)
        last, intermediates = len(self.feature_info) - 1, []
        for i, stage in enumerate(self.stages):
            x = stage(x)
            output = self._normalised(x) if i == last else x
            if i in taken:
                intermediates.append(output if norm else x)
            if stop_early and i == deepest:
                break
        return intermediates if intermediates_only else (output, intermediates)

    def prune_intermediate_layers(
        self, indices: int | list[int] = 1, prune_norm: bool = False, prune_head: bool = True
    ) -> list[int]:
        taken, deepest = feature_take_indices(len(self.stages), indices)
        del self.stages[deepest + 1 :]
        if prune_norm:
            self.norm = nn.Identity()
        if prune_head:
            self.reset_classifier(0)
        return taken

    def forward_head(self, x: Tensor, pre_logits: bool = False) -> Tensor:
        embedding = x.mean(dim=(2, 3))
        return embedding if pre_logits else self.head(self.head_drop(embedding))

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))


@register_network
def satformer_t(pretrained: bool = False, **options: Any) -> SatFormer:
    """Not in the paper: a size that trains on two cores."""
    size: dict[str, Any] = {"width": 48, "depths": (1, 1, 3, 1), "heads": (1, 2, 4, 6)}
    size |= {"kernel_widths": (8, 32, 64, 128), "expansions": (1, 1, 1, 1)}
    return SatFormer(name="satformer_t", pretrained=pretrained, **size | options)


@register_network
def satformer_s(pretrained: bool = False, **options: Any) -> SatFormer:
    return SatFormer(pretrained=pretrained, **options)


@register_network
def satformer_b(pretrained: bool = False, **options: Any) -> SatFormer:
    """With Swin-B's heads: the paper's 3, 6, 12 and 24 do not divide its widths."""
    size: dict[str, Any] = {"width": 128, "depths": (2, 2, 18, 2), "heads": (4, 8, 16, 32)}
    return SatFormer(name="satformer_b", pretrained=pretrained, **size | options)

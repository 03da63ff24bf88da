"""SatFormer's SEM inside Swin: its Table 2.

Each stage's SEM reads what Swin's patch embedding or patch merging reads, and is added to it.
"""

from typing import Any

from timm.layers import LayerScale
from timm.models.swin_transformer import SwinTransformer
from torch import Tensor, nn

from retigrade.nn.backbones import create_timm_model
from retigrade.nn.registry import register_network
from retigrade.nn.satformer.saliency import MultiKernelEmbedding, SaliencyEnhancement

DEFAULT_SWIN = "swin_tiny_patch4_window7_224"


class StageSaliency(nn.Module):
    """The SEM of SatFormer's stage `stage`, with the paper's d and alpha where the width allows."""

    def __init__(self, stage: int, channels: int, width: int, scale: float) -> None:
        super().__init__()
        self.first = stage == 0
        if self.first:
            embedding = MultiKernelEmbedding(
                channels, width, (4, 8, 16, 32), 4, min(16, width // 6)
            )
        else:
            embedding = MultiKernelEmbedding(
                channels, width, (3, 5), 2, min(32 * 2**stage, width // 3)
            )
        self.sem = SaliencyEnhancement(embedding, expansion=2 if stage < 2 else 1)
        self.scale = LayerScale(width, scale)

    def added_modules(self) -> list[nn.Module]:
        return [self]

    def forward(self, x: Tensor) -> Tensor:
        """The image, or Swin's (B, h, w, C) tokens, to the next stage's tokens."""
        return self.scale(self.sem(x if self.first else x.permute(0, 3, 1, 2)))


def _add_saliency(layer: Any, inputs: tuple[Tensor, ...], tokens: Tensor) -> Tensor:
    return tokens + layer.saliency(inputs[0])


@register_network
def satformer_swin(
    pretrained: bool = False, *, stem: str = DEFAULT_SWIN, img_size: int = 224, **options: Any
) -> nn.Module:
    """The Swin `stem` with SEMs. They are scaled from zero if it is pretrained, to spare it."""
    host: Any = create_timm_model(stem, pretrained, img_size, **options)
    if type(host) is not SwinTransformer:
        raise ValueError(f"the stem must be one of timm's Swins, not a {type(host).__name__}")
    projection: Any = host.patch_embed.proj
    channels = projection.in_channels
    layers: list[Any] = list(host.layers)
    for number, stage in enumerate(layers):
        width = stage.blocks[0].dim
        embedding = stage.downsample if number else host.patch_embed
        embedding.saliency = StageSaliency(number, channels, width, 0.0 if pretrained else 1.0)
        embedding.register_forward_hook(_add_saliency)
        channels = width
    return host

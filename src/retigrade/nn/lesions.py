"""The network that outlines lesions: a U-Net on one block of each early stage of ResNet-18.

It learns from small patches and then sees whole retinas, so every layer must be local.
"""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from retigrade.models.lesions import LESIONS

LESION_ENCODER = "resnet18"
STRIDE = 16
_LEVELS = (64, 64, 128, 256)  # the encoder's channels, at strides 2 to 16
_WIDTHS = (32, 48, 64)  # of the decoder, at strides 2, 4 and 8
_PRIOR = -5.0  # the logit at which training starts: nearly every pixel is healthy


def convolution(channels_in: int, channels_out: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(channels_out),
        nn.ReLU(inplace=True),
    )


class Rise(nn.Module):
    """A coarse map, doubled in size and merged with the encoder's map of that size."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(coarse, width, 1, bias=False)
        self.skip = convolution(fine, width, 1)[:2]
        self.norm = nn.BatchNorm2d(width)
        self.merge = convolution(width, width)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        risen = functional.interpolate(self.norm(self.narrow(coarse)), scale_factor=2.0)
        return self.merge(functional.relu(risen + self.skip(fine)))


class LesionNetwork(nn.Module):
    """(B, 3, H, W) in even light, from 0 to 1, to (B, kinds, H, W) logits.

    H and W are multiples of `STRIDE`.
    """

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        donor: Any = timm.create_model(LESION_ENCODER, pretrained=pretrained)
        self.stages = nn.ModuleList(
            [
                nn.Sequential(donor.conv1, donor.bn1, donor.act1),
                nn.Sequential(donor.maxpool, donor.layer1[0]),
                donor.layer2[0],
                donor.layer3[0],
            ]
        )
        coarse = (*_WIDTHS[1:], _LEVELS[-1])
        self.rises = nn.ModuleList(map(Rise, coarse, _LEVELS[:-1], _WIDTHS))
        self.head = nn.Conv2d(_WIDTHS[0], 4 * len(LESIONS), 3, padding=1)
        with torch.no_grad():
            # The four pixels of a cell start alike, or the maps would begin as a chequerboard.
            self.head.weight.copy_(self.head.weight[::4].repeat_interleave(4, dim=0))
            self.head.bias.fill_(_PRIOR)  # type: ignore[union-attr]

    def forward(self, image: Tensor) -> Tensor:
        features, levels = (image - 0.5) * 8, []
        for stage in self.stages:
            features = stage(features)
            levels.append(features)
        for rise, level in reversed(list(zip(self.rises, levels[:-1], strict=True))):
            features = rise(features, level)
        return functional.pixel_shuffle(self.head(features), 2)

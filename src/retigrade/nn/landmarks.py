"""The network that finds the disc and the fovea in a small picture of the whole retina."""

from typing import Any

import timm
from torch import Tensor, nn

from retigrade.models.lesions import LANDMARKS
from retigrade.nn.lesions import Rise, convolution

LANDMARK_ENCODER = "mobilenetv3_large_100"
_STAGES = 5
_FINE, _COARSE = 40, 112  # the encoder's channels at strides 8 and 16
_WIDTH = 48


class LandmarkNetwork(nn.Module):
    """(B, 3, S, S) from `retina.overview` to three sets of logits.

    They are, for each landmark, a (S / 8, S / 8) map of where it lies and whether it is in view,
    and then whether this is a right eye.
    """

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        donor: Any = timm.create_model(LANDMARK_ENCODER, pretrained=pretrained)
        self.early = nn.Sequential(donor.conv_stem, donor.bn1, *donor.blocks[:3])
        self.late = donor.blocks[3:_STAGES]
        # A fovea in shadow or under exudates is found from the disc and the arcades, far away.
        self.context = nn.Sequential(
            convolution(_COARSE, _WIDTH, 1),
            nn.Conv2d(_WIDTH, 2 * _WIDTH, 5, padding=4, dilation=2, bias=False),
            nn.BatchNorm2d(2 * _WIDTH),
            nn.ReLU(inplace=True),
        )
        self.widen = convolution(_COARSE, 2 * _WIDTH, 1)
        self.rise = Rise(2 * _WIDTH, _FINE, _WIDTH)
        self.places = nn.Conv2d(_WIDTH, len(LANDMARKS), 1)
        self.whole = nn.Linear(2 * _WIDTH, len(LANDMARKS) + 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.early(image)
        coarse = self.late(fine)
        coarse = self.context(coarse) + self.widen(coarse)
        whole = self.whole(coarse.mean(dim=(2, 3)) + 0.25 * coarse.amax(dim=(2, 3)))
        return self.places(self.rise(coarse, fine)), whole[:, :-1], whole[:, -1]

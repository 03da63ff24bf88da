"""The quality gate's network: two small heads, and a measure of novelty, on a frozen ResNet-18.

The ResNet is never tuned. It could otherwise forget the differences that no example calls for,
and those are what tell a picture of an unforeseen kind from a retina.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from retigrade.nn.backbones import create_timm_model
from retigrade.nn.registry import describe_for_timm, register_network

STEM = "resnet18"
_KINDS = 2  # the outputs for pictures that are no standard photograph
_SHRINKAGE = 0.01
_USUAL_LIGHT = 0.42  # of red and green together, from 0 to 1
_MOST_GAIN = 4.0
_CELLS = 7  # across the crop


def _head(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Dropout(0.2), nn.Linear(inputs, 64), nn.GELU(), nn.Linear(64, outputs))


def _regions() -> Tensor:
    """(cells, 3): the weights of a mean over the middle, the inner retina and the whole crop."""
    steps = torch.arange(_CELLS) - _CELLS // 2
    radius = (steps**2 + steps[:, None] ** 2).sqrt().reshape(-1, 1)
    within = (radius < torch.tensor([1.5, 2.9, _CELLS])).float()
    return within / within.sum(dim=0)


def _log(activity: Tensor) -> Tensor:
    """Losing half the contrast matters alike however much there was."""
    return (activity + 0.01).log()


class QualityGate(nn.Module):
    """(B, 3, H, W) to the logits of the faults and of the kinds, then the log of novelty."""

    mean: Tensor
    std: Tensor
    regions: Tensor

    def __init__(self, num_classes: int = 8, img_size: int = 224, pretrained: bool = False) -> None:
        super().__init__()
        stem: Any = create_timm_model(
            STEM, pretrained, img_size, features_only=True, out_indices=(0, 1, 2, 3)
        )
        self.stem, channels = stem, stem.feature_info.channels()
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(stem.pretrained_cfg[name])[:, None, None])
        self.register_buffer("regions", _regions())
        # Faults are in texture. Deeper levels tell a drawn fault from a real one.
        self.shallow, self.deepest = 4 * (1 + sum(channels[:2])), channels[-1]
        width = self.shallow + 4 * channels[2]
        self.num_classes, self.num_features = num_classes, width + self.deepest
        self.norm = nn.BatchNorm1d(width, eps=1e-3, momentum=None, affine=False)
        self.heads = nn.ModuleList(
            [_head(self.shallow, num_classes - _KINDS - 1), _head(width, _KINDS)]
        )
        self.standardise = nn.BatchNorm1d(self.deepest, momentum=None, affine=False)
        self.whiten = nn.Linear(self.deepest, self.deepest, bias=False)
        describe_for_timm(self, "quality_gate", (3, img_size, img_size), stem.pretrained_cfg)

    def forward_features(self, image: Tensor) -> Tensor:
        """(B, d, 1, 1): means of the light and of each level.

        The ResNet sees a dark picture brightened, so it goes by the detail that is there.
        """
        pixels = image * self.std + self.mean
        light = pixels[:, :2].mean(dim=1, keepdim=True)
        lit = (light > 1e-3).sum(dim=(2, 3), keepdim=True)
        exposure = light.sum(dim=(2, 3), keepdim=True) / (1 + lit)
        gain = (_USUAL_LIGHT / (exposure + 1e-3)).clamp(1.0, _MOST_GAIN)
        *levels, deepest = self.stem(((pixels * gain).clamp(max=1.0) - self.mean) / self.std)
        means = [self._means(level) for level in (light, *levels)]
        return torch.cat([*means, deepest.mean(dim=(2, 3))], dim=1)[..., None, None]

    def _means(self, level: Tensor) -> Tensor:
        """Arithmetic ones, and geometric ones, which a part without detail pulls down."""
        cells = F.avg_pool2d(level, level.shape[-1] // _CELLS).flatten(2)
        both = _log(cells @ self.regions[:, ::2]), _log(cells) @ self.regions[:, :2]
        return torch.cat(both, dim=2).flatten(1)

    def embed(self, features: Tensor) -> Tensor:
        return self.norm(features.flatten(1)[:, : -self.deepest])

    def judge(self, embedding: Tensor) -> Tensor:
        faults, kinds = self.heads
        return torch.cat([faults(embedding[:, : self.shallow]), kinds(embedding)], dim=1)

    def novelty(self, features: Tensor) -> Tensor:
        """(B, 1): the Mahalanobis distance from the familiar pictures, which lie at about 1."""
        standard = self.standardise(features.flatten(1)[:, -self.deepest :])
        return self.whiten(standard).square().mean(dim=1, keepdim=True).sqrt()

    @torch.no_grad()
    def grow_familiar_with(self, features: Tensor) -> None:
        """Fit both normalisations and the whitening to (N, d) features of fundus photographs."""
        self.train()
        self.embed(features)
        standard = self.standardise(features[:, -self.deepest :]).double()
        self.eval()
        variances, axes = torch.linalg.eigh(standard.T.cov())
        self.whiten.weight.copy_(axes.T / (variances[:, None] + _SHRINKAGE).sqrt())

    def forward_head(self, features: Tensor, pre_logits: bool = False) -> Tensor:
        embedding = self.embed(features)
        if pre_logits:
            return embedding
        return torch.cat([self.judge(embedding), self.novelty(features).log()], dim=1)

    def forward(self, image: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(image))


@register_network
def quality_gate(pretrained: bool = False, **options: Any) -> QualityGate:
    return QualityGate(pretrained=pretrained, **options)

"""The quality gate's network: a small judge, and a measure of novelty, on a frozen ResNet-18.

The ResNet is never tuned. It could otherwise forget the differences that no example calls for,
and those are what tell a picture of an unforeseen kind from a retina.
"""

from typing import Any

import torch
from timm.models import register_model
from torch import Tensor, nn

from retigrade.nn.backbones import create_timm_model, describe_for_timm, own_options

STEM = "resnet18"
_SHRINKAGE = 0.01


class QualityGate(nn.Module):
    """(B, 3, H, W) to the logits of the taught outputs, followed by the log of novelty."""

    def __init__(self, num_classes: int = 7, img_size: int = 224, pretrained: bool = False) -> None:
        super().__init__()
        stem: Any = create_timm_model(
            STEM, pretrained, img_size, features_only=True, out_indices=(0, 1, 2, 3)
        )
        self.stem, channels = stem, stem.feature_info.channels()
        self.num_classes, self.num_features = num_classes, 2 * sum(channels)
        self.shallow = 2 * sum(channels[:-1])  # faults are in texture; deeper, the judge overfits
        self.norm = nn.BatchNorm1d(self.shallow, eps=1e-3, momentum=None, affine=False)
        self.judge = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(self.shallow, 64),
            nn.GELU(),
            nn.Linear(64, num_classes - 1),
        )
        self.deepest = channels[-1]
        self.standardise = nn.BatchNorm1d(self.deepest, momentum=None, affine=False)
        self.whiten = nn.Linear(self.deepest, self.deepest, bias=False)
        describe_for_timm(self, "quality_gate", (3, img_size, img_size), stem.pretrained_cfg)

    def forward_features(self, image: Tensor) -> Tensor:
        """(B, d, 1, 1): at each level, the mean over the middle half and then over all."""
        means = []
        for level in self.stem(image):
            rim = level.shape[-1] // 4
            means += [level[..., rim:-rim, rim:-rim].mean(dim=(2, 3)), level.mean(dim=(2, 3))]
        return torch.cat(means, dim=1)[..., None, None]

    def embed(self, features: Tensor) -> Tensor:
        """In logs, since losing half the contrast matters alike however much there was."""
        return self.norm((features.flatten(1)[:, : self.shallow] + 0.01).log())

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


@register_model
def quality_gate(pretrained: bool = False, **options: Any) -> QualityGate:
    return QualityGate(pretrained=pretrained, **own_options(options))

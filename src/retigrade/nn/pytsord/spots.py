"""A transformer stem that reads only the patches in which a lesion could be.

Lesions need a high resolution, and at that most patches are surround, plain background or a
straight vessel. Leaving those out more than pays for itself, as attention costs the square.
"""

from typing import Any

import torch
from timm.models import VisionTransformer, checkpoint_seq
from torch import Tensor
from torch.nn import functional as F

from retigrade.nn.backbones import Backbone
from retigrade.nn.pytsord.tokens import BackboneStem

_BINOMIAL = (0.25, 0.5, 0.25)
_COARSE = 3  # pixels averaged to find the larger spots
_COARSE_WEIGHT = 0.6
_RIM = 0.15  # the soft mask is below this where a filter reaches past the field of view
_NOISE_WEIGHT = 2.0
_TIE_BREAK = 1e-6  # so that every runtime takes the same of several blank patches


def spottiness(image: Tensor, patch: int, mask: Tensor | None = None) -> Tensor:
    """(B, C, H, W) to (B, 1, h, w): how far each patch's strongest spot stands out.

    A spot is dark or bright, small or large. The soft `mask` keeps the rim from counting as one.
    """
    green = image[:, image.shape[1] // 2, None]
    coarse = F.avg_pool2d(green, _COARSE, 1, _COARSE // 2, count_include_pad=False)
    spots = _spots(green, 1) + _COARSE_WEIGHT * _spots(coarse, _COARSE)
    if mask is not None:
        spots = spots * ((mask - _RIM) / (1 - _RIM)).clamp(0, 1)
    # Or a shadow's noise, which even light raises, would take every place.
    return F.max_pool2d(spots, patch) - _NOISE_WEIGHT * F.avg_pool2d(spots, patch)


def _spots(plane: Tensor, step: int) -> Tensor:
    """The root of the Hessian's determinant, which is 0 along a straight vessel or edge."""
    smooth, slope, bend = (plane.new_tensor(row) for row in (_BINOMIAL, (-0.5, 0, 0.5), (1, -2, 1)))
    kernels = [torch.outer(*pair) for pair in ((smooth, bend), (bend, smooth), (slope, slope))]
    padded = F.pad(plane, (step,) * 4, mode="replicate")
    xx, yy, xy = F.conv2d(padded, torch.stack(kernels)[:, None], dilation=step).split(1, dim=1)
    return (xx * yy - xy * xy).clamp_min(0).sqrt()


class SpotStem(BackboneStem):
    """Runs a ViT on the spottiest `share` of the patches. The rest get the mean of their tokens."""

    def __init__(self, backbone: Backbone, width: int, share: float) -> None:
        super().__init__(backbone, width)
        if type(getattr(backbone.features, "model", None)) is not VisionTransformer:
            raise ValueError("patch_share needs a plain ViT as the stem")
        self.share = share

    @torch.no_grad()
    def _scores(self, image: Tensor, priors: Tensor | None) -> Tensor:
        vit: Any = self.backbone.features.model
        mask = None if priors is None else priors[:, :1].float()
        with torch.autocast(image.device.type, enabled=False):
            scores = spottiness(image.float(), vit.patch_embed.patch_size[0], mask).flatten(1)
        return scores - _TIE_BREAK * torch.arange(scores.shape[1], device=image.device)

    def _count(self, scores: Tensor) -> int:
        return max(1, round(self.share * scores.shape[1]))

    def margins(self, image: Tensor, priors: Tensor | None) -> Tensor:
        """(B, 1): how far the last patch that is read is ahead of the next. Empty if all are."""
        scores = self._scores(image, priors).sort(descending=True).values
        return -scores.diff()[:, self._count(scores) - 1 :][:, :1]

    def forward(self, image: Tensor, priors: Tensor | None = None) -> Tensor:
        vit: Any = self.backbone.features.model
        height, width = vit.patch_embed.dynamic_feat_size(image.shape[-2:])
        scores = self._scores(image, priors)
        chosen = scores.topk(self._count(scores)).indices[..., None]

        sequence = vit.norm_pre(vit._pos_embed(vit.patch_embed(image)))
        prefix, patches = sequence.split([vit.num_prefix_tokens, height * width], dim=1)
        patches = patches.gather(1, chosen.expand(-1, -1, patches.shape[2]))
        read = torch.cat([prefix, patches], dim=1)
        read = checkpoint_seq(vit.blocks, read) if vit.grad_checkpointing else vit.blocks(read)
        read = self.project(self.norm(read[:, vit.num_prefix_tokens :]))

        filler = read.mean(dim=1, keepdim=True).expand(-1, height * width, -1)
        micro = filler.scatter(1, chosen.expand(-1, -1, read.shape[2]), read)
        return micro.unflatten(1, (height, width)).permute(0, 3, 1, 2)

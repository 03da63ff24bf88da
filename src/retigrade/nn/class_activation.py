"""Grad-CAM (Selvaraju et al., ICCV 2017), for the papers' networks and timm's classifiers."""

from math import isqrt
from typing import Any

import torch
from torch import Tensor, nn


def grad_cam(network: nn.Module, *inputs: Tensor, classes: Tensor | None = None) -> Tensor:
    """(B, h, w) maps for `classes`, (B,), or for each image's likeliest class.

    `inputs` are the images and, for PyT-SORD++, the priors. Put the network in eval mode first.
    """
    with torch.enable_grad():
        features, logits = _features_and_logits(network, *inputs)
        chosen = logits.argmax(dim=1) if classes is None else classes
        (slope,) = torch.autograd.grad(logits.gather(1, chosen[:, None]).sum(), features)
    weights = _as_grid(slope, network).mean(dim=(2, 3), keepdim=True)
    return (weights * _as_grid(features.detach(), network)).sum(dim=1).relu()


def _features_and_logits(network: Any, images: Tensor, *priors: Tensor) -> tuple[Tensor, Tensor]:
    if getattr(network, "global_pool", None) != "token":
        with torch.no_grad():
            features = network.forward_features(images, *priors)
        if not isinstance(features, Tensor):
            raise ValueError(f"a {type(network).__name__} has no single last feature map")
        return features.requires_grad_(), network.forward_head(features)
    # A head that reads the class token gives the last patch tokens no gradient. They last matter
    # in the last block's attention.
    seen: list[Tensor] = []

    def keep(_: nn.Module, __: object, tokens: Tensor) -> Tensor:
        seen.append(tokens.detach().requires_grad_())
        return seen[-1]

    with network.blocks[-1].norm1.register_forward_hook(keep):
        logits = network(images)
    return seen[-1], logits


def _as_grid(features: Tensor, network: Any) -> Tensor:
    """(B, C, h, w) of a map with its channels first or last, or of a square image's tokens."""
    if features.ndim == 3:
        side = isqrt(features.shape[1] - getattr(network, "num_prefix_tokens", 0))
        return features[:, -side * side :].mT.unflatten(2, (side, side))
    return features if features.shape[1] == network.num_features else features.permute(0, 3, 1, 2)

"""Random changes that another camera or photographer might have made. None changes a grade.

They run on the network's device, which a machine's cores could not keep fed. Each picture has its
own random numbers, so that it changes in the same way in any batch and any process.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from retigrade.models import Preprocessing
from retigrade.retina import illumination
from retigrade.training.camera import blur, tensor_like, through_a_camera
from retigrade.training.recipe import Augmentation

Generators = Sequence[np.random.Generator]


@dataclass(frozen=True)
class Pictures:
    pixels: Tensor  # (B, 3, S, S) from 0 to 1; the retina's colour goes on past its rim
    inside: Tensor  # (B, 1, S, S), 0 or 1
    priors: Tensor | None  # (B, 2, S, S), found in the unchanged crop and moved with it

    @classmethod
    def of(cls, crops: Tensor, priors: Tensor | None) -> "Pictures":
        """From (B, 4, S, S) bytes: the colours, and the field of view as 0 or 1."""
        pixels, inside = crops[:, :3] / 255, crops[:, 3:].float()
        # A black surround would bleed into the rim under every filter.
        return cls(_light(pixels, inside).lerp(pixels, inside), inside, priors)

    def for_network(self, preprocessing: Preprocessing) -> Tensor:
        """As `retigrade.retina.network_image` has them before it standardises them."""
        pixels = self.pixels * self.inside
        if not preprocessing.even_light:
            return pixels
        light = _light(pixels, self.inside)
        contrast = (pixels - light) / (light + illumination.DARK) * self.inside
        return 0.5 + 0.5 * (2 * illumination.GAIN * contrast).tanh()


def _light(pixels: Tensor, inside: Tensor) -> Tensor:
    side = illumination.WORKING_SIDE
    small = F.adaptive_avg_pool2d(torch.cat([pixels, inside], dim=1), side)
    smooth = blur(small.flatten(0, 1), illumination.BLUR * side).view_as(small)
    mean = smooth[:, :3] / smooth[:, 3:].clamp_min(1e-4)
    return F.interpolate(mean, pixels.shape[-2:], mode="bilinear")


def augment_geometry(
    pictures: Pictures, settings: Augmentation, mask_softness: float, rngs: Generators
) -> Pictures:
    """Mirror, turn, zoom and cut: all that changes which retina is in the picture, and where."""
    matrices = np.stack([_turn(settings, rng) @ _warp(settings, rng) for rng in rngs])
    moved = _moved(pictures, matrices)
    # Some cameras cut off the top and bottom. That must not come to stand for their patients.
    cuts = [_cut(settings, rng) for rng in rngs]
    side = pictures.pixels.shape[-1]
    places = np.arange(side)
    to_frame = tensor_like(np.minimum(places + 1, side - places) / side, moved.pixels)
    depths = tensor_like(np.array(cuts), to_frame).view(-1, 1, 1, 1)
    to_edge = torch.minimum(to_frame[:, None] - depths, to_frame)
    inside = moved.inside * (to_edge > 0)
    if moved.priors is None:
        return replace(moved, inside=inside)
    fading = 1 - (-(to_edge / mask_softness).square() / 2).exp()  # as the soft mask does at a rim
    return Pictures(moved.pixels, inside, torch.minimum(moved.priors, fading * inside))


def _cut(settings: Augmentation, rng: np.random.Generator) -> float:
    depth = rng.uniform(0.03, 0.12)
    return depth if rng.random() < settings.cut_share else 0.0


def flip_and_turn(pictures: Pictures, settings: Augmentation, rngs: Generators) -> Pictures:
    """Mirror and turn by quarters, which loses nothing."""
    return _moved(pictures, np.stack([_turn(settings, rng) for rng in rngs]))


def _turn(settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    mirror = np.diag([-1 if settings.mirror and rng.random() < 0.5 else 1, 1, 1])
    quarter = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    turns = int(rng.integers(4))
    return mirror @ np.linalg.matrix_power(quarter, turns if settings.quarter_turns else 0)


def _warp(settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    if rng.random() >= settings.warp_share:
        return np.eye(3)
    angle = np.radians(rng.uniform(-settings.rotation, settings.rotation))
    zoom = rng.uniform(1 - settings.zoom / 3, 1 + settings.zoom)
    cos, sin, (x, y) = np.cos(angle) / zoom, np.sin(angle) / zoom, rng.uniform(-0.04, 0.04, 2)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def _moved(pictures: Pictures, matrices: np.ndarray) -> Pictures:
    """`matrices` is (B, 3, 3), from a place in the result to one in the picture, both -1 to 1."""
    pixels, inside, priors = pictures.pixels, pictures.inside, pictures.priors
    affine = tensor_like(matrices[:, :2], pixels)
    grid = F.affine_grid(affine, list(pixels.shape), align_corners=False)
    return Pictures(
        F.grid_sample(pixels, grid, "bicubic", "border", align_corners=False),
        F.grid_sample(inside, grid, "nearest", align_corners=False),
        None if priors is None else F.grid_sample(priors, grid, align_corners=False),
    )


def augment_appearance(pictures: Pictures, settings: Augmentation, rngs: Generators) -> Pictures:
    """The same retinas under other light and through other cameras."""
    pixels, inside = pictures.pixels, pictures.inside
    draws = tensor_like(np.stack([rng.uniform(-1, 1, 9) for rng in rngs]), pixels)[..., None, None]
    contrast, exposure, saturation, colour, gamma = draws.split([1, 1, 1, 3, 3], dim=1)
    mean = (pixels * inside).sum((2, 3), keepdim=True) / inside.sum((2, 3), keepdim=True)
    pixels = mean.lerp(pixels, 1 + settings.contrast * contrast)
    if settings.saturation:
        pixels = pixels.mean(1, keepdim=True).lerp(pixels, 1 + settings.saturation * saturation)
    if settings.gamma:
        pixels = pixels.clamp_min(0) ** (1 + settings.gamma * gamma)
    pixels = pixels * ((1 + settings.exposure * exposure) * (1 + settings.colour * colour))
    each = zip(pixels.clamp(0, 1), rngs, strict=True)
    pixels = torch.stack([through_a_camera(picture, settings, rng) for picture, rng in each])
    return replace(pictures, pixels=pixels.clamp(0, 1))

"""What the landmark network learns from: retinas under other light, and aimed elsewhere."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from torch.utils.data import Dataset

from retigrade.models.lesions import DISC, FOVEA
from retigrade.retina import Crop
from retigrade.retina.overview import overview
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.samples import Sample, balanced

_MARKED_SHARE = 0.4  # of the views, where there are other photographs to learn from
_NARROW_SHARE = 0.45
_CUT_SHARE = 0.25
_SHADOW_SHARE = 0.3
_GLARE_SHARE = 0.2
_MOST_ROTATION = 0.3  # radians


class Views(Dataset):
    """One epoch. A view follows from the seed, the epoch and its number, so a run can resume."""

    def __init__(self, samples: Sequence[Sample], recipe: OutlineRecipe) -> None:
        self.samples, self.seed, self.settings = samples, recipe.seed, recipe.landmarks
        self.marked = [sample for sample in samples if any(sample.photo.landmarks)]
        self.begin(0, {})

    def begin(self, epoch: int, found: Mapping[int, np.ndarray]) -> None:
        """`found` has the landmarks that the network itself placed beyond doubt, by sample."""
        self.epoch = epoch
        self.others = [
            (sample, found.get(i, sample.landmarks))
            for i, sample in enumerate(self.samples)
            if not any(sample.photo.landmarks) and (i in found or sample.photo.eye)
        ]
        weights = balanced([sample for sample, _ in self.others])
        weights *= [0.15 if np.isnan(points).all() else 1 for _, points in self.others]
        self.chances = weights / weights.sum()

    def __len__(self) -> int:
        return self.settings.steps * self.settings.batch_size

    def __getitem__(self, number: int) -> tuple[np.ndarray, ...]:
        """The picture, the landmarks, whether each is in view, and the side. NaN is unknown."""
        rng = np.random.default_rng((self.seed, self.epoch, number))
        if self.others and rng.random() > (_MARKED_SHARE if self.epoch else 0.8):
            sample, points = self.others[rng.choice(len(self.others), p=self.chances)]
        else:
            sample = self.marked[rng.integers(len(self.marked))]
            points = sample.landmarks
        right = (np.sign(points[DISC, 0] - points[FOVEA, 0]) + 1) / 2
        if sample.photo.eye:
            right = float(sample.photo.eye == "right")
        size, mirrored = self.settings.size, rng.random() < 0.5
        crop, points = aim(sample.cached.small(), points, size, mirrored, rng)
        in_view = np.array([_shows(crop, point) for point in points])
        image = overview(relight(crop, points[FOVEA], rng), size)
        labels = (points, in_view, np.array(1 - right if mirrored else right))
        return image, *(label.astype(np.float32) for label in labels)


def aim(
    layers: np.ndarray, points: np.ndarray, size: int, mirrored: bool, rng: np.random.Generator
) -> tuple[Crop, np.ndarray]:
    """A narrower field, aimed elsewhere and perhaps cut off, and the points within it."""
    zoom = rng.uniform(1.1, 2) if rng.random() < _NARROW_SHARE else rng.uniform(0.85, 1.1)
    heading, turn = rng.uniform(0, 2 * np.pi), rng.uniform(-1, 1) * _MOST_ROTATION
    reach = (max(0, 0.5 - 0.5 / zoom) + 0.06) * rng.random() ** 0.3
    centre = 0.5 + reach * np.array([np.cos(heading), np.sin(heading)])
    low, high = np.zeros(2), np.ones(2)
    if rng.random() < _CUT_SHARE:
        axis = rng.integers(2)
        low[axis], high[axis] = rng.permutation([rng.uniform(0, 0.5), rng.uniform(0, 0.15)])
        high[axis] = 1 - high[axis]
    middle = 1 - (low + high) / 2  # a crop centres what is left
    linear = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear *= (-1 if mirrored else 1, -1 if rng.random() < 0.15 else 1)
    shift = middle - linear @ centre
    in_pixels = linear * size / len(layers)
    matrix = np.column_stack([in_pixels, size * shift + in_pixels.sum(axis=1) / 2 - 0.5])
    layers = cv2.warpAffine(layers, matrix, (size, size))
    x, y = ((np.arange(size) + 0.5) / size for _ in range(2))
    y = y[:, None]
    inside = (layers[..., 3] > 127) & (np.hypot(x - middle[0], y - middle[1]) < 0.49)
    inside &= (abs(x - 0.5) < (high - low)[0] / 2) & (abs(y - 0.5) < (high - low)[1] / 2)
    return Crop(layers[..., :3] * inside[..., None], inside), points @ linear.T + shift


def relight(crop: Crop, fovea: np.ndarray, rng: np.random.Generator) -> Crop:
    """Another exposure and tint, with haze, and at times a small pupil's shadow or a glare."""
    size = len(crop.inside)
    x = (np.arange(size, dtype=np.float32) + 0.5) / size

    def spot(centre: np.ndarray, radius: float) -> np.ndarray:
        distance = np.hypot(x - float(centre[0]), x[:, None] - float(centre[1])) / radius
        return np.exp(-(distance ** float(rng.uniform(2, 5))))[..., None]

    pixels = (crop.pixels / np.float32(255)) ** np.exp(rng.normal(0, 0.2, 3)).astype(np.float32)
    haze = float(rng.uniform(0, 0.7) ** 2)
    pixels = (1 - haze) * pixels + haze * pixels.mean()
    if rng.random() < _SHADOW_SHARE:
        on_fovea = rng.random() < 0.5 and not np.isnan(fovea).any()
        centre = fovea + rng.normal(0, 0.1, 2) if on_fovea else rng.random(2)
        pixels *= 1 - rng.uniform(0.4, 1) * spot(centre, rng.uniform(0.08, 0.35))
    if rng.random() < _GLARE_SHARE:
        pixels += rng.uniform(0.1, 0.8) * spot(rng.random(2), rng.uniform(0.02, 0.25))
    if rng.random() < 0.3:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.5))
    levels = (255 * np.exp(rng.uniform(-1, 0.3)) * pixels).clip(0, 255).astype(np.uint8)
    return Crop(levels * crop.inside[..., None], crop.inside)


def _shows(crop: Crop, point: np.ndarray) -> float:
    if np.isnan(point).any():
        return np.nan
    column, row = (point * len(crop.inside)).astype(int)
    return float(((point >= 0) & (point < 1)).all() and crop.inside[row, column])

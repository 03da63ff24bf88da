"""Which patches the lesion network learns from."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch.utils.data import Dataset

from retigrade.models.lesions import LESIONS
from retigrade.training.outlines.detections import Detection
from retigrade.training.outlines.patch import Patch, cut, degrade, graft, recolour
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.samples import Sample, by_detail

_KIND_CHANCES = np.array([0.3, 0.33, 0.22, 0.15])
_ANYWHERE_SHARE = 0.15  # of the patches from outlined photographs
_POINTS = 200  # kept for each photograph and kind


class Patches(Dataset):
    """One epoch. A patch follows from the seed, the epoch and its number, so a run can resume."""

    def __init__(self, samples: Sequence[Sample], recipe: OutlineRecipe) -> None:
        self.samples, self.recipe, self.settings = samples, recipe, recipe.lesions
        self.outlined = [sample for sample in samples if sample.outlined]
        self.healthy = [sample for sample in samples if sample.photo.healthy]
        self.healthy_chances = by_detail(self.healthy)
        self.points = [_lesion_points(sample.read_masks()) for sample in self.outlined]
        counts = np.array([[len(points) for points in kinds] for kinds in self.points])
        weights = np.sqrt(counts)
        weights *= _KIND_CHANCES / np.maximum(weights.sum(axis=0), 1)
        self.lesion_chances = weights.ravel() / weights.sum()
        self.begin(0, [])

    def begin(self, epoch: int, detections: Sequence[Detection]) -> None:
        self.epoch = epoch
        self.lesions = [detection for detection in detections if detection.real]
        self.false_alarms = [detection for detection in detections if not detection.real]
        strengths = np.array([detection.probability for detection in self.false_alarms])
        self.false_alarm_chances = strengths / strengths.sum()

    def __len__(self) -> int:
        return self.settings.steps * self.settings.batch_size

    def __getitem__(self, number: int) -> tuple[np.ndarray, ...]:
        """The image, the target and where that is known, each with its channels last."""
        rng = np.random.default_rng((self.recipe.seed, self.epoch, number))
        patch = recolour(self._draw(rng), rng)
        if rng.random() < self.settings.degrade_share:
            patch = degrade(patch, rng)
        return patch.image(), patch.target, patch.known

    def _draw(self, rng: np.random.Generator) -> Patch:
        lot = rng.random()
        if lot < self.settings.healthy_share and self.healthy:
            host = self._without_lesion(rng)
            grafts = rng.random() < self.settings.graft_share
            return graft(host, self._with_lesion(rng), rng) if grafts else host
        if lot >= 1 - self.settings.diseased_share and self.lesions:
            return self._at(self.lesions[rng.integers(len(self.lesions))], rng)
        if rng.random() < _ANYWHERE_SHARE:
            return self._anywhere(self.outlined[rng.integers(len(self.outlined))], rng)
        return self._with_lesion(rng)

    def _with_lesion(self, rng: np.random.Generator) -> Patch:
        lot = rng.choice(len(self.lesion_chances), p=self.lesion_chances)
        photo, kind = divmod(lot, len(LESIONS))
        return self._cut(self.outlined[photo], rng.choice(self.points[photo][kind]), rng)

    def _without_lesion(self, rng: np.random.Generator) -> Patch:
        if self.false_alarms and rng.random() < self.settings.false_alarm_share:
            lot = rng.choice(len(self.false_alarms), p=self.false_alarm_chances)
            return self._at(self.false_alarms[lot], rng)
        lot = rng.choice(len(self.healthy), p=self.healthy_chances)
        return self._anywhere(self.healthy[lot], rng)

    def _at(self, detection: Detection, rng: np.random.Generator) -> Patch:
        point = np.array([detection.x, detection.y])
        lesion = detection.kind if detection.real else None
        return self._cut(self.samples[detection.sample], point, rng, lesion)

    def _anywhere(self, sample: Sample, rng: np.random.Generator) -> Patch:
        radius, angle = 0.47 * np.sqrt(rng.random()), rng.uniform(0, 2 * np.pi)
        return self._cut(sample, 0.5 + radius * np.array([np.cos(angle), np.sin(angle)]), rng)

    def _cut(
        self, sample: Sample, point: np.ndarray, rng: np.random.Generator, lesion: int | None = None
    ) -> Patch:
        return cut(sample, point, self.settings.patch, self.recipe.size, rng, lesion)


def _lesion_points(masks: np.ndarray) -> list[np.ndarray]:
    """For each kind, (N, 2) points on its lesions. A large one has more, but not by its area."""
    rng, points = np.random.default_rng(0), []
    for layer in np.moveaxis(masks, 2, 0):
        count, labels, stats, _ = cv2.connectedComponentsWithStats((layer > 63).astype(np.uint8))
        rows, columns = np.nonzero(labels)
        weights = stats[labels[rows, columns], cv2.CC_STAT_AREA] ** -0.5
        order = np.argsort(rng.exponential(size=len(rows)) / weights)
        chosen = order[: min(_POINTS, 5 * (count - 1))]  # the count includes the background
        points.append((np.column_stack([columns[chosen], rows[chosen]]) + 0.5) / len(layer))
    return points

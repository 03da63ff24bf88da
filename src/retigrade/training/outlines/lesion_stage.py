"""Training the lesion network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from retigrade.evaluation.outlines.precision_recall import area_under_curve, tally
from retigrade.models.lesions import LESIONS
from retigrade.retina.illumination import even_light
from retigrade.training.outlines.detections import Detection, detections
from retigrade.training.outlines.patches import Patches
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.samples import Sample, by_detail
from retigrade.training.outlines.stage import Stage

_REMEMBERED_SURVEYS = 8
_MOST_SCORED = 16  # photographs of `val`, after each epoch
_CELL = 16
_PIXEL_WEIGHT, _CELL_WEIGHT = 8.0, 4.0
_NEVER = -30.0  # a logit


def lesion_loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Dice and cross-entropy over the known pixels, and cross-entropy over cells.

    Pixels reward large lesions. A cell goes by its strongest pixel, so a missed microaneurysm or
    a speck of a false alarm costs as much there as it does in a count. All are (B, kinds, H, W).
    """
    entropy = functional.binary_cross_entropy_with_logits(logits, target, known.float())
    found, wanted = logits.sigmoid() * known, target * known
    overlap, total = (x.sum(dim=(0, 2, 3)) for x in (found * wanted, found + wanted))
    dice = 1 - (2 * overlap + _CELL) / (total + _CELL)

    def strongest(among: Tensor) -> Tensor:
        return functional.max_pool2d(logits.where(among, _NEVER), _CELL)

    near = functional.max_pool2d(functional.avg_pool2d(target, 4), 3, 1, 1)
    clear = known & (functional.interpolate(near, scale_factor=4.0) == 0)
    on_lesion = strongest(wanted >= 0.5)
    misses = functional.softplus(-on_lesion) * (on_lesion > _NEVER)
    cells = misses + functional.softplus(strongest(clear))
    return dice.mean() + _PIXEL_WEIGHT * entropy + _CELL_WEIGHT * cells.mean()


class LesionStage(Stage):
    title = "lesions"

    def __init__(self, network: nn.Module, samples: Sequence[Sample], recipe: OutlineRecipe):
        super().__init__(network, recipe.lesions)
        self.recipe = recipe
        self.samples = [sample for sample in samples if sample.split == "train"]
        self.held_out = [s for s in samples if s.split == "val" and s.outlined][:_MOST_SCORED]
        self.patches = Patches(self.samples, recipe)

    def examples(self, epoch: int) -> Patches:
        self.patches.begin(epoch, [Detection(*row) for _, *row in self.surveyed])
        return self.patches

    def loss(self, *batch: Tensor) -> Tensor:
        image, target, known = (layers.permute(0, 3, 1, 2) for layers in batch)
        logits = self.network(image).float()
        # With only four channels, pooling is faster where they come first.
        return lesion_loss(logits.contiguous(), target.contiguous(), known.contiguous())

    def review(self, epoch: int) -> dict[str, float]:
        rng = np.random.default_rng((self.recipe.seed, epoch))
        healthy = self._choose([s.photo.healthy for s in self.samples], 0.65, rng)
        others = [
            not (s.outlined or s.photo.healthy)
            and (s.coarse or s.photo.diseased or any(s.photo.has))
            for s in self.samples
        ]
        seen = [
            detection
            for i in (*healthy, *self._choose(others, 0.35, rng))
            for detection in detections(i, self.samples[i], self._maps(self.samples[i]))
        ]
        recent = [row for row in self.surveyed if row[0] > epoch - _REMEMBERED_SURVEYS]
        self.surveyed = recent + [(epoch, *detection) for detection in seen]
        alarmed = {s.sample for s in seen if s.probability >= 0.5}.intersection(healthy)
        return self._score() | {"false_alarms": len(alarmed) / max(1, len(healthy))}

    def _choose(self, among: Sequence[bool], share: float, rng: np.random.Generator) -> list[int]:
        numbers = np.flatnonzero(among)
        if count := min(len(numbers), round(share * self.schedule.survey)):
            chances = by_detail([self.samples[i] for i in numbers])
            return rng.choice(numbers, count, replace=False, p=chances).tolist()
        return []

    def _maps(self, sample: Sample) -> np.ndarray:
        crop = sample.cached.crop(self.recipe.size)
        image = torch.from_numpy(even_light(crop))[None].permute(0, 3, 1, 2).to(self.device)
        return self.network(image)[0].float().sigmoid().contiguous().cpu().numpy() * crop.inside

    def _score(self) -> dict[str, float]:
        tallies = [
            [
                tally(found, mask > 127)
                for found, mask in zip(
                    self._maps(s), np.moveaxis(s.read_masks(), 2, 0), strict=True
                )
            ]
            for s in self.held_out
        ]
        if not tallies:
            return {}
        areas = area_under_curve(np.sum(tallies, axis=0))
        named = zip(LESIONS, areas.tolist(), strict=True)
        return {f"val_{name}": area for name, area in named if not np.isnan(area)}

"""Training the landmark network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from retigrade.models.lesions import DISC, FOVEA, LANDMARKS
from retigrade.retina.overview import locate, overview
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.samples import Sample, balanced
from retigrade.training.outlines.stage import Stage
from retigrade.training.outlines.views import Views

_SPREAD = 0.7  # of a landmark's target, in cells
_DISC_RADIUS = 0.078  # as a share of a 45 to 50 degree field
_MOST_SCORED = 100
# What a pair of landmarks must meet before the network is taught its own answer.
_SURE = 0.7
_MIRROR_TOLERANCE = 0.03
_APART = (0.22, 0.55)
_STEEPEST = 0.6


def landmark_loss(
    outputs: Sequence[Tensor], points: Tensor, in_view: Tensor, right: Tensor
) -> Tensor:
    """Cross-entropy of each output, over the labels that are not NaN."""
    places, *flags = (output.float() for output in outputs)
    cells = torch.arange(places.shape[-1], device=places.device) + 0.5
    offsets = (cells - points.nan_to_num()[..., None] * len(cells)) ** 2
    squared = offsets[:, :, 0, None, :] + offsets[:, :, 1, :, None]
    target = (-squared / (2 * _SPREAD**2)).flatten(2).softmax(dim=2)
    divergence = functional.kl_div(places.flatten(2).log_softmax(dim=2), target, reduction="none")
    loss = (divergence.sum(dim=2) * (in_view == 1)).mean()
    for logits, labels in zip(flags, (in_view, right), strict=True):
        loss += functional.binary_cross_entropy_with_logits(
            logits, labels.nan_to_num(), (~labels.isnan()).float()
        )
    return loss


class LandmarkStage(Stage):
    title = "landmarks"
    mixed_precision = False  # a CPU trains depthwise convolutions slower at 16 bits

    def __init__(self, network: nn.Module, samples: Sequence[Sample], recipe: OutlineRecipe):
        super().__init__(network, recipe.landmarks)
        self.recipe = recipe
        self.samples = [sample for sample in samples if sample.split == "train"]
        self.held_out = [sample for sample in samples if sample.split == "val"]
        self.views = Views(self.samples, recipe)

    def examples(self, epoch: int) -> Views:
        self.views.begin(epoch, {number: np.array(points) for number, points in self.surveyed})
        return self.views

    def loss(self, *batch: Tensor) -> Tensor:
        image, *labels = batch
        return landmark_loss(self.network(image.permute(0, 3, 1, 2)), *labels)

    def review(self, epoch: int) -> dict[str, float]:
        rng = np.random.default_rng((self.recipe.seed, epoch))
        unmarked = [i for i, sample in enumerate(self.samples) if not any(sample.photo.landmarks)]
        found = dict(self.surveyed)
        if count := min(len(unmarked), self.schedule.survey):
            chances = balanced([self.samples[i] for i in unmarked])
            for number in rng.choice(unmarked, count, replace=False, p=chances).tolist():
                found[number] = self._pseudo_label(self.samples[number])
        self.surveyed = [(number, points) for number, points in found.items() if points]
        return self._score() | {"self_taught": len(self.surveyed)}

    def _predict(self, sample: Sample) -> tuple[np.ndarray, np.ndarray, float]:
        """Points and their probabilities, for the crop and for its mirror image; and the side."""
        size = self.recipe.landmarks.size
        image = torch.from_numpy(overview(sample.cached.crop(size), size)).to(self.device)
        pair = torch.stack([image, image.flip(1)]).permute(0, 3, 1, 2)
        places, _, right = (output.float().cpu().numpy() for output in self.network(pair))
        points, sureness = zip(*map(locate, [*places[0], *places[1, ..., ::-1]]), strict=True)
        return np.reshape(points, (2, -1, 2)), np.array(sureness), float(right[0] - right[1])

    def _pseudo_label(self, sample: Sample) -> list[list[float]] | None:
        (points, mirrored), sureness, _ = self._predict(sample)
        across, down = points[DISC] - points[FOVEA]
        if (
            sureness.min() >= _SURE
            and np.abs(points - mirrored).max() <= _MIRROR_TOLERANCE
            and _APART[0] <= np.hypot(across, down) <= _APART[1]
            and abs(down) <= _STEEPEST * abs(across)
            and sample.photo.eye != ("left" if across > 0 else "right")
        ):
            return ((points + mirrored) / 2).tolist()
        return None

    def _score(self) -> dict[str, float]:
        marked = [sample for sample in self.held_out if all(sample.photo.landmarks)][:_MOST_SCORED]
        sided = [sample for sample in self.held_out if sample.photo.eye]
        sided = sided[:: max(1, len(sided) // _MOST_SCORED)]
        figures = {}
        if marked:
            errors = [self._predict(sample)[0].mean(axis=0) - sample.landmarks for sample in marked]
            within = (np.linalg.norm(errors, axis=2) <= _DISC_RADIUS).mean(axis=0)
            figures = {f"val_{name}": float(x) for name, x in zip(LANDMARKS, within, strict=True)}
        if sided:
            hits = [(self._predict(s)[2] > 0) == (s.photo.eye == "right") for s in sided]
            figures["val_side"] = float(np.mean(hits))
        return figures

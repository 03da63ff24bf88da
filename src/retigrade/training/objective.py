"""The total loss, PyT-SORD++'s Eq. 16, and how it and the learning rate change over a run.

`progress` runs from 0 to 1, so that a short run leaves its warm-up as a long one does.
"""

import math

from torch import Tensor

from retigrade.nn import losses
from retigrade.training.recipe import Loss


def ramp(progress: float, share: float) -> float:
    return min(1.0, progress / share) if share else 1.0


def learning_rate(progress: float, peak: float, final: float, warmup_share: float) -> float:
    """A linear warm-up, then half a cosine down to `final`."""
    if progress < warmup_share:
        return peak * progress / warmup_share
    annealed = (progress - warmup_share) / (1 - warmup_share)
    return final + (peak - final) * (1 + math.cos(math.pi * annealed)) / 2


def total_loss(
    logits: Tensor,
    embeddings: Tensor,
    grades: Tensor,
    class_weights: Tensor,
    settings: Loss,
    progress: float,
) -> dict[str, Tensor]:
    """`loss` and its three terms. Rows past the B grades are Fourier views of the first rows."""
    clean, views = logits[: len(grades)].float(), logits[len(grades) :]
    entropy = losses.balanced_cross_entropy(clean, grades, class_weights, settings.smoothing)
    contrast = losses.ordinal_contrast(
        embeddings[: len(grades)],
        grades,
        settings.contrast_kappa,
        settings.contrast_temperature,
        settings.contrast_normalised,
    )
    fourier = clean.new_zeros(())
    if len(views):
        fourier = losses.fourier_consistency(clean[: len(views)], views)
    auxiliary = settings.contrast_weight * contrast + settings.fourier_weight * fourier
    return {
        "loss": entropy + ramp(progress, settings.ramp_share) * auxiliary,
        "cross_entropy": entropy,
        "contrast": contrast,
        "fourier": fourier,
    }

"""The total loss, PyT-SORD++'s Eq. 16, and how it and the learning rate change over a run.

`progress` runs from 0 to 1, so that a short run leaves its warm-up as a long one does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retigrade.models import Task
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


def class_weights(labels: Tensor, task: Task, settings: Loss) -> Tensor:
    """From the train split's labels: (classes,), or (findings, 2) for absent and present."""
    beta, counts = settings.balance_beta, _counts(labels, task)
    if not task.multilabel:
        return losses.effective_number_weights(counts, beta)
    weights = torch.stack([losses.effective_number_weights(pair, beta) for pair in counts])
    if task.overall:
        weights[task.keys.index(task.overall)] *= settings.overall_weight
    return weights


def prior_logits(labels: Tensor, weights: Tensor, task: Task) -> Tensor:
    """The best answer, under the class weights, of a network that sees nothing."""
    shares = (weights * _counts(labels, task)).clamp_min(0.5).log()
    return shares[:, 1] - shares[:, 0] if task.multilabel else shares - shares.mean()


def _counts(labels: Tensor, task: Task) -> Tensor:
    if task.multilabel:
        return torch.stack([(labels == flag).sum(dim=0) for flag in (0, 1)], dim=1)
    return labels.bincount(minlength=len(task.classes))


@dataclass(frozen=True)
class Forward:
    """What a network gave for B photographs, followed by the Fourier views of the first ones."""

    logits: Tensor
    embeddings: Tensor
    groups: Sequence[Tensor] = ()  # z of each SatFormer block


def total_loss(
    forward: Forward, labels: Tensor, weights: Tensor, task: Task, settings: Loss, progress: float
) -> dict[str, Tensor]:
    """`loss`, and those of its terms that apply."""
    clean, views = forward.logits[: len(labels)].float(), forward.logits[len(labels) :].float()
    entropy = losses.finding_cross_entropy if task.multilabel else losses.balanced_cross_entropy
    terms = {"cross_entropy": entropy(clean, labels, weights, settings.smoothing)}
    auxiliary = clean.new_zeros(())
    if settings.contrast_weight and task.kind in ("ordinal", "binary"):
        terms["contrast"] = losses.ordinal_contrast(
            forward.embeddings[: len(labels)],
            labels,
            settings.contrast_kappa,
            settings.contrast_temperature,
            settings.contrast_normalised,
        )
        auxiliary = auxiliary + settings.contrast_weight * terms["contrast"]
    if len(views):
        pair = [clean[: len(views)], views]
        if task.multilabel:  # each finding is a choice between two classes
            pair = [torch.stack([torch.zeros_like(x), x], dim=-1).flatten(0, 1) for x in pair]
        terms["fourier"] = losses.fourier_consistency(*pair)
        auxiliary = auxiliary + settings.fourier_weight * terms["fourier"]
    if forward.groups and settings.lesion_share_weight:
        terms["grouping"] = losses.lesion_share_loss(forward.groups, settings.lesion_share)
        auxiliary = auxiliary + settings.lesion_share_weight * terms["grouping"]
    return {
        "loss": terms["cross_entropy"] + ramp(progress, settings.ramp_share) * auxiliary
    } | terms

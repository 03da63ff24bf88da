"""The total loss, PyT-SORD++'s Eq. 16, and how it and the learning rate change over a run.

`progress` runs from 0 to 1, so that a short run leaves its warm-up as a long one does.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retigrade.models import Task
from retigrade.nn import losses
from retigrade.training.recipe import Loss

_POOLED_PHOTOGRAPHS = 30  # added to each source, so that a label that it lacks stays possible
_TEMPERATURE = 2.0  # of distillation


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


def source_offsets(labels: Tensor, sources: Sequence[str], task: Task) -> dict[str, Tensor]:
    """For each source, what knowing it would add to the logits: its labels' log odds over all's.

    Given this for free, a network gains nothing by telling the cameras apart (Menon et al. 2021).
    """
    counts = _counts(labels, task).clamp_min(1)
    pooled = counts / counts.sum(dim=-1, keepdim=True)
    offsets = {}
    for source in dict.fromkeys(sources):
        own = _counts(labels[torch.tensor([each == source for each in sources])], task)
        ratio = (own / pooled + _POOLED_PHOTOGRAPHS).log()
        offsets[source] = ratio[:, 1] - ratio[:, 0] if task.multilabel else ratio - ratio.mean()
    return offsets


def _counts(labels: Tensor, task: Task) -> Tensor:
    if task.multilabel:
        return torch.stack([(labels == flag).sum(dim=0) for flag in (0, 1)], dim=1)
    return labels.bincount(minlength=len(task.classes))


@dataclass(frozen=True)
class Forward:
    """What a network gave for B photographs, followed by second views of the first ones."""

    logits: Tensor
    embeddings: Tensor
    groups: Sequence[Tensor] = ()  # z of each SatFormer block
    offsets: Tensor | float = 0.0  # of the B photographs' sources
    taught: Tensor | None = None  # a teacher's logits for the B photographs


def total_loss(
    forward: Forward, labels: Tensor, weights: Tensor, task: Task, settings: Loss, progress: float
) -> dict[str, Tensor]:
    """`loss`, and those of its terms that apply."""
    logits, count = forward.logits, len(labels)
    clean, views = logits[:count].float(), logits[count:].float()
    entropy = losses.finding_cross_entropy if task.multilabel else losses.balanced_cross_entropy
    terms = {"cross_entropy": entropy(clean + forward.offsets, labels, weights, settings.smoothing)}
    main = terms["cross_entropy"]
    if forward.taught is not None:
        taught = torch.cat([forward.taught, forward.taught[: len(views)]]).float()
        terms["distillation"] = losses.distillation(
            _as_choices(logits.float(), task), _as_choices(taught, task), temperature=_TEMPERATURE
        )
        main = main.lerp(terms["distillation"], settings.teacher_share)
    auxiliary = clean.new_zeros(())
    for name, weight, term in _auxiliary_terms(forward, clean, views, labels, task, settings):
        terms[name] = term
        auxiliary = auxiliary + weight * term
    return {"loss": main + ramp(progress, settings.ramp_share) * auxiliary} | terms


def _auxiliary_terms(
    forward: Forward, clean: Tensor, views: Tensor, labels: Tensor, task: Task, settings: Loss
) -> Iterator[tuple[str, float, Tensor]]:
    """Name, weight and value."""
    if settings.contrast_weight and task.kind in ("ordinal", "binary"):
        contrast = losses.ordinal_contrast(
            forward.embeddings[: len(labels)],
            labels,
            settings.contrast_kappa,
            settings.contrast_temperature,
            settings.contrast_normalised,
        )
        yield "contrast", settings.contrast_weight, contrast
    if len(views):
        first, second = _as_choices(clean[: len(views)], task), _as_choices(views, task)
        divergence = losses.fourier_consistency(first, second)
        if settings.consistency_weight:
            yield "consistency", settings.consistency_weight, divergence
        else:
            yield "fourier", settings.fourier_weight, divergence
    if forward.groups and settings.lesion_share_weight:
        grouping = losses.lesion_share_loss(forward.groups, settings.lesion_share)
        yield "grouping", settings.lesion_share_weight, grouping


def second_views(photographs: int, settings: Loss) -> int:
    """How many of a batch's photographs are seen twice."""
    if settings.consistency_weight:
        return photographs
    return math.ceil(settings.fourier_share * photographs) if settings.fourier_weight else 0


def _as_choices(logits: Tensor, task: Task) -> Tensor:
    """Each finding is a choice between two classes."""
    if not task.multilabel:
        return logits
    return torch.stack([torch.zeros_like(logits), logits], dim=-1).flatten(0, 1)

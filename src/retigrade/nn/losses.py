"""PyT-SORD++'s Eqs. 12, 13 and 15, Eq. 12 for findings, and a hold on SatFormer's groups."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from retigrade.models import UNKNOWN
from retigrade.nn.satformer.attention import membership


def effective_number_weights(counts: Tensor, beta: float) -> Tensor:
    """w_c of Eq. 12: (1 - beta) / (1 - beta^n_c), averaging 1 over the photographs counted.

    A class without photographs gets 0, and beta = 0 weighs all others alike.
    """
    weights = (1 - beta) / (1 - beta ** counts.double().clamp_min(1)) * (counts > 0)
    return (weights * counts.sum() / (weights * counts).sum()).float()


def balanced_cross_entropy(
    logits: Tensor, grades: Tensor, weights: Tensor, smoothing: float
) -> Tensor:
    """Eq. 12 with label smoothing, averaged over the batch.

    Each photograph is weighted by its true class. PyTorch's own `weight` would also weigh the
    smoothed targets, which pulls every prediction towards the rare classes.
    """
    each = F.cross_entropy(logits, grades, label_smoothing=smoothing, reduction="none")
    return (weights[grades] * each).mean()


def finding_cross_entropy(
    logits: Tensor, labels: Tensor, weights: Tensor, smoothing: float
) -> Tensor:
    """Eq. 12 for each of K findings, averaged over the known ones of the (B, K) labels.

    `weights` is (K, 2), for absent and present.
    """
    present, known = labels == 1, labels != UNKNOWN
    targets = present * (1 - smoothing) + smoothing / 2
    each = F.binary_cross_entropy_with_logits(logits, targets.to(logits), reduction="none")
    each = each * torch.where(present, weights[:, 1], weights[:, 0])
    return each[known].sum() / known.sum().clamp_min(1)


def lesion_share_loss(groups: Sequence[Tensor], target: float) -> Tensor:
    """The squared distance of each block's lesion share from `target`, given its (B, N) z.

    The share is the whole batch's, so one photograph can have more lesion tokens than another.
    """
    return torch.stack([(membership(z).mean() - target).square() for z in groups]).mean()


def ordinal_contrast(
    embeddings: Tensor, grades: Tensor, kappa: float, temperature: float, normalise: bool
) -> Tensor:
    """Eq. 13 on (B, d) embeddings. `normalise` divides each anchor's term by its sum of w_ij."""
    if len(grades) < 2:
        return embeddings.sum() * 0
    with torch.autocast(embeddings.device.type, enabled=False):
        z = F.normalize(embeddings.float(), dim=1)
        itself = torch.eye(len(grades), dtype=torch.bool, device=z.device)
        similarity = (z @ z.T / temperature).masked_fill(itself, -torch.inf)
        log_shares = similarity.log_softmax(dim=1).masked_fill(itself, 0)
        log_weights = -kappa * (grades[:, None] - grades).abs().float()
        log_weights = log_weights.masked_fill(itself, -torch.inf)
        weights = log_weights.softmax(dim=1) if normalise else log_weights.exp()
        return -(weights * log_shares).sum(dim=1).mean()


def fourier_consistency(logits: Tensor, perturbed_logits: Tensor) -> Tensor:
    """Eq. 15: KL(pi || pi') + KL(pi' || pi), averaged over the batch."""
    clean, perturbed = logits.float().log_softmax(1), perturbed_logits.float().log_softmax(1)
    return ((clean.exp() - perturbed.exp()) * (clean - perturbed)).sum(dim=1).mean()


def distillation(logits: Tensor, teacher_logits: Tensor, temperature: float) -> Tensor:
    """KL(teacher || student) of softened answers, at the gradient's scale (Hinton et al. 2015)."""
    student, teacher = ((x / temperature).log_softmax(1) for x in (logits, teacher_logits))
    return temperature**2 * F.kl_div(student, teacher, reduction="batchmean", log_target=True)

"""The three terms of PyT-SORD++'s objective: Eqs. 12, 13 and 15."""

import torch
from torch import Tensor
from torch.nn import functional as F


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

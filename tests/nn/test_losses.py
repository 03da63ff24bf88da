"""Eqs. 12, 13, 15 and 16 against loops over Python floats."""

import math

import pytest
import torch

from retigrade.models import RETINOPATHY, UNKNOWN, Task
from retigrade.nn import losses
from retigrade.training.objective import Forward, class_weights, learning_rate, total_loss
from retigrade.training.recipe import Loss

GRADES = [0, 0, 1, 4, 2, 3]
WEIGHTS = [0.5, 1.0, 1.5, 2.0, 3.0]


def random(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def softmax(row):
    return [math.exp(x) / sum(math.exp(y) for y in row) for x in row]


def cross_entropy(logits, smoothing):
    total = 0
    for row, grade in zip(logits.tolist(), GRADES, strict=True):
        for c, p in enumerate(softmax(row)):
            total -= WEIGHTS[grade] * ((1 - smoothing) * (c == grade) + smoothing / 5) * math.log(p)
    return total / len(GRADES)


def contrast(embeddings, kappa, tau, normalise):
    z = [[x / math.hypot(*row) for x in row] for row in embeddings.tolist()]
    total = 0
    for i, anchor in enumerate(z):
        others = [j for j in range(len(z)) if j != i]
        shares = softmax(
            [sum(a * b for a, b in zip(anchor, z[j], strict=True)) / tau for j in others]
        )
        weights = [math.exp(-kappa * abs(GRADES[i] - GRADES[j])) for j in others]
        term = -sum(w * math.log(share) for w, share in zip(weights, shares, strict=True))
        total += term / sum(weights) if normalise else term
    return total / len(z)


def symmetric_kl(first, second):
    total = 0
    for one, other in zip(first.tolist(), second.tolist(), strict=True):
        for p, q in zip(softmax(one), softmax(other), strict=True):
            total += p * math.log(p / q) + q * math.log(q / p)
    return total / len(first)


def test_effective_number_weights():
    counts = [1000, 100, 0, 1]
    weights = losses.effective_number_weights(torch.tensor(counts), 0.99).tolist()
    effective = [sum(0.99**k for k in range(n)) for n in counts]
    assert weights[2] == 0
    assert weights[1] / weights[0] == pytest.approx(effective[0] / effective[1])
    assert weights[3] / weights[0] == pytest.approx(effective[0])
    assert sum(w * n for w, n in zip(weights, counts, strict=True)) == pytest.approx(sum(counts))
    assert losses.effective_number_weights(torch.tensor([9, 1]), 0).tolist() == [1, 1]


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_equation_12(smoothing):
    logits = random(6, 5)
    found = losses.balanced_cross_entropy(
        logits, torch.tensor(GRADES), torch.tensor(WEIGHTS), smoothing
    )
    assert found.item() == pytest.approx(cross_entropy(logits, smoothing), rel=1e-5)


@pytest.mark.parametrize("normalise", [False, True])
def test_equation_13(normalise):
    embeddings = random(6, 4).requires_grad_()
    found = losses.ordinal_contrast(embeddings, torch.tensor(GRADES), 0.7, 0.2, normalise)
    assert found.item() == pytest.approx(contrast(embeddings, 0.7, 0.2, normalise), rel=1e-5)
    found.backward()
    assert embeddings.grad.isfinite().all()


def test_the_contrast_of_one_photograph_is_zero():
    assert losses.ordinal_contrast(random(1, 4), torch.tensor([2]), 1, 0.1, True) == 0


def test_equation_15():
    first, second = random(6, 5), random(6, 5, seed=1)
    expected = symmetric_kl(first, second)
    assert losses.fourier_consistency(first, second).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("progress", "ramp"), [(0, 0), (0.025, 0.25), (0.1, 1), (0.9, 1)])
def test_equation_16_with_its_ramps(progress, ramp):
    logits, embeddings = random(8, 5), random(8, 4, seed=1)
    settings = Loss(smoothing=0.1, contrast_normalised=False)
    forward, weights = Forward(logits, embeddings), torch.tensor(WEIGHTS)
    terms = total_loss(forward, torch.tensor(GRADES), weights, RETINOPATHY, settings, progress)
    expected = cross_entropy(logits[:6], 0.1) + ramp * (
        0.15 * contrast(embeddings[:6], 1, 0.1, False) + 0.3 * symmetric_kl(logits[:2], logits[6:])
    )
    assert terms["loss"].item() == pytest.approx(expected, rel=1e-5)


def test_an_unknown_finding_is_left_out_of_the_loss_and_of_the_weights():
    task = Task(kind="multilabel", classes=("a", "b"))
    labels = torch.tensor([[1, UNKNOWN], [0, 1], [0, UNKNOWN], [0, 0]])
    weights = class_weights(labels, task, Loss(balance_beta=1 - 1e-9))  # nearly 1 / count
    torch.testing.assert_close(weights, torch.tensor([[2 / 3, 2], [1, 1]]))
    logits = random(4, 2).requires_grad_()
    loss = total_loss(Forward(logits, logits), labels, weights, task, Loss(smoothing=0), 1)["loss"]
    p = logits.sigmoid()
    each = [-2 * p[0, 0].log(), *(-2 / 3 * (1 - p[1:, 0]).log()), -p[1, 1].log()]
    assert loss.item() == pytest.approx((sum(each) - (1 - p[3, 1]).log()).item() / 6)
    loss.backward()
    assert torch.equal(logits.grad == 0, labels == UNKNOWN)


def test_the_rate_warms_up_and_then_follows_pytorch_s_cosine():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.5e-4)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=45, eta_min=1e-6)
    assert learning_rate(2 / 50, 1.5e-4, 1e-6, 0.1) == pytest.approx(0.6e-4)
    for epoch in range(5, 51):
        assert learning_rate(epoch / 50, 1.5e-4, 1e-6, 0.1) == pytest.approx(
            cosine.get_last_lr()[0]
        )
        optimizer.step()
        cosine.step()

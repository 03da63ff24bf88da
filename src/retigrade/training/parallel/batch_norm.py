"""Batch normalisation over the batch of all processes together.

PyTorch's SyncBatchNorm does not run on a CPU, and converting a network to it drops the activations
that timm keeps inside its norm layers. So the layers stay, and the function that they call changes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class WholeBatchNorm(TorchFunctionMode):
    """A context for a forward pass. A process whose share is only a stand-in is not `counted`."""

    def __init__(self, counted: bool) -> None:
        super().__init__()
        self.counted = counted

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return (self._batch_norm if func is F.batch_norm else func)(*args, **(kwargs or {}))

    def _batch_norm(
        self,
        x: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None,
        bias: Tensor | None,
        training: bool,
        momentum: float,
        eps: float,
    ) -> Tensor:
        if not training:
            return F.batch_norm(x, running_mean, running_var, weight, bias, False, momentum, eps)
        count, mean, variance = _statistics(x.detach().float(), self.counted)
        if running_mean is not None and running_var is not None:
            running_mean.lerp_(mean, momentum)
            running_var.lerp_(variance * count / (count - 1).clamp_min(1), momentum)
        weight = torch.ones_like(mean) if weight is None else weight
        bias = torch.zeros_like(mean) if bias is None else bias
        return _Normalise.apply(x, weight, bias, mean, variance, self.counted / count, eps)


def _statistics(x: Tensor, counted: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Count, mean and biased variance of each channel of (B, C, ...), over all processes."""
    mean = x.mean(_other_axes(x))
    variance = (x - _by_channel(mean, x)).square_().mean(_other_axes(x))
    own = torch.stack([torch.full_like(mean, counted * x.numel() / len(mean)), mean, variance])
    shares = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(shares, own)
    counts, means, variances = torch.stack(shares, dim=1)
    count = counts.sum(dim=0)
    mean = (counts * means).sum(dim=0) / count
    return count, mean, (counts * (variances + (means - mean).square())).sum(dim=0) / count


class _Normalise(torch.autograd.Function):
    """`influence` is the weight of each of this process's values in the statistics."""

    @staticmethod
    def forward(
        context: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        mean: Tensor,
        variance: Tensor,
        influence: Tensor,
        eps: float,
    ) -> Tensor:
        context.save_for_backward(x, weight, mean, (variance + eps).rsqrt(), influence)
        return F.batch_norm(x, mean, variance, weight, bias, training=False, eps=eps)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, inverse_deviation, influence = context.saved_tensors
        gradient = gradient.float()
        normalised = (x - _by_channel(mean, x)).mul_(_by_channel(inverse_deviation, x))
        of_bias, of_weight = (g.sum(_other_axes(x)) for g in (gradient, gradient * normalised))
        sums = torch.stack([of_bias, of_weight])
        distributed.all_reduce(sums)
        shift, stretch = (_by_channel(total * influence, x) for total in sums)
        of_x = normalised.mul_(-stretch).add_(gradient).sub_(shift)
        of_x.mul_(_by_channel(weight * inverse_deviation, x))
        return of_x.to(x.dtype), of_weight, of_bias, None, None, None, None


def _other_axes(x: Tensor) -> tuple[int, ...]:
    return (0, *range(2, x.ndim))


def _by_channel(values: Tensor, x: Tensor) -> Tensor:
    return values.view(-1, *[1] * (x.ndim - 2))

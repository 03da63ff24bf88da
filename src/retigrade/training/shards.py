"""One batch over several processes, with the losses and the statistics of the whole.

Lightning's sampler pads a batch with repeats, and its losses would each see one shard. Its batch
normalisation needs GPUs, and drops the activations that timm keeps inside its norm layers.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


@dataclass(frozen=True)
class Shard:
    """Photographs are dealt in turn, which also spreads the first ones' second views evenly."""

    rank: int = 0
    world_size: int = 1

    def of(self, total: int) -> range:
        return range(self.rank, total, self.world_size)


def gather_batch(module: LightningModule, rows: Tensor, photographs: int, views: int = 0) -> Tensor:
    """The whole batch's rows, in a single process's order, from each process's own.

    Every process goes on to compute the same loss. The gathering sums its gradient over the
    processes, and DDP's average undoes that.
    """
    shard = Shard(module.global_rank, module.trainer.world_size)
    if shard.world_size == 1:
        return rows
    first, second = math.ceil(photographs / shard.world_size), math.ceil(views / shard.world_size)
    own_first, own_second = len(shard.of(photographs)), len(shard.of(views))
    padded = rows.new_zeros(first + second, *rows.shape[1:], dtype=torch.float32)
    padded[:own_first] = rows[:own_first]
    padded[first : first + own_second] = rows[own_first : own_first + own_second]
    whole = _all_gather(module, padded).transpose(0, 1).flatten(0, 1)
    return torch.cat([whole[:photographs], whole[first * shard.world_size :][:views]])


def _all_gather(module: LightningModule, values: Tensor) -> Tensor:
    return module.trainer.strategy.all_gather(values, sync_grads=values.requires_grad)


class SyncBatchNorm(TorchFunctionMode):
    """In this context, batch normalisation takes its statistics over all processes.

    A process with an `empty` shard runs on a stand-in, which has no part in them.
    """

    def __init__(self, module: LightningModule, empty: bool) -> None:
        super().__init__()
        self.module, self.empty = module, empty

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is F.batch_norm and kwargs and kwargs["training"]:
            return self._batch_norm(*args, **kwargs)
        return func(*args, **(kwargs or {}))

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
        values = x.float()
        count, mean, variance = self._statistics(values)
        if running_mean is not None and running_var is not None:
            with torch.no_grad():
                running_mean.lerp_(mean, momentum)
                running_var.lerp_(variance * count / (count - 1).clamp_min(1), momentum)
        scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
        shift = (0 if bias is None else bias) - mean * scale
        by_channel = (-1, *[1] * (x.ndim - 2))
        return torch.addcmul(shift.view(by_channel), values, scale.view(by_channel)).to(x.dtype)

    def _statistics(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Count, mean and biased variance of each channel of (B, C, ...)."""
        variance, mean = torch.var_mean(x, (0, *range(2, x.ndim)), correction=0)
        count = torch.full_like(mean, 0 if self.empty else x.numel() / len(mean))
        own = torch.stack([count, mean, variance])
        counts, means, variances = _all_gather(self.module, own).unbind(dim=1)
        count = counts.sum(dim=0)
        mean = (counts * means).sum(dim=0) / count
        return count, mean, (counts * (variances + (means - mean).square())).sum(dim=0) / count

"""A process's share of a batch, and the way back from the shares to the whole."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Share:
    """Photographs are dealt in turn, which also spreads the first ones' Fourier views evenly."""

    rank: int = 0
    processes: int = 1

    def of(self, total: int) -> range:
        return range(self.rank, total, self.processes)

    def gather(self, rows: Tensor, photographs: int, views: int = 0) -> Tensor:
        """The whole batch's rows, in a single process's order, from each process's own.

        Every process goes on to compute the same loss, and passes its gradient back through its own
        rows only. DDP then averages what should be summed, so the gradient is scaled to make up.
        """
        if self.processes == 1:
            return rows
        rows = rows.float()
        rows = rows.detach() + self.processes * (rows - rows.detach())
        first, second = (math.ceil(total / self.processes) for total in (photographs, views))
        clean, perturbed = len(self.of(photographs)), len(self.of(views))
        own = rows.new_zeros(first + second, *rows.shape[1:])
        own[:clean] = rows[:clean]
        own[first : first + perturbed] = rows[clean : clean + perturbed]
        shares = [torch.empty_like(own) for _ in range(self.processes)]
        distributed.all_gather(shares, own.detach())
        shares[self.rank] = own
        whole = torch.stack(shares, dim=1).flatten(0, 1)
        return torch.cat([whole[:photographs], whole[first * self.processes :][:views]])

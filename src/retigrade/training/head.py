"""A classifier that trains on standardised embeddings, and ends as a plain linear layer.

Averaged tokens differ little from one retina to the next, beside a large part that all share. A
linear layer on them learns slowly, and in a short run never fits the rarer findings.
"""

import torch
from torch import Tensor, nn

_BIAS_RATE = 10  # centred inputs leave all of a class's rarity to its bias, which must move fast


class StandardisedHead(nn.Module):
    def __init__(self, width: int, prior_logits: Tensor) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(width, affine=False, momentum=0.05)
        self.weight = nn.Parameter(torch.zeros(len(prior_logits), width))
        self.bias = nn.Parameter(prior_logits / _BIAS_RATE)

    def forward(self, embeddings: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            return self.norm(embeddings.float()) @ self.weight.T + _BIAS_RATE * self.bias

    @torch.no_grad()
    def fold_into(self, layer: nn.Linear) -> None:
        """Make `layer` compute what this head computes in eval mode."""
        assert self.norm.running_mean is not None
        assert self.norm.running_var is not None
        layer.weight.copy_(self.weight / (self.norm.running_var + self.norm.eps).sqrt())
        layer.bias.copy_(_BIAS_RATE * self.bias - (layer.weight * self.norm.running_mean).sum(1))

"""Which micro tokens raise the odds of a referral: gradient times activation, at the stem.

Cross-attention spreads what one lesion says over every token, so the class map glows all over a
diseased eye. The gradient follows that back to its source. Its computation is recorded here as
plain operations, which export to ONNX, so that maps need no PyTorch.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch._decomp import core_aten_decompositions
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from retigrade.nn.pytsord.model import PytSord
from retigrade.nn.pytsord.spots import SpotStem
from retigrade.nn.readout import Readout


class _AfterStem(nn.Module):
    def __init__(self, network: PytSord) -> None:
        super().__init__()
        self.network = network

    def forward(self, micro: Tensor, priors: Tensor) -> Tensor:
        return self.network.forward_head(self.network.relate(micro, priors))


def referral_odds(logits: Tensor, healthy: int) -> Tensor:
    """The log odds of the classes after the first `healthy`; with none healthy, of any output."""
    if not healthy:
        return logits.logsumexp(dim=1)
    return logits[:, healthy:].logsumexp(dim=1) - logits[:, :healthy].logsumexp(dim=1)


class Evidence:
    """Maps the stem's (B, d, h, w) and the priors to (B, 1, h, w), all at the example's shapes."""

    def __init__(self, network: PytSord, healthy: int, micro: Tensor, priors: Tensor) -> None:
        self._network = network
        after_stem = _AfterStem(network)

        def evidence(weights: dict[str, Tensor], micro: Tensor, priors: Tensor) -> Tensor:
            unusual = micro - micro.mean(dim=(2, 3), keepdim=True)
            # Unread patches hold the mean token. In a diseased eye that alone saturates the odds.
            point = unusual if isinstance(network.stem, SpotStem) else micro
            logits = torch.func.functional_call(after_stem, weights, (point, priors))
            (slope,) = torch.autograd.grad(referral_odds(logits, healthy).sum(), point)
            return (slope * unusual).sum(dim=1, keepdim=True)

        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
            trace = make_fx(evidence, _decompositions())
            self._graph = trace(self._weights(), micro.detach().requires_grad_(), priors)
        self._graph.graph.eliminate_dead_code()
        self._graph.recompile()

    def _weights(self) -> dict[str, Tensor]:
        """They are inputs of the recording, so that an export holds each once, under its name."""
        named = self._network.named_parameters(prefix="network")
        return {name: p for name, p in named if not name.startswith("network.stem.")}

    def __call__(self, micro: Tensor, priors: Tensor) -> Tensor:
        return self._graph(self._weights(), micro, priors)


class ReadoutWithEvidence(Readout):
    """PyT-SORD++ with a fourth output, (1, 1, h, w): the evidence in a batch's first photograph.

    For a batch of any size, the export would take several times as long.
    """

    outputs = (*Readout.outputs, "evidence")

    def __init__(self, network: PytSord, healthy: int, image: Tensor, priors: Tensor) -> None:
        super().__init__(network)
        micro = network.micro_tokens(image[:1], priors[:1])
        self._evidence = Evidence(network, healthy, micro, priors[:1])

    def forward(self, image: Tensor, priors: Tensor | None = None) -> tuple[Tensor, ...]:
        assert priors is not None
        micro = self.network.micro_tokens(image, priors)
        features = self.network.relate(micro, priors)
        evidence = self._evidence(micro[:1], priors[:1])
        return *self._heads(features), self._class_map(features), evidence


def _decompositions() -> dict[Any, Any]:
    """ONNX has no backward operations. PyTorch rewrites all that are needed but one."""
    own = {torch.ops.aten.convolution_backward.default: _convolution_backward}
    return core_aten_decompositions() | own


def _convolution_backward(
    gradient: Tensor,
    image: Tensor,
    weight: Tensor,
    bias_shape: object,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: object,
    groups: int,
    wanted: object,
) -> tuple[Tensor, None, None]:
    """To the input alone, of a convolution whose strides cover it exactly."""
    return F.conv_transpose2d(gradient, weight, None, stride, padding, 0, groups), None, None

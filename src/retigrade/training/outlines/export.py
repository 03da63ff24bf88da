"""A lesion model's ONNX files, and the proof that they compute what the eager networks do."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from retigrade.grading.session import open_session
from retigrade.nn.export import to_onnx
from retigrade.training.export import mismatch

_TOLERANCE = 2e-3  # of an output's largest value, or of 1


class _Exported(nn.Module):
    def __init__(self, network: nn.Module, probabilities: bool) -> None:
        super().__init__()
        self.network, self.probabilities = network, probabilities

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(image)
        return (outputs.sigmoid(),) if self.probabilities else outputs


def export(network: nn.Module, image: np.ndarray, file: Path, outputs: list[str]) -> None:
    """Write `file` for inputs of the shape of `image`. A lone output becomes probabilities."""
    exported = _Exported(network, len(outputs) == 1).cpu()
    exported.to(memory_format=torch.contiguous_format)
    example = torch.from_numpy(np.ascontiguousarray(image))
    onnx.save(to_onnx(exported, (example,), outputs, half=True, any_batch=False), file)
    with torch.no_grad():
        expected = [output.numpy() for output in exported(example)]
    found = open_session(file).run(outputs, {"image": example.numpy()})
    for name, eager, graph in zip(outputs, expected, found, strict=True):
        error = np.abs(eager - graph).max()
        if not error <= _TOLERANCE * max(1, np.abs(eager).max()):
            raise mismatch(name, error)

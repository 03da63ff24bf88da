"""The networks to ONNX and back, and the proof that both forms compute the same."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnxscript.ir.passes import common as passes
from torch import Tensor, nn

from retigrade.errors import RetigradeError
from retigrade.grading.session import open_session
from retigrade.training.graph_edits import name_cast_types, store_at_16_bits
from retigrade.training.trainer import hushed

_TOLERANCE = 2e-3  # of an output's largest value, or of 1


class _Exported(nn.Module):
    def __init__(self, network: nn.Module, probabilities: bool) -> None:
        super().__init__()
        self.network, self.probabilities = network, probabilities

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(image)
        return (outputs.sigmoid(),) if self.probabilities else outputs


def export(network: nn.Module, image: np.ndarray, file: Path, outputs: list[str]) -> None:
    """Write `file` for inputs of the shape of `image`, and check it on that.

    A lone output becomes probabilities. Matrices are stored at 16 bits, and computed with at 32.
    """
    exported = _Exported(network, len(outputs) == 1).cpu().eval()
    exported.to(memory_format=torch.contiguous_format)
    halved = {name: weight for name, weight in exported.named_parameters() if weight.ndim > 1}
    for weight in halved.values():
        weight.data = weight.data.half().float()
    example = torch.from_numpy(np.ascontiguousarray(image))
    with hushed("torch", "torch.onnx", "onnxscript", "onnx_ir"):
        program = torch.onnx.export(
            exported,
            (example,),
            input_names=["image"],
            output_names=outputs,
            dynamo=True,
            optimize=False,  # folding would cost the weights their names, which --init needs
            verbose=False,
        )
    assert program is not None
    passes.RemoveUnusedNodesPass()(program.model)
    passes.ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's paths
    model = program.model_proto
    name_cast_types(model.graph)
    store_at_16_bits(model.graph, set(halved))
    onnx.save(model, file)
    with torch.no_grad():
        expected = [output.numpy() for output in exported(example)]
    found = open_session(file).run(outputs, {"image": example.numpy()})
    for name, eager, graph in zip(outputs, expected, found, strict=True):
        error = np.abs(eager - graph).max()
        if not error <= _TOLERANCE * max(1, np.abs(eager).max()):
            raise RetigradeError(
                f"The exported model's {name} differs from the eager one's by {error:.3g}, so no "
                "model was written. Upgrade torch, onnxscript and onnxruntime, and repeat the "
                "command: finished epochs are kept."
            )

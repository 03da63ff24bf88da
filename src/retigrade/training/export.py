"""A grader's ONNX file, and the proof that it computes what the eager network does."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from retigrade.errors import RetigradeError
from retigrade.grading import EXPLAIN, Runtime
from retigrade.models import Preprocessing, Task
from retigrade.nn.export import run_with_margins, to_onnx, with_evidence
from retigrade.nn.graph_edits import put_behind_switch
from retigrade.nn.readout import Readout
from retigrade.retina import Crop, network_image, network_priors

_TOLERANCE = 1e-3  # of an output's largest value, or of 1
_TIE = 1e-4  # a token that is nearer to the line may be rounded to either side of it
_AFTER_TIE = 0.05


def export(
    readout: Readout,
    preprocessing: Preprocessing,
    crops: Sequence[Crop],
    file: Path,
    half: bool,
    task: Task | None = None,
) -> None:
    """Write `file`, and check it on `crops`. Evidence maps need a `task`."""
    readout.eval()
    # Traced at a batch of two, since one would be taken for a constant.
    example = input_tensors(readout, preprocessing, [crops[0], crops[-1]])
    if task:
        readout = with_evidence(readout, task, example)
    model = to_onnx(readout, example, readout.outputs, half=half, any_batch=True)
    if "evidence" in readout.outputs:
        put_behind_switch(model.graph, "evidence", EXPLAIN)
    onnx.save(model, file)
    check_export(readout, Runtime(file, preprocessing), preprocessing, crops)


def input_tensors(
    readout: Readout, preprocessing: Preprocessing, crops: Sequence[Crop]
) -> tuple[torch.Tensor, ...]:
    makers = (network_image, network_priors) if readout.takes_priors else (network_image,)
    return tuple(
        torch.from_numpy(np.stack([make(crop, preprocessing) for crop in crops])) for make in makers
    )


def check_export(
    readout: Readout, runtime: Runtime, preprocessing: Preprocessing, crops: Sequence[Crop]
) -> None:
    """Compare every output, for two crops alone and for all together.

    One crop may differ, if rounding can have tipped one of the network's choices.
    """
    excused: set[int] = set()
    everyone = list(range(len(crops)))
    for batch in (everyone[:1], everyone[1:2] or everyone, everyone):
        chosen = [crops[i] for i in batch]
        eager, margins = run_with_margins(readout, *input_tensors(readout, preprocessing, chosen))
        exported = runtime.run(chosen, evidence=True)
        for name, expected, found in zip(readout.outputs, eager, exported, strict=False):
            errors = np.abs(expected.numpy() - found).reshape(len(expected), -1).max(axis=1)
            scale = max(1.0, expected.abs().max().item())
            for row in np.flatnonzero(~(errors <= _TOLERANCE * scale)):
                excused.add(batch[row])
                tied = any((z[row].abs() < _TIE).any() for z in margins)
                # One token's cell of the map may change wholly, and their average only a little.
                small = errors[row] < (
                    np.inf if name in ("class_map", "evidence") else _AFTER_TIE * scale
                )
                if len(excused) > 1 or not (tied and small):
                    raise mismatch(name, errors[row])


def mismatch(output: str, error: float) -> RetigradeError:
    return RetigradeError(
        f"The exported model's {output} differs from the eager one's by {error:.3g}, so no model "
        "was written. Upgrade torch, onnxscript and onnxruntime, and repeat the command: finished "
        "epochs are kept."
    )

"""An eager network to ONNX, and the proof that both compute the same."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxscript.ir.passes import common as passes

from retigrade.errors import RetigradeError
from retigrade.grading import EXPLAIN, Outputs, Runtime
from retigrade.models import Preprocessing, Task
from retigrade.nn import recorded_groups
from retigrade.nn.pytsord.evidence import ReadoutWithEvidence
from retigrade.nn.pytsord.spots import SpotStem
from retigrade.nn.readout import Readout
from retigrade.retina import Crop, network_image, network_priors
from retigrade.training.graph_edits import name_cast_types, put_behind_switch, store_at_16_bits
from retigrade.training.trainer import hushed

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
) -> Runtime:
    """Write `file`, check it on `crops`, and return it loaded.

    With `half`, the network's matrices are rounded to 16 bits and stored so. It still computes
    at 32. Vectors stay as they are: they weigh nothing, and a variance may not fit.
    With a `task`, PyT-SORD++ also gives the evidence for a referral.
    """
    readout.eval()
    halved = {name: p for name, p in readout.named_parameters() if half and p.ndim > 1}
    for parameter in halved.values():
        parameter.data = parameter.data.half().float()
    # Traced at a batch of two, since one would be taken for a constant.
    example = input_tensors(readout, preprocessing, [crops[0], crops[-1]])
    outputs: Sequence[str] = Outputs._fields[:3]
    if task and readout.takes_priors:
        healthy = 0 if task.multilabel else task.refer_from or 0
        readout = ReadoutWithEvidence(readout.network, healthy, *example).eval()
        outputs = Outputs._fields
    with hushed("torch", "torch.onnx", "onnxscript", "onnx_ir"), _unfused(readout):
        try:
            program = torch.onnx.export(
                readout,
                example,
                input_names=["image", "priors"][: len(example)],
                output_names=outputs,
                dynamic_shapes=[{0: "batch"} for _ in example],
                dynamo=True,
                optimize=False,  # folding would cost the weights their names, which --init needs
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise RetigradeError(
                f"PyTorch cannot export this network to ONNX: {error.__cause__ or error}\n"
                "Choose another --arch or --stem."
            ) from error
    assert program is not None
    passes.CommonSubexpressionEliminationPass()(program.model)  # half the nodes: it loads sooner
    passes.RemoveUnusedNodesPass()(program.model)
    passes.ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's paths
    model = program.model_proto
    name_cast_types(model.graph)
    store_at_16_bits(model.graph, set(halved))
    if "evidence" in outputs:
        put_behind_switch(model.graph, "evidence", EXPLAIN)
    onnx.save(model, file)
    runtime = Runtime(file, preprocessing)
    check_export(readout, runtime, preprocessing, crops)
    return runtime


@contextmanager
def _unfused(readout: Readout) -> Iterator[None]:
    """The exporter cannot translate the fused attention of some of timm's layers, as in Twins."""
    fused: list[Any] = [part for part in readout.modules() if getattr(part, "fused_attn", False)]
    for part in fused:
        part.fused_attn = False
    try:
        yield
    finally:
        for part in fused:
            part.fused_attn = True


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

    One crop may differ, if rounding can have moved one of its tokens to SatFormer's other group,
    or out of the patches that are read.
    """
    excused: set[int] = set()
    everyone = list(range(len(crops)))
    for batch in (everyone[:1], everyone[1:2] or everyone, everyone):
        chosen = [crops[i] for i in batch]
        inputs = input_tensors(readout, preprocessing, chosen)
        with torch.no_grad(), recorded_groups(readout) as groups:
            eager = readout(*inputs)
        stems = (part for part in readout.modules() if isinstance(part, SpotStem))
        margins = [*groups, *(stem.margins(*inputs) for stem in stems)]
        exported = runtime.run(chosen, evidence=True)
        for name, expected, found in zip(Outputs._fields, eager, exported, strict=False):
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
                    raise RetigradeError(
                        f"The exported model's {name} differs from the eager one's by "
                        f"{errors[row]:.3g}, so no model was written. Upgrade torch, onnxscript "
                        "and onnxruntime, and repeat the command: finished epochs are kept."
                    )

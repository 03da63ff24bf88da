"""A network as an ONNX graph that keeps its weights' names, so that they can be read back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from onnxscript.ir.passes import common as passes
from torch import Tensor, nn

from retigrade.errors import RetigradeError
from retigrade.models import Task
from retigrade.nn.graph_edits import name_cast_types, store_at_16_bits
from retigrade.nn.pytsord.evidence import ReadoutWithEvidence
from retigrade.nn.pytsord.model import PytSord
from retigrade.nn.pytsord.spots import SpotStem
from retigrade.nn.readout import Readout
from retigrade.nn.satformer.attention import recorded_groups
from retigrade.reporter import quiet_loggers


def to_onnx(
    module: nn.Module,
    example: tuple[Tensor, ...],
    outputs: Sequence[str],
    *,
    half: bool,
    any_batch: bool,
) -> onnx.ModelProto:
    """With `half`, the module's matrices are rounded to 16 bits, and stored so.

    The graph still computes at 32. Vectors stay as they are: they weigh nothing, and a variance
    may not fit.
    """
    halved = {name: p for name, p in module.named_parameters() if half and p.ndim > 1}
    for parameter in halved.values():
        parameter.data = parameter.data.half().float()
    with quiet_loggers("torch", "torch.onnx", "onnxscript", "onnx_ir"), _unfused(module):
        try:
            program = torch.onnx.export(
                module.eval(),
                example,
                input_names=["image", "priors"][: len(example)],
                output_names=outputs,
                dynamic_shapes=[{0: "batch"} for _ in example] if any_batch else None,
                dynamo=True,
                optimize=False,  # folding would cost the weights their names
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
    return model


@contextmanager
def _unfused(module: nn.Module) -> Iterator[None]:
    """The exporter cannot translate the fused attention of some of timm's layers, as in Twins."""
    fused: list[Any] = [part for part in module.modules() if getattr(part, "fused_attn", False)]
    for part in fused:
        part.fused_attn = False
    try:
        yield
    finally:
        for part in fused:
            part.fused_attn = True


def with_evidence(readout: Readout, task: Task, example: Sequence[Tensor]) -> Readout:
    """PyT-SORD++ also gives the evidence for a referral. Other networks stay as they are."""
    if not isinstance(readout.network, PytSord):
        return readout
    healthy = 0 if task.multilabel else task.refer_from or 0
    return ReadoutWithEvidence(readout.network, healthy, *example).eval()


@torch.no_grad()
def run_with_margins(readout: Readout, *inputs: Tensor) -> tuple[Sequence[Tensor], list[Tensor]]:
    """The outputs, and (B, N) distances from each choice that rounding could tip.

    Those are a token's group in SatFormer, and whether a patch is among those that are read.
    """
    with recorded_groups(readout) as groups:
        outputs = readout(*inputs)
    stems = (part for part in readout.modules() if isinstance(part, SpotStem))
    return outputs, [*groups, *(stem.margins(*inputs) for stem in stems)]

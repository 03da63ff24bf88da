"""The lesion network in 8-bit integers, in which a CPU runs it about twice as fast."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime import quantization

from retigrade.reporter import quiet_loggers
from retigrade.retina import Crop
from retigrade.retina.illumination import even_light

_LOGIT = np.float32(9)  # the 256 steps are spent within this, where probabilities still differ


class _Images(quantization.CalibrationDataReader):
    def __init__(self, crops: Iterable[Crop]) -> None:
        self._feeds = ({"image": even_light(crop).transpose(2, 0, 1)[None]} for crop in crops)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantise(graph: Path, crops: Iterable[Crop], file: Path) -> None:
    """Write `graph` to `file`, with the range of each layer that `crops` show."""
    with TemporaryDirectory() as scratch, quiet_loggers(""):
        folded = Path(scratch, graph.name)
        quantization.quant_pre_process(graph, folded, skip_symbolic_shape=True)
        *_, head = (node for node in onnx.load(folded).graph.node if node.op_type == "Conv")
        quantization.quantize_static(
            folded,
            file,
            _Images(crops),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool", "Resize"],
            per_channel=True,
            reduce_range=True,  # without VNNI, a CPU's sums of 8-bit products would overflow
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                "TensorQuantOverrides": {head.output[0]: [{"rmin": -_LOGIT, "rmax": _LOGIT}]}
            },
        )

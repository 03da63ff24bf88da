"""An exported network, run on crops."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from retigrade.errors import RetigradeError
from retigrade.models import Preprocessing
from retigrade.retina import Crop, network_image, network_priors

# Unless this is set before its import, ONNX Runtime stores a device id and calls its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

EXPLAIN = "explain"  # the graph's optional input that switches its evidence off


class Outputs(NamedTuple):
    """Named and ordered as the graph's outputs are."""

    logits: np.ndarray  # (N, classes)
    embedding: np.ndarray  # (N, d)
    class_map: np.ndarray  # (N, classes, h, w)
    evidence: np.ndarray | None = None  # (1, 1, h, w), in the first crop; PyT-SORD++ only


def _providers() -> list[tuple[str, dict[str, str]]]:
    """CUDA first, if onnxruntime-gpu is installed. Without a GPU it warns and takes the CPU."""
    providers: list[tuple[str, dict[str, str]]] = [("CPUExecutionProvider", {})]
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()  # finds CUDA where pip has put it
        # TF32 would round to 10 bits, and the grades could then depend on the machine.
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": "0"}))
    return providers


def open_session(graph: Path) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Left to count for itself, it ignores `taskset` and a container's limit, and pins each
    # thread to a core of its own choice. OpenCV's count heeds both.
    options.intra_op_num_threads = cv2.getNumberOfCPUs()
    # Spinning threads would hold the cores while the next photograph is decoded.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(graph, options, _providers())
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise RetigradeError(
            f"{graph} cannot be loaded: {error}\nCopy it again, or upgrade onnxruntime."
        ) from error


class Runtime:
    def __init__(self, graph: Path, preprocessing: Preprocessing) -> None:
        self._session = open_session(graph)
        self._preprocessing = preprocessing
        inputs = {tensor.name: tensor.shape for tensor in self._session.get_inputs()}
        self._takes_priors = "priors" in inputs
        optional = self._session.get_overridable_initializers()
        self._has_switch = any(tensor.name == EXPLAIN for tensor in optional)
        outputs = {tensor.name: tensor.shape for tensor in self._session.get_outputs()}
        self._outputs = [name for name in Outputs._fields if name in outputs]
        self.size: int = inputs["image"][-1]
        self.classes: int = outputs["logits"][-1]
        self.embedding_width: int = outputs["embedding"][-1]

    def run(self, crops: Sequence[Crop], *, evidence: bool = True) -> Outputs:
        """Without the `evidence`, which is a backward pass, PyT-SORD++ answers sooner."""
        feed = {"image": np.stack([network_image(crop, self._preprocessing) for crop in crops])}
        if self._takes_priors:
            feed["priors"] = np.stack([network_priors(crop, self._preprocessing) for crop in crops])
        if self._has_switch:
            feed[EXPLAIN] = np.array(evidence)
        outputs = Outputs(
            **dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))
        )
        return outputs if evidence else outputs._replace(evidence=None)

"""An exported network, run on crops."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retigrade.grading.session import Session
from retigrade.models import Preprocessing
from retigrade.retina import Crop, network_image, network_priors

EXPLAIN = "explain"  # the graph's optional input that switches its evidence off


class Outputs(NamedTuple):
    """Named and ordered as the graph's outputs are."""

    logits: np.ndarray  # (N, classes)
    embedding: np.ndarray  # (N, d)
    class_map: np.ndarray  # (N, classes, h, w)
    evidence: np.ndarray | None = None  # (1, 1, h, w), in the first crop; PyT-SORD++ only


class Runtime:
    def __init__(self, graph: Path, preprocessing: Preprocessing) -> None:
        self._session = Session(graph)
        self._preprocessing = preprocessing
        inputs = {tensor.name: tensor.shape for tensor in self._session.onnx.get_inputs()}
        self._takes_priors = "priors" in inputs
        optional = self._session.onnx.get_overridable_initializers()
        self._has_switch = any(tensor.name == EXPLAIN for tensor in optional)
        outputs = {tensor.name: tensor.shape for tensor in self._session.onnx.get_outputs()}
        self._outputs = [name for name in Outputs._fields if name in outputs]
        self.size: int = inputs["image"][-1]
        self.classes: int = outputs["logits"][-1]
        self.embedding_width: int = outputs["embedding"][-1]

    def inputs(self, crops: Sequence[Crop], *, evidence: bool = False) -> dict[str, np.ndarray]:
        feed = {"image": np.stack([network_image(crop, self._preprocessing) for crop in crops])}
        if self._takes_priors:
            feed["priors"] = np.stack([network_priors(crop, self._preprocessing) for crop in crops])
        if self._has_switch:
            feed[EXPLAIN] = np.array(evidence)
        return feed

    def run(self, crops: Sequence[Crop], *, evidence: bool = False) -> Outputs:
        """PyT-SORD++'s `evidence` costs a backward pass."""
        names = [name for name in self._outputs if evidence or name != "evidence"]
        return Outputs(*self._session.onnx.run(names, self.inputs(crops, evidence=evidence)))

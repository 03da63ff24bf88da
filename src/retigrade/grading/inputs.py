"""The tensors that a model's ONNX file takes, for those who run it themselves."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.grading.lesion_model import LesionModel
from retigrade.grading.model import Model
from retigrade.grading.photo import Photo, each_crop
from retigrade.grading.runtime import Runtime
from retigrade.models import GRAPH_FILE, LesionFolder, open_any_model


def onnx_inputs(
    model: str | Path | Model, photos: Photo | Iterable[Photo]
) -> dict[str, np.ndarray]:
    """What `grade` feeds to `model.onnx`, by the inputs' names, as one batch.

    `model` is a bundled name, a model folder or a loaded model. The gate is not asked.
    """
    network = model.runtime if isinstance(model, Model) else _open(model)
    if isinstance(network, LesionModel):
        # It shares the decode of a grader, whose crop is smaller.
        retinas = each_crop(photos, network.size // 2, "inputs", network.size)
        crops = [retina.crop(network.size) for retina, _ in retinas]
    else:
        finest = model.lesions.size if isinstance(model, Model) and model.lesions else 0
        crops = [crop for _, crop in each_crop(photos, network.size, "inputs", finest)]
    if not crops:
        raise RetigradeError("No photograph was given. Pass at least one.")
    return network.inputs(crops)


def _open(model: str | Path) -> Runtime | LesionModel:
    folder = open_any_model(model)
    if isinstance(folder, LesionFolder):
        return LesionModel(folder)
    return Runtime(folder.path / GRAPH_FILE, folder.description.preprocessing)

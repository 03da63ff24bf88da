"""A bundled model or a model folder as a PyTorch module."""

from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from retigrade.errors import RetigradeError
from retigrade.models import DESCRIPTION_FILE, GRAPH_FILE, LesionFolder, ModelFolder, open_any_model
from retigrade.models.lesions import LANDMARKS_FILE
from retigrade.nn.backbones import create_timm_model
from retigrade.nn.landmarks import LandmarkNetwork
from retigrade.nn.lesions import LesionNetwork
from retigrade.nn.weights import load_graph_weights, load_weights


class LesionModule(nn.Module):
    """A lesion model. It computes `model.onnx`, and its `landmarks` compute `landmarks.onnx`."""

    def __init__(self, folder: LesionFolder) -> None:
        super().__init__()
        self.lesions = LesionNetwork()
        load_graph_weights(self.lesions, folder.path / GRAPH_FILE)
        self.landmarks = LandmarkNetwork() if folder.has_landmarks else None
        if self.landmarks is not None:
            load_graph_weights(self.landmarks, folder.path / LANDMARKS_FILE)

    def forward(self, image: Tensor) -> Tensor:
        return self.lesions(image).sigmoid()


def load(model: str | Path = "dr") -> nn.Module:
    """The network of a bundled name, model folder or run, in eval mode. Nothing is downloaded.

    A grader's network gives the `logits` of its ONNX graph, which are not yet calibrated.
    """
    folder = open_any_model(model)
    network = LesionModule(folder) if isinstance(folder, LesionFolder) else _classifier(folder)
    return network.eval()


def _classifier(folder: ModelFolder) -> nn.Module:
    design, preprocessing = folder.description.network, folder.description.preprocessing
    size, classes = preprocessing.size, len(folder.description.task.classes)
    try:
        if not timm.is_model(design.arch):
            raise ValueError("timm has no such model")
        options = design.options | {"num_classes": classes}
        network: Any = create_timm_model(design.arch, False, size, **options)
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        raise RetigradeError(
            f"{folder.path / DESCRIPTION_FILE} describes a {design.arch} that cannot be built: "
            f"{error}\nUpgrade retigrade and timm, or copy the whole model folder again."
        ) from error
    load_weights(network, folder)
    network.pretrained_cfg = network.default_cfg = network.pretrained_cfg | {
        "input_size": (3, size, size),
        "mean": preprocessing.mean,
        "std": preprocessing.std,
        "num_classes": classes,
    }
    return network

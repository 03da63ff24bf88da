"""Tasks, the model folder and the bundled models."""

from retigrade.models.description import (
    Calibrated,
    Calibration,
    Description,
    Estimate,
    Network,
    Preprocessing,
    Provenance,
    Source,
    SplitMetrics,
    Thresholds,
)
from retigrade.models.folder import (
    DESCRIPTION_FILE,
    GRAPH_FILE,
    WEIGHTS_FILE,
    LesionFolder,
    ModelFolder,
    bundled_names,
    open_any_model,
    open_lesion_model,
    open_model,
    write_description,
)
from retigrade.models.record import Record, explain
from retigrade.models.task import RETINOPATHY, UNKNOWN, Kind, Task

__all__ = [
    "DESCRIPTION_FILE",
    "GRAPH_FILE",
    "RETINOPATHY",
    "UNKNOWN",
    "WEIGHTS_FILE",
    "Calibrated",
    "Calibration",
    "Description",
    "Estimate",
    "Kind",
    "LesionFolder",
    "ModelFolder",
    "Network",
    "Preprocessing",
    "Provenance",
    "Record",
    "Source",
    "SplitMetrics",
    "Task",
    "Thresholds",
    "bundled_names",
    "explain",
    "open_any_model",
    "open_lesion_model",
    "open_model",
    "write_description",
]

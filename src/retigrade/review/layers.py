"""A photograph's lesions and landmarks as shapes, which the page draws over it."""

from pathlib import Path
from typing import Any

import numpy as np

from retigrade.grading import Pipeline
from retigrade.grading.anatomy import DISCS_TO_FOVEA, USUAL_DISC
from retigrade.grading.model import Model
from retigrade.grading.shapes import lesion_shapes
from retigrade.photos import shown_size
from retigrade.retina.frame import Frame
from retigrade.review.refusals import ConflictError


def layers_of(file: Path, pipeline: Pipeline, model: Model) -> dict[str, Any]:
    """In the pixels of the photograph as it is shown. Only the lesions that count have a shape."""
    (reading,) = pipeline.read(file, only=[model])
    signs, retina = reading.findings.signs, reading.retina
    if not (model.lesions and signs and retina):
        raise ConflictError("No lesions: no retina was found in this photograph.")
    size = np.array(shown_size(file, retina.photo))
    frame = Frame.of(retina, model.lesions.size)
    shapes = lesion_shapes(reading, model.lesions.folder.description.counting)
    lesions = {kind: [(p * size).round(1).tolist() for p in own] for kind, own in shapes.items()}
    disc, fovea = (signs.anatomy.disc, signs.anatomy.fovea) if signs.anatomy else (None, None)
    diameter = USUAL_DISC * (frame.extent * size).mean()
    if disc and fovea:
        apart = np.linalg.norm(np.subtract(disc, fovea))
        diameter = np.clip(apart / DISCS_TO_FOVEA, 0.6 * diameter, 2 * diameter)
    return {
        "size": size.tolist(),
        "lesions": lesions,
        "disc": disc,
        "fovea": fovea,
        "disc_diameter": float(diameter),
    }

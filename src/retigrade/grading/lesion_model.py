"""A loaded lesion model: its two networks, run on a retina."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retigrade.grading.anatomy import Anatomy, Landmarks, anatomy_of, landmarks_of
from retigrade.grading.outlines import Outline, Signs, find_outlines, signs_of
from retigrade.grading.session import Session
from retigrade.models import GRAPH_FILE, LesionFolder
from retigrade.models.lesions import INT8_FILE, LANDMARKS_FILE
from retigrade.retina import Crop, Retina
from retigrade.retina.frame import Frame
from retigrade.retina.illumination import even_light
from retigrade.retina.overview import overview

# Of the network's size. Across 450 px a microaneurysm is one pixel, and none was learnt smaller.
_SMALLEST_SHARE = 0.44
_ONE_AT_A_TIME = threading.Lock()  # a run takes all cores, and some 200 MB


@dataclass(frozen=True)
class Look:
    """What the networks make of one retina, before any threshold."""

    maps: np.ndarray | None  # (kinds, S, S) in the crop's frame; None if the picture is too small
    outlines: tuple[Outline, ...] | None
    anatomy: Anatomy | None  # None for a model without landmarks


class LesionNetworks:
    def __init__(self, folder: Path, files: Collection[str]) -> None:
        self._lesions = Session(folder / (INT8_FILE if INT8_FILE in files else GRAPH_FILE))
        self._landmarks = Session(folder / LANDMARKS_FILE) if LANDMARKS_FILE in files else None
        self.size: int = self._lesions.onnx.get_inputs()[0].shape[-1]

    def look(self, retina: Retina, crop: Crop, photo_size: tuple[int, int]) -> Look:
        """`crop` is the retina's, at `size`. `photo_size` is the width and height as shown."""
        landmarks = self.landmarks(crop)
        frame = Frame.of(retina, self.size)
        anatomy = anatomy_of(landmarks, crop, frame, photo_size) if landmarks else None
        if retina.field.diameter < _SMALLEST_SHARE * self.size:
            return Look(None, None, anatomy)
        maps = self.maps(crop)
        return Look(maps, find_outlines(maps, landmarks), anatomy)

    def inputs(self, crops: Sequence[Crop]) -> dict[str, np.ndarray]:
        images = np.stack([even_light(crop).transpose(2, 0, 1) for crop in crops])
        return {"image": np.ascontiguousarray(images)}

    def maps(self, crop: Crop) -> np.ndarray:
        inputs = self.inputs([crop])
        with _ONE_AT_A_TIME:
            (maps,) = self._lesions.onnx.run(None, inputs)
        return maps[0] * crop.inside

    def landmarks(self, crop: Crop) -> Landmarks | None:
        if self._landmarks is None:
            return None
        image = overview(crop, self._landmarks.onnx.get_inputs()[0].shape[-1]).transpose(2, 0, 1)
        pair = np.stack([image, image[..., ::-1]])
        return landmarks_of(*self._landmarks.onnx.run(None, {"image": pair}))


class LesionModel(LesionNetworks):
    def __init__(self, folder: LesionFolder) -> None:
        super().__init__(folder.path, folder.description.checksums)
        self.folder = folder

    def signs(self, look: Look) -> Signs:
        return signs_of(look.outlines, look.anatomy, self.folder.description.counting)

"""The quality gate: is this a colour fundus photograph, and can it be graded?"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from retigrade.errors import RetigradeError
from retigrade.grading.decisions import calibrated
from retigrade.grading.result import Status
from retigrade.grading.runtime import Runtime
from retigrade.models import GRAPH_FILE, ModelFolder
from retigrade.retina import Crop
from retigrade.retina.colour import COLOURLESS, MAX_BLUE, is_colourless

UNGRADABLE = "ungradable"

# What each of the gate's outputs tells a photographer.
FAULTS = {
    "dark": "it is too dark; raise the flash, or let the pupil widen in a dark room",
    "blurred": "it is blurred; focus again, and have the patient blink and hold still",
    "washed_out": "it is washed out; lower the flash, clean the lens and check the distance",
    "hidden": "much of the retina is hidden; lift the lid and centre the camera on the pupil",
}
OUTLIERS = {
    "wide_field": "it is a wide-field picture; send a colour photograph of 30 to 60 degrees",
    "foreign": "it shows no retina, but perhaps the outer eye or a page; send a fundus photograph",
    "unfamiliar": "it is unlike a fundus photograph, and may show the outer eye; check the export",
}
_SWAPPED = (
    "its colours are wrong, as when an export swaps red and blue; export it again in RGB order"
)
_TINTED = "its only colour is green, as in a tinted red-free picture; send a colour photograph"
_WIDE_FIELD = "it has a wide-field scanner's colours; send a colour photograph of 30 to 60 degrees"
_FAMILIAR = 0.46  # as `unfamiliar`: 85% of the distance that is refused outright
_DIM = 25  # grey levels, below which a colour is the sensor's own


@dataclass(frozen=True)
class Verdict:
    status: Status  # `graded` lets the photograph through
    quality: float | None = None
    reason: str | None = None


class Gate:
    def __init__(self, folder: ModelFolder, min_quality: float | None = None) -> None:
        if min_quality is None:
            min_quality = round(1 - folder.description.thresholds.refer, 6)
        if not 0 <= min_quality <= 1:
            raise RetigradeError(f"--min-quality cannot be {min_quality:g}. Give 0 to 1.")
        self.folder, self.min_quality = folder, float(min_quality)
        self._runtime = Runtime(folder.path / GRAPH_FILE, folder.description.preprocessing)
        self.size = self._runtime.size

    def judge(self, crop: Crop) -> Verdict:
        verdict = self._judge_as_it_is(crop)
        red, _, blue, _ = cv2.mean(crop.pixels, crop.inside.astype(np.uint8))
        most_blue = 1 if verdict.status == "not_fundus" else MAX_BLUE
        if blue > max(most_blue * red, _DIM):
            swapped = Crop(np.ascontiguousarray(crop.pixels[..., ::-1]), crop.inside)
            if self._judge_as_it_is(swapped).status != "not_fundus":
                return Verdict("not_fundus", 0.0, _SWAPPED)
        return verdict

    def _judge_as_it_is(self, crop: Crop) -> Verdict:
        described = self.folder.description
        found = calibrated(self._runtime.run([crop]).logits, described.task, described.calibration)
        chances = dict(zip(described.task.keys, found[0].tolist(), strict=True))
        limits = dict(described.thresholds.findings)
        quality = 1 - chances[UNGRADABLE]
        if chances["unfamiliar"] < _FAMILIAR:  # a lid, or a retina full of scars, looks foreign too
            limits["foreign"] = math.inf
        exceeded = [name for name in OUTLIERS if chances[name] >= limits[name]]
        if reason := _wrong_colours(crop) or next(map(OUTLIERS.get, exceeded), None):
            return Verdict("not_fundus", 0.0, reason)
        if quality >= self.min_quality:
            return Verdict("graded", quality)
        return Verdict("ungradable", quality, FAULTS[max(FAULTS, key=chances.__getitem__)])


def _wrong_colours(crop: Crop) -> str | None:
    """Three kinds of picture show a true retina, and differ from a photograph in colour alone."""
    red, green, blue, _ = cv2.mean(crop.pixels, crop.inside.astype(np.uint8))
    sample = crop.pixels[::4, ::4][crop.inside[::4, ::4]]
    if is_colourless(sample):
        return COLOURLESS
    if green > max(1.2 * red, 1.2 * blue, _DIM):
        tint = sample[:, [1]] * np.array([red, green, blue]) / green
        if np.percentile(np.abs(sample - tint).max(axis=1), 90) <= 4:
            return _TINTED
    # A scanning laser has no blue, and fills an oblong frame. Some round photographs are as yellow.
    width, height = crop.inside.any(axis=0).sum(), crop.inside.any(axis=1).sum()
    if crop.inside.sum() < 0.95 * width * height:
        return None
    no_blue = width > 1.15 * height and green > 0.4 * red and blue < 0.08 * green
    return _WIDE_FIELD if no_blue or (green > 0.6 * red and blue < 0.2 * green) else None

"""An eye's picture as SVG: the photograph, and over it the lesions, the disc and the fovea."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from retigrade.errors import UnreadablePhotoError
from retigrade.grading import Pipeline
from retigrade.grading.model import Model
from retigrade.grading.shapes import lesion_shapes
from retigrade.models.lesions import LESIONS
from retigrade.photos import read_photo, shown_size
from retigrade.reports.findings import Source
from retigrade.retina import NoFieldOfViewError, find_retina

# None of them occurs in a retina. The station's page has the same, in visit.css.
COLOURS = dict(zip(LESIONS, ("#00e5ff", "#58ff4f", "#5c8dff", "#f58cff"), strict=True))

_SIDE = 1000  # pixels: 300 to an inch on the page


@dataclass(frozen=True)
class Picture:
    svg: str
    outlined: bool  # false if the model that counted its lesions is no longer loaded
    has_landmarks: bool


def picture_of(source: Source, models: Sequence[Model]) -> Picture | None:
    """None if the file is gone, or does not decode."""
    if source.file is None:
        return None
    try:
        photo = read_photo(source.file, _SIDE)
        size = np.array(shown_size(source.file, photo))
    except UnreadablePhotoError:
        return None
    sides = np.array(photo.shape[1::-1])
    low, high = np.zeros(2, int), sides
    with suppress(NoFieldOfViewError):
        box = np.rint(find_retina(photo).field.box).astype(int)
        low, high = np.maximum(box[:2], 0), np.minimum(box[2:], sides)
    zoom = _SIDE / (high - low).max()

    def placed(shares: np.ndarray) -> np.ndarray:
        return np.round((shares * sides - low) * zoom, 1)

    width, height = np.maximum(1, np.rint((high - low) * zoom)).astype(int)
    jpeg = _jpeg(photo[low[1] : high[1], low[0] : high[0]], min(1, zoom))
    shapes = [
        f'<image width="{width}" height="{height}" preserveAspectRatio="none" '
        f'href="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"/>'
    ]
    counted = any(source.signs.get(kind) for kind in LESIONS)
    identity = source.outlined and source.outlined.model
    model = next((each for each in models if each.identity == identity), None)
    if counted and model and model.lesions:
        (reading,) = Pipeline([model]).read(source.file)
        for kind, own in lesion_shapes(reading, model.lesions.folder.description.counting).items():
            for polygon in own:
                points = " ".join(map(str, placed(polygon).ravel()))
                shapes.append(f'<polygon points="{points}" stroke="{COLOURS[kind]}"/>')
    marks = {"disc": "m-14 -14l28 28m0 -28l-28 28", "fovea": "m-18 0h36m-18 -18v36"}
    found = [name for name in marks if source.signs.get(f"{name}_x") is not None]
    for name in found:
        x, y = placed((np.array([source.signs[f"{name}_{axis}"] for axis in "xy"]) + 0.5) / size)
        colour = "white" if name == "fovea" else "black"
        shapes.append(f'<path d="M{x} {y}{marks[name]}" stroke="{colour}"/>')
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" fill="none" '
        f'stroke-width="2.5" stroke-linejoin="round">{"".join(shapes)}</svg>'
    )
    return Picture(svg, outlined=bool(model) or not counted, has_landmarks=bool(found))


def _jpeg(pixels: np.ndarray, zoom: float) -> bytes:
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    scaled = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", scaled[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()

"""A photograph as a browser can show it: in colour or red-free, with or without its evidence."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from retigrade.grading import overlay
from retigrade.grading.model import Model
from retigrade.photos import read_photo
from retigrade.review.callers import Caller
from retigrade.review.entry import Entry
from retigrade.review.layers import layers_of
from retigrade.review.refusals import ConflictError, WithheldError
from retigrade.review.station import Station

_OVERLAY_SIDE = 2048  # blending takes 100 bytes a pixel, and the map is far coarser than this
_SMALL_SIDE = 320


class Pictures:
    def __init__(self, station: Callable[[], Station]) -> None:
        self._station = station
        self._heat = lru_cache(maxsize=16)(self._evidence_map)
        self._shapes = lru_cache(maxsize=64)(self._layers)

    def layers(self, number: int, who: Caller) -> dict[str, Any]:
        station = self._station()
        entry = station.entry(number)
        if station.withholds(entry, who.name):
            raise WithheldError("No lesions until you have given your own grade.")
        model = next((each for each in station.pipeline.models if each.lesions), None)
        if model is None or model.identity not in (result.model for result in entry.results):
            raise ConflictError("No lesions: no lesion model of this server read the photograph.")
        station.note_access(who, "picture", entry.visit)
        return self._shapes(station.locate(entry), entry.sha256, model)

    def render(
        self, number: int, who: Caller, red_free: bool, evidence: bool, small: bool
    ) -> tuple[bytes, str]:
        """Content and media type. Unless small or tinted, no pixel is lost or compressed anew."""
        entry = self._station().entry(number)
        if evidence:
            self._check_evidence(entry, who)
        file = self._station().locate(entry)
        self._station().note_access(who, "picture", entry.visit)
        if small:
            photo = read_photo(file, shortest_side=_SMALL_SIDE)
            scale = min(1, _SMALL_SIDE / min(photo.shape[:2]))
            photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            return cv2.imencode(".jpg", photo[..., ::-1])[1].tobytes(), "image/jpeg"
        if not (red_free or evidence) and entry.result.status != "unreadable":
            content = file.read_bytes()
            if content.startswith(b"\xff\xd8\xff") and content[128:132] != b"DICM":
                return content, "image/jpeg"
        photo = read_photo(file)
        if not evidence:
            pixels = photo[..., 1] if red_free else photo[..., ::-1]
            return cv2.imencode(".png", pixels)[1].tobytes(), "image/png"
        scale = min(1, _OVERLAY_SIDE / max(photo.shape))
        size = [round(side * scale) for side in photo.shape[1::-1]]
        heat = cv2.resize(self._heat(file, entry.sha256), size)
        tinted = overlay(photo[..., [1, 1, 1]] if red_free else photo, heat)
        return cv2.imencode(".jpg", tinted[..., ::-1])[1].tobytes(), "image/jpeg"

    def _evidence_map(self, file: Path, content: str) -> np.ndarray:
        """`content` is for the cache: the file may have been overwritten."""
        return self._station().grader.evidence_map(file)

    def _layers(self, file: Path, content: str, model: Model) -> dict[str, Any]:
        return layers_of(file, self._station().pipeline, model)

    def _check_evidence(self, entry: Entry, who: Caller) -> None:
        if self._station().withholds(entry, who.name):
            raise WithheldError("No evidence map until you have given your own grade.")
        if entry.result.p_refer is None:
            raise ConflictError("No evidence map: the model did not grade this photograph.")
        if entry.result.model != self._station().grader.identity:
            raise ConflictError("No evidence map: another model graded this photograph.")

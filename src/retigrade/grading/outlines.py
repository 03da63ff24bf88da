"""From maps of probability to single lesions, their counts and the risk of macular oedema."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from retigrade.grading.anatomy import Anatomy, Landmarks
from retigrade.grading.decisions import sigmoid
from retigrade.models.lesions import (
    FOVEA,
    HARD_EXUDATES,
    LANDMARKS,
    LESIONS,
    OUTLINE_LEVEL,
    Counting,
)

_FAINTEST = 1e-3  # a probability; this keeps logits finite


@dataclass(frozen=True)
class Outline:
    kind: int
    strength: float  # its highest probability
    area: int  # pixels of the crop
    to_fovea: float  # from its nearest pixel, in disc diameters; infinite if none is in view


@dataclass(frozen=True)
class Signs:
    """What counts in one photograph. None stands for what it cannot show."""

    counts: tuple[int | None, ...] = (None,) * len(LESIONS)  # of each kind of lesion
    oedema: int | None = None
    p_oedema: float | None = None
    anatomy: Anatomy | None = None

    def columns(self) -> dict[str, int | float | str | None]:
        row: dict[str, int | float | str | None] = dict(zip(LESIONS, self.counts, strict=True))
        anatomy = self.anatomy
        points = (anatomy.disc, anatomy.fovea) if anatomy else (None, None)
        for name, point in zip(LANDMARKS, points, strict=True):
            for axis, letter in enumerate("xy"):
                row[f"{name}_{letter}"] = int(point[axis]) if point else None
        return row | {
            "field": anatomy.field if anatomy else None,
            "eye_seen": anatomy.eye if anatomy else None,
            "oedema": self.oedema,
            "p_oedema": self.p_oedema,
        }


def find_outlines(maps: np.ndarray, landmarks: Landmarks | None) -> tuple[Outline, ...]:
    """The connected regions of (kinds, S, S) probabilities."""
    outlines = []
    for kind, layer in enumerate(maps):
        count, labels = cv2.connectedComponents((layer >= OUTLINE_LEVEL).astype(np.uint8))
        rows, columns = np.nonzero(labels)
        members = labels[rows, columns] - 1
        strengths, distances = np.zeros(count - 1), np.full(count - 1, np.inf)
        np.maximum.at(strengths, members, layer[rows, columns])
        if landmarks and landmarks.in_view[FOVEA] >= 0.5:
            offsets = (np.column_stack([columns, rows]) + 0.5) / len(layer) - landmarks.points[
                FOVEA
            ]
            np.minimum.at(distances, members, np.hypot(*offsets.T) / landmarks.disc_diameter)
        columns_of = (strengths.tolist(), np.bincount(members).tolist(), distances.tolist())
        outlines += [Outline(kind, *row) for row in zip(*columns_of, strict=True)]
    return tuple(outlines)


def strongest(outlines: Sequence[Outline], kind: int, within: float = np.inf) -> float:
    """The strength of the best outline of a kind that is so near the fovea, or 0."""
    near = (each for each in outlines if each.kind == kind and each.to_fovea <= within)
    return max((outline.strength for outline in near), default=0.0)


def oedema_margin(outlines: Sequence[Outline], threshold: float) -> float:
    """How far the exudates within a disc's diameter of the fovea pass a threshold, in logits."""
    both = np.clip([strongest(outlines, HARD_EXUDATES, 1), threshold], _FAINTEST, 1 - 1e-7)
    logits = np.log(both / (1 - both))
    return float(logits[0] - logits[1])


def signs_of(
    outlines: Sequence[Outline] | None, anatomy: Anatomy | None, counting: Counting
) -> Signs:
    """A risk of 2 needs only its exudates in view. A lower one needs the macula in view too."""
    if outlines is None:
        return Signs(anatomy=anatomy)
    counts = tuple(
        None if threshold is None else _count(outlines, kind, threshold)
        for kind, threshold in enumerate(counting.lesions)
    )
    exudates, threshold = counts[HARD_EXUDATES], counting.lesions[HARD_EXUDATES]
    if anatomy is None or exudates is None or threshold is None:
        return Signs(counts, anatomy=anatomy)
    margin = oedema_margin(outlines, max(counting.oedema, threshold))
    if margin < 0 and anatomy.macula != "seen":
        return Signs(counts, anatomy=anatomy)
    risk = 2 if margin >= 0 else min(1, exudates)
    return Signs(counts, risk, float(sigmoid(counting.oedema_slope * margin)), anatomy)


def _count(outlines: Sequence[Outline], kind: int, threshold: float) -> int:
    return sum(each.kind == kind and each.strength >= threshold for each in outlines)

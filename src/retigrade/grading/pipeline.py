"""The way of one photograph: decoded, cropped and gated once, however many models look at it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from retigrade.errors import NotFundusError, RetigradeError, UnreadablePhotoError
from retigrade.grading.findings import Findings
from retigrade.grading.gate import Gate, Verdict
from retigrade.grading.model import Model
from retigrade.grading.photo import Single, cropped, source_of
from retigrade.grading.result import Result, Status
from retigrade.grading.runtime import Outputs
from retigrade.photos import is_picture, shown_size
from retigrade.retina import Crop, NoFieldOfViewError, Retina, fingerprint

Change = Callable[[Crop], Crop]


@dataclass(frozen=True)
class Reading:
    """One model's result, with what was computed on the way to it."""

    result: Result
    findings: Findings
    retina: Retina | None = None
    crop: Crop | None = None
    outputs: Outputs | None = None  # of a batch of one
    lesion_maps: np.ndarray | None = None  # (kinds, S, S), in the frame of a crop

    @property
    def logits(self) -> np.ndarray | None:
        return None if self.outputs is None else self.outputs.logits[0]


class Pipeline:
    def __init__(self, models: Sequence[Model]) -> None:
        if not models:
            raise RetigradeError('No model was given. Load one, as with retigrade.load("dr").')
        self.models = list({model.settings: model for model in models}.values())
        self.identity = ";".join(model.identity for model in self.models)
        settings = " ".join(model.settings for model in self.models)
        self.settings = hashlib.sha256(settings.encode()).hexdigest()
        # Models that were loaded apart hold a gate each. Gates that are set alike judge once.
        self._gates = {_key(model.gate): model.gate for model in self.models if model.gate}
        self._sizes = {model.runtime.size for model in self.models}
        self._sizes |= {gate.size for gate in self._gates.values()}
        lesions = [model.lesions for model in self.models if model.lesions]
        self._shortest_side = max((each.size for each in lesions), default=0)

    def grade(self, photo: Single | Path, change: Change | None = None) -> tuple[Result, ...]:
        """What the pixels alone say, for each model."""
        return tuple(reading.result for reading in self.read(photo, change))

    def read(
        self,
        photo: Single | Path,
        change: Change | None = None,
        *,
        evidence: bool = False,
        only: Sequence[Model] | None = None,
    ) -> list[Reading]:
        """A reading for each model, or `only` for some. `change` acts on every crop."""
        photo = str(photo) if isinstance(photo, Path) else photo
        path = photo if isinstance(photo, str) else None
        models = self.models if only is None else only
        if path is not None and not is_picture(Path(path)):
            return _unseen(models, path, "skipped", "the file is not a picture")
        try:
            retina, crops = cropped(photo, sorted(self._sizes), self._shortest_side)
            fine = {m.lesions.size: retina.crop(m.lesions.size) for m in models if m.lesions}
            size = retina.photo.shape[1], retina.photo.shape[0]
            if fine and not isinstance(photo, np.ndarray):
                size = shown_size(source_of(photo), retina.photo)
        except NotFundusError as error:
            return _unseen(models, path, "not_fundus", str(error))
        except UnreadablePhotoError as error:
            return _unseen(models, path, "unreadable", str(error))
        except NoFieldOfViewError as error:
            return _unseen(models, path, "ungradable", str(error))
        mark = fingerprint(crops[min(crops)])
        crops |= fine
        if change:
            crops = {side: change(crop) for side, crop in crops.items()}

        @cache
        def verdict_of(key: tuple[str, float]) -> Verdict:
            gate = self._gates[key]
            return gate.judge(crops[gate.size])

        readings = []
        for model in models:
            verdict = verdict_of(_key(model.gate)) if model.gate else Verdict("graded")
            crop, outputs, findings = crops[model.runtime.size], None, Findings(verdict)
            if verdict.status != "not_fundus":
                outputs = model.run(crop, evidence=evidence)
                findings = model.findings(verdict, crop, outputs)
            maps = None
            if model.lesions and findings.probabilities is not None:
                look = model.lesions.look(retina, crops[model.lesions.size], size)
                findings, maps = replace(findings, signs=model.lesions.signs(look)), look.maps
            result = replace(model.result(path, findings), fingerprint=mark)
            readings.append(Reading(result, findings, retina, crop, outputs, maps))
        return readings


def _key(gate: Gate) -> tuple[str, float]:
    return gate.folder.checksum, gate.min_quality


def _unseen(
    models: Sequence[Model], path: str | None, status: Status, reason: str
) -> list[Reading]:
    """For a file in which no retina was found."""
    readings = []
    for model in models:
        quality = 0.0 if model.gate and status == "ungradable" else None
        findings = Findings(Verdict(status, quality, reason))
        readings.append(Reading(model.result(path, findings), findings))
    return readings

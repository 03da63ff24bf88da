"""More views of a close call, so that turning the photograph does not change its answer."""

from collections.abc import Iterator

import numpy as np

from retigrade.grading.runtime import Outputs, Runtime
from retigrade.models import Task, Thresholds
from retigrade.retina import Crop


def run_in_views(
    runtime: Runtime, crop: Crop, task: Task, thresholds: Thresholds, *, evidence: bool = False
) -> Outputs:
    """The crop's outputs, with the mean logits of as many views as it takes to be sure.

    The band of close calls narrows with each view, as the error of a mean does. It is one of
    uncalibrated logits, so a new calibration or threshold changes no photograph's logits.
    """
    outputs = runtime.run([crop], evidence=evidence)
    if thresholds.close_call is None:
        return outputs
    low, closest, high = (np.log(p / (1 - p)) for p in thresholds.close_call)
    seen = [outputs.logits]
    for view in _other_views(crop):
        log_odds = _referral_log_odds(np.mean(seen, axis=0)[0], task)
        if not low < closest + (log_odds - closest) * np.sqrt(len(seen)) < high:
            break
        seen.append(runtime.run([view]).logits)
    return outputs._replace(logits=np.mean(seen, axis=0))


def _referral_log_odds(logits: np.ndarray, task: Task) -> float:
    if task.multilabel:
        return logits.max()
    healthy, referable = np.split(logits, [task.refer_from or 0])
    return np.logaddexp.reduce(referable) - np.logaddexp.reduce(healthy)


def _other_views(crop: Crop) -> Iterator[Crop]:
    """The seven that mirroring and quarter turns give. Every second one is mirrored."""
    for turns, step in ((1, -1), (2, 1), (3, -1), (1, 1), (2, -1), (3, 1), (0, -1)):
        planes = (np.rot90(plane[:, ::step], turns) for plane in (crop.pixels, crop.inside))
        yield Crop(*map(np.ascontiguousarray, planes))

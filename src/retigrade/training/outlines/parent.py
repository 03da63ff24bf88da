"""A lesion model from `--init` beside the one that it started from, on the same `val`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from retigrade.evaluation.outlines.metrics import measure
from retigrade.files import replacing
from retigrade.grading.lesion_model import LesionModel
from retigrade.models import LesionFolder, Record, open_lesion_model
from retigrade.models.lesions import Measure
from retigrade.reporter import Reporter
from retigrade.training.outlines.release import observe_all
from retigrade.training.outlines.samples import Sample
from retigrade.training.parent import TOLERANCE
from retigrade.training.run_folder import read_record

_FILE = "parent-metrics.json"
_DECIDING = ("aupr_", "oedema_sensitivity", "oedema_specificity", "fovea_within")


class _ParentMetrics(Record):
    format_version: Literal[1] = 1
    figures: list[Measure]


def keep_parent_measures(
    run: Path, parent: LesionFolder, scored: Sequence[Sample], reporter: Reporter
) -> None:
    observations = observe_all(LesionModel(parent), scored, "Scoring the parent", reporter)
    groups = np.array([sample.group for sample in scored])
    measures = measure(observations, groups, parent.description.counting, "val")
    with replacing(run / _FILE) as draft:
        draft.write_text(_ParentMetrics(figures=measures).model_dump_json(indent=1), "utf-8")


def worse_than_parent(run: str | Path) -> list[str]:
    """Each metric that fell, or that the new model no longer has, with its two values."""
    if not (file := Path(run, _FILE)).exists():
        return []
    figures = open_lesion_model(Path(run)).description.provenance.figures
    own = {(each.source, each.name): each.estimate.value for each in figures}
    lines = []
    for each in read_record(file, _ParentMetrics).figures:
        before, now = each.estimate.value, own.get((each.source, each.name))
        if each.name.startswith(_DECIDING) and before and before - (now or 0) > TOLERANCE:
            outcome = "none" if now is None else f"{now:.3f}"
            lines.append(f"{each.name} ({each.source}, from {before:.3f} to {outcome})")
    return lines

"""Whether the eyes that cannot wait are referred urgently."""

from dataclasses import dataclass

import numpy as np

from retigrade.evaluation.bootstrap import share
from retigrade.evaluation.cases import Cases
from retigrade.models import Estimate, Task


@dataclass(frozen=True)
class Urgency:
    """Over all cases: a retake is not urgent."""

    grade: int  # from which the labels are urgent
    cases: int  # of that grade or worse
    sensitivity: Estimate
    specificity: Estimate


def score_urgency(cases: Cases, task: Task) -> Urgency | None:
    if task.urgent_from is None:
        return None
    truth, groups = cases.predictions.truth >= task.urgent_from, cases.predictions.groups
    urgent = np.array([decision.urgent for decision in cases.decisions])
    sensitivity, specificity = share(urgent, truth, groups), share(~urgent, ~truth, groups)
    return Urgency(task.urgent_from, int(truth.sum()), sensitivity, specificity)

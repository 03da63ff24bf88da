"""What a model found in one photograph. These are numbers: the policy decides on them."""

from dataclasses import dataclass

import numpy as np

from retigrade.grading.gate import Verdict
from retigrade.grading.outlines import Signs


@dataclass(frozen=True)
class Findings:
    verdict: Verdict  # the gate's, or why the picture never reached it
    probabilities: np.ndarray | None = None  # of each class or finding; None if no network ran
    # The same with the detail blurred away, a row for each blur. Only where the policy needs it.
    without_detail: np.ndarray | None = None
    signs: Signs | None = None  # None without a lesion model

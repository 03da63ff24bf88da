"""What the user of a calibrated model must be told."""

from collections.abc import Iterator

from retigrade.evaluation.calibration.fitting import Fit
from retigrade.evaluation.calibration.sufficiency import FEWEST, FEWEST_PATIENTS
from retigrade.evaluation.predictions import UNITS
from retigrade.evaluation.scoring.scores import Scores

_ENRICHED = 1 / 3  # a prevalence of referable cases, well above that of most screening


def of_fit(fitted: Fit) -> Iterator[str]:
    task = fitted.described.task
    if fitted.kept:
        urgent = ", and the urgent grades are fitted all or none" if task.urgent_from else ""
        yield (
            f"The labels tell too little of {', '.join(map(task.title, fitted.kept))}, whose "
            f"probabilities stay as they were. Each needs {FEWEST} photographs of "
            f"{FEWEST_PATIENTS} patients with that label{urgent}."
        )
    if fitted.threshold_kept:
        yield (
            f"The threshold of p_refer stays at {fitted.described.thresholds.refer:.4g}, which "
            "passes the sensitivity. The labels cannot tell what a higher one would send home."
        )


def of_prevalence(scores: Scores, by: str) -> Iterator[str]:
    if (prevalence := scores.referable / scores.cases) > _ENRICHED:
        yield (
            f"{prevalence:.0%} of the graded {UNITS[by]} are referable, so the sample is far "
            "richer in disease than a screening population. The probabilities learn that, and "
            "will be too high where disease is rarer. Its cases may be plainer too, and the "
            "sensitivity in screening lower. To screen, calibrate on consecutive patients."
        )

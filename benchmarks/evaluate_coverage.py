"""How often the 95% intervals hold the truth, where a patient's photographs are alike.

python benchmarks/evaluate_coverage.py [STUDIES] [PATIENTS]
"""

import sys

import numpy as np
from scipy.special import softmax

from retigrade.evaluation import Predictions, score
from retigrade.models import RETINOPATHY, Thresholds

_PREVALENCE = np.array([0.45, 0.15, 0.2, 0.1, 0.1])


def study(patients: int, rng: np.random.Generator) -> Predictions:
    """Two photographs each, which share the grade and most of the error. It is calibrated."""
    groups = np.arange(patients).repeat(2)
    truth = rng.choice(5, patients, p=_PREVALENCE)[groups]
    seen = truth + rng.normal(0, 0.8, patients)[groups] + rng.normal(0, 0.6, len(groups))
    chances = softmax(np.log(_PREVALENCE) - (np.arange(5) - seen[:, None]) ** 2 / 2, axis=1)
    return Predictions.from_probabilities(chances, truth, groups, RETINOPATHY, Thresholds())


def main() -> None:
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    patients = int(sys.argv[2]) if len(sys.argv) > 2 else 200
    rng = np.random.default_rng(0)
    truth = score(study(500_000, rng), RETINOPATHY, intervals=False).values
    found = [score(study(patients, rng), RETINOPATHY).metrics for _ in range(studies)]
    for name in found[0]:
        if name != "coverage" and not name.endswith("_graded"):
            value = truth[name, None]
            low, high = np.array([(each[name].low, each[name].high) for each in found], float).T
            held = np.mean((low <= value) & (value <= high))  # no interval holds nothing
            print(f"{name:16} truth {value:.3f}, held by {held:.1%} of {studies} intervals")


if __name__ == "__main__":
    main()

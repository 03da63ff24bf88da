"""How right a model is, and fitting its probabilities."""

from retigrade.evaluation.calibration import fit_calibration
from retigrade.evaluation.metrics import Predictions, measure, metrics

__all__ = ["Predictions", "fit_calibration", "measure", "metrics"]

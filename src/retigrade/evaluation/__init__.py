"""How right a model is, and fitting its probabilities."""

from retigrade.evaluation.calibration import fit_calibration, fit_thresholds, log_losses
from retigrade.evaluation.metrics import Predictions, measure, metrics

__all__ = ["Predictions", "fit_calibration", "fit_thresholds", "log_losses", "measure", "metrics"]

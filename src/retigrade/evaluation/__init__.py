"""How right a model is, and fitting its probabilities. docs/validation.md has the public names."""

from retigrade.evaluation.calibrating import calibrate
from retigrade.evaluation.calibration import fit_calibration, fit_thresholds, log_losses
from retigrade.evaluation.comparing import Comparison, compare
from retigrade.evaluation.evaluating import evaluate
from retigrade.evaluation.metrics import measure, metrics
from retigrade.evaluation.outcome import Evaluation
from retigrade.evaluation.outlines import evaluate_outlines
from retigrade.evaluation.predictions import Predictions

__all__ = [
    "Comparison",
    "Evaluation",
    "Predictions",
    "calibrate",
    "compare",
    "evaluate",
    "evaluate_outlines",
    "fit_calibration",
    "fit_thresholds",
    "log_losses",
    "measure",
    "metrics",
]

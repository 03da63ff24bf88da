"""Measure, calibrate and compare models. docs/validation.md has the public names.

Whatever is measured first becomes a table of `Predictions`, and `score` gives its metrics.
"""

from retigrade.evaluation.calibration.calibrating import calibrate
from retigrade.evaluation.calibration.likelihood import fit_calibration, fit_thresholds, log_losses
from retigrade.evaluation.comparison.comparing import compare
from retigrade.evaluation.evaluating import evaluate
from retigrade.evaluation.outlines import evaluate_outlines
from retigrade.evaluation.prediction_files.stored import read_predictions, write_predictions
from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.reporting.outcome import Evaluation
from retigrade.evaluation.scoring.paired import Comparison, compare_predictions
from retigrade.evaluation.scoring.scores import Scores, score
from retigrade.evaluation.scoring.summary import measure, metrics

__all__ = [
    "Comparison",
    "Evaluation",
    "Predictions",
    "Scores",
    "calibrate",
    "compare",
    "compare_predictions",
    "evaluate",
    "evaluate_outlines",
    "fit_calibration",
    "fit_thresholds",
    "log_losses",
    "measure",
    "metrics",
    "read_predictions",
    "score",
    "write_predictions",
]

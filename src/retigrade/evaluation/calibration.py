"""A temperature and an offset for each class, fitted by likelihood.

Class weights and label smoothing train a network to give skewed, flat probabilities. The offsets
undo the first and the temperature the second.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from retigrade.models import Calibration


def fit_calibration(logits: np.ndarray, grades: np.ndarray) -> Calibration:
    """Fit to held-out (N, classes) logits. Priors keep a small split from moving them far."""
    logits = logits.astype(np.float64)

    def cost(values: np.ndarray) -> float:
        log_temperature, offsets = values[0], values[1:]
        scores = log_softmax(logits / np.exp(log_temperature) + offsets, axis=1)
        likelihood = scores[np.arange(len(grades)), grades].sum()
        # Normal priors, with standard deviations of 0.5 and 1.
        return float((2 * log_temperature**2 + offsets @ offsets / 2 - likelihood) / len(grades))

    fitted = minimize(cost, np.zeros(1 + logits.shape[1]), method="BFGS").x
    return Calibration(temperature=np.exp(fitted[0]), offsets=fitted[1:].tolist())

"""Every metric, defined once. docs/validation.md says what each means."""

from collections.abc import Iterable, Iterator

import numpy as np

from retigrade.evaluation.predictions import Predictions, any_of, scored_outputs
from retigrade.evaluation.scoring.statistics import (
    CalibrationError,
    Proportion,
    Statistic,
    auc,
    kappa,
    mean,
)
from retigrade.models import UNKNOWN, Task

# A metric's name, and the output if it is one class's or finding's.
Key = tuple[str, int | None]

TITLES = {
    "coverage": "Coverage",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "sensitivity_graded": "Sensitivity, graded only",
    "specificity_graded": "Specificity, graded only",
    "ppv_graded": "PPV, graded only",
    "npv_graded": "NPV, graded only",
    "referable_auc": "AUC for referral",
    "qwk": "Quadratic weighted kappa",
    "kappa": "Cohen's kappa",
    "accuracy": "Accuracy",
    "precision": "Precision, macro",
    "recall": "Recall, macro",
    "f1": "F1, macro",
    "f1_weighted": "F1, weighted",
    "auc": "AUC, macro",
    "mae": "Mean error in grades",
    "off_by_two": "Errors of two grades or more",
    "ece": "ECE",
    "brier": "Brier score",
    "referable_ece": "ECE of p_refer",
    "referable_brier": "Brier score of p_refer",
}
# These are scored only where both the labels and the predictions tell of urgency, or of oedema.
SIGN_TITLES = {
    "urgent_sensitivity": "Sensitivity for urgent grades",
    "urgent_specificity": "Specificity for urgent grades",
    "oedema_sensitivity": "Sensitivity for oedema",
    "oedema_specificity": "Specificity for oedema",
    "oedema_auc": "AUC for oedema",
    "sensitivity_with_oedema": "Sensitivity, where oedema is referable too",
    "specificity_with_oedema": "Specificity, where oedema is referable too",
}
_NOT_FOR = {
    "ordinal": (),
    "binary": ("mae", "off_by_two"),
    "multiclass": ("qwk", "mae", "off_by_two"),
    "multilabel": ("qwk", "kappa", "mae", "off_by_two"),
}


def titles_for(task: Task, metrics: Iterable[str]) -> dict[str, str]:
    """Those of the `metrics` that mean something for this kind of task."""
    titles = TITLES | SIGN_TITLES
    return {name: titles[name] for name in metrics if name not in _NOT_FOR[task.kind]}


class Scorer:
    """From (N, B) weights to each metric's B values."""

    def __init__(self, predictions: Predictions, task: Task) -> None:
        self._task = task
        of_label = _of_findings if task.multilabel else _of_classes
        overall = _of_referral(predictions, task) | of_label(predictions, task)
        overall |= _of_signs(predictions, task)
        self.statistics: dict[Key, Statistic] = {
            (name, None): overall[name] for name in titles_for(task, overall)
        }
        self._recalls, self._precisions = [], []
        for i in range(len(task.classes)):
            truth, called = predictions.against_the_rest(i)
            self._recalls.append(Proportion(called, truth == 1))
            self._precisions.append(Proportion(truth == 1, called & (truth != UNKNOWN)))
            self.statistics |= {
                ("recall", i): self._recalls[i],
                ("precision", i): self._precisions[i],
                ("specificity", i): Proportion(~called, truth == 0),
                ("auc", i): auc(truth, predictions.probabilities[:, i]),
            }

    def __call__(self, weights: np.ndarray) -> dict[Key, np.ndarray]:
        values: dict[Key, np.ndarray]
        values = {(name, None): np.full(weights.shape[1], np.nan) for name in TITLES}
        with np.errstate(divide="ignore", invalid="ignore"):
            own = {key: statistic(weights) for key, statistic in self.statistics.items()}
            return values | own | dict(self._averages(weights, own))

    def noise(self, weights: np.ndarray) -> dict[Key, np.ndarray]:
        """What chance alone adds to each ECE, as `<name>_noise`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                (f"{name}_noise", None): statistic.noise(weights)
                for (name, _), statistic in self.statistics.items()
                if isinstance(statistic, CalibrationError)
            }

    def _averages(
        self, weights: np.ndarray, own: dict[Key, np.ndarray]
    ) -> Iterator[tuple[Key, np.ndarray]]:
        missed, hits = np.stack([each.misses_and_hits @ weights for each in self._recalls], axis=1)
        false = np.stack([(each.misses_and_hits @ weights)[0] for each in self._precisions])
        f1 = 2 * hits / (2 * hits + missed + false)
        yield from ((("f1", i), values) for i, values in enumerate(f1))

        listed = scored_outputs(self._task)
        hits, missed, false, f1 = hits[listed], missed[listed], false[listed], f1[listed]
        areas = np.array([own["auc", i] for i in listed]).reshape(f1.shape)
        yield ("auc", None), np.nansum(areas, axis=0) / np.isfinite(areas).sum(axis=0)
        # As in scikit-learn: over the classes that are true or predicted, each 0 without a hit.
        classes, true = np.isfinite(f1).sum(axis=0), hits + missed
        defined = (true > 0).sum(axis=0) >= (1 if self._task.multilabel else 2)
        averages = {
            "precision": np.nansum(hits / (hits + false), axis=0) / classes,
            "recall": np.nansum(hits / true, axis=0) / classes,
            "f1": np.nansum(f1, axis=0) / classes,
            "f1_weighted": np.nansum(f1 * true, axis=0) / true.sum(axis=0),
        }
        yield from (((name, None), np.where(defined, v, np.nan)) for name, v in averages.items())


def _of_referral(predictions: Predictions, task: Task) -> dict[str, Statistic]:
    everyone, refer, graded = predictions.referable(task), predictions.refer, predictions.graded
    truth, p_refer = np.where(graded, everyone, UNKNOWN), predictions.p_refer
    statistics: dict[str, Statistic] = {
        "coverage": Proportion(graded, np.ones_like(graded)),
        "referable_auc": auc(truth, p_refer),
        "referable_ece": CalibrationError((truth, p_refer)),
        "referable_brier": mean((p_refer - truth) ** 2, truth != UNKNOWN),
    }
    for suffix, own in (("", everyone), ("_graded", truth)):
        statistics |= {
            f"sensitivity{suffix}": Proportion(refer, own == 1),
            f"specificity{suffix}": Proportion(~refer, own == 0),
            f"ppv{suffix}": Proportion(own == 1, refer & (own != UNKNOWN)),
            f"npv{suffix}": Proportion(own == 0, ~refer & (own != UNKNOWN)),
        }
    return statistics


def _of_signs(predictions: Predictions, task: Task) -> dict[str, Statistic]:
    """Over all cases: a retake is not urgent, and oedema that was not assessed was not found."""
    statistics: dict[str, Statistic] = {}
    if task.urgent_from is not None and (predictions.urgent != UNKNOWN).any():
        severe, urgent = predictions.truth >= task.urgent_from, predictions.urgent == 1
        statistics["urgent_sensitivity"] = Proportion(urgent, severe)
        statistics["urgent_specificity"] = Proportion(~urgent, ~severe)
    if predictions.has_oedema:
        truth, found = predictions.true_oedema, predictions.oedema == 1
        either = any_of(np.stack([predictions.referable(task), truth]))
        statistics |= {
            "oedema_sensitivity": Proportion(found, truth == 1),
            "oedema_specificity": Proportion(~found, truth == 0),
            "oedema_auc": auc(truth, predictions.p_oedema),
            "sensitivity_with_oedema": Proportion(predictions.refer, either == 1),
            "specificity_with_oedema": Proportion(~predictions.refer, either == 0),
        }
    return statistics


def confidence(predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Whether the likeliest class is the true one (UNKNOWN if ungraded), and its probability."""
    right = predictions.probabilities.argmax(axis=1) == predictions.truth
    return np.where(predictions.graded, right, UNKNOWN), predictions.probabilities.max(axis=1)


def _of_classes(predictions: Predictions, task: Task) -> dict[str, Statistic]:
    truth, labels, graded = predictions.truth, predictions.labels, predictions.graded
    steps, error = np.arange(len(task.classes)), np.abs(truth - labels)
    squares = ((predictions.probabilities - (truth[:, None] == steps)) ** 2).sum(axis=1)
    return {
        "qwk": kappa(truth, labels, graded, (steps[:, None] - steps) ** 2),
        "kappa": kappa(truth, labels, graded, 1 - np.eye(len(steps))),
        "accuracy": Proportion(error == 0, graded),
        "mae": mean(error, graded),
        "off_by_two": Proportion(error >= 2, graded),
        "ece": CalibrationError(confidence(predictions)),
        "brier": mean(squares / 2 if len(steps) == 2 else squares, graded),
    }


def _of_findings(predictions: Predictions, task: Task) -> dict[str, Statistic]:
    listed = scored_outputs(task)
    truth = np.where(predictions.graded[:, None], predictions.truth[:, listed], UNKNOWN)
    probabilities, known = predictions.probabilities[:, listed], truth != UNKNOWN
    right = ((predictions.labels[:, listed] == truth) | ~known).all(axis=1)
    pairs = [(t, p) for t, p in zip(truth.T, probabilities.T, strict=True) if (t != UNKNOWN).any()]
    briers = [mean((p - t) ** 2, t != UNKNOWN) for t, p in pairs]
    return {
        "accuracy": Proportion(right, known.any(axis=1)),
        "ece": CalibrationError(*pairs),
        "brier": lambda w: sum((each(w) for each in briers), np.zeros(w.shape[1])) / len(briers),
    }

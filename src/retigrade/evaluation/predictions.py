"""A model's answers beside the truth, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from retigrade.models import UNKNOWN, Task


@dataclass(frozen=True)
class Predictions:
    """One entry for each case. For a multilabel task, `truth` and `labels` have rows."""

    truth: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray  # NaN where there is no grade, and then only `refer` counts
    p_refer: np.ndarray
    refer: np.ndarray  # as `counts_as_referred` says
    groups: np.ndarray  # cases of one group are resampled together

    @property
    def graded(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, 0])

    def take(self, index: np.ndarray) -> "Predictions":
        return Predictions(*(getattr(self, field.name)[index] for field in fields(self)))

    def referable(self, task: Task) -> np.ndarray:
        return referable(self.truth, task)

    def against_the_rest(self, output: int) -> tuple[np.ndarray, np.ndarray]:
        """Whether each case has a class or finding (UNKNOWN if ungraded), and whether it got it."""
        if self.truth.ndim == 2:
            truth, called = self.truth[:, output], self.labels[:, output] == 1
        else:
            truth, called = self.truth == output, self.labels == output
        return np.where(self.graded, truth, UNKNOWN), called

    def confusion(self, task: Task) -> np.ndarray:
        """Of the graded cases. A row for each true class; for each finding TN, FP, FN and TP."""
        truth, labels, classes = (
            self.truth[self.graded],
            self.labels[self.graded],
            len(task.classes),
        )
        if task.multilabel:
            return np.stack([(2 * truth + labels == cell).sum(axis=0) for cell in range(4)], axis=1)
        return np.bincount(truth * classes + labels, minlength=classes**2).reshape(classes, classes)


def referable(truth: np.ndarray, task: Task) -> np.ndarray:
    """1, 0 or UNKNOWN for each case."""
    if not task.multilabel:
        return (truth >= task.refer_from).astype(int)
    if task.overall:
        return truth[:, task.keys.index(task.overall)]
    return np.where((truth == 1).any(axis=1), 1, truth.min(axis=1))


def counts_as_referred(decisions: Sequence[str], graded: np.ndarray) -> np.ndarray:
    """What is not cleared, unless all that the labels tell of was graded and nothing was found.

    Such a case is `incomplete` for want of an eye that the study lacks. Were it counted as
    referred, a set with one eye for each patient would give any model a sensitivity of 1.
    """
    kinds = np.array(decisions)
    return np.where(kinds == "incomplete", ~graded, kinds != "no_refer")


def scored_outputs(task: Task) -> list[int]:
    """What the averages are over. The overall finding is among them only where it stands alone."""
    return list(task.columns.values()) or [0]


def given_and_present(confusion: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """For each output, whether the model ever gives it, and whether the truth ever has it."""
    if task.multilabel:
        return confusion[:, 1::2].sum(axis=1) > 0, confusion[:, 2:].sum(axis=1) > 0
    return confusion.sum(axis=0) > 0, confusion.sum(axis=1) > 0

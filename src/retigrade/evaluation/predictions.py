"""The table of predictions: what was said of each case, beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from retigrade.grading import decide
from retigrade.models import UNKNOWN, Task, Thresholds

UNITS = {"photo": "photographs", "eye": "eyes", "patient": "visits"}  # the cases, for each --by


def _absent() -> np.ndarray:
    return np.empty(0)


@dataclass(eq=False)
class Predictions:
    """A model's answers beside the truth, in columns that have an entry for each case.

    For findings, `truth` and `labels` have rows. The columns from `names` on may be left out.
    """

    truth: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray  # NaN where there is no grade, and then only `refer` counts
    p_refer: np.ndarray
    refer: np.ndarray  # as `counts_as_referred` says
    groups: np.ndarray  # cases of one group are resampled together
    names: np.ndarray = field(default_factory=_absent)
    decisions: np.ndarray = field(default_factory=_absent)  # as `grade` words them
    urgent: np.ndarray = field(default_factory=_absent)  # 1, 0 or UNKNOWN, as are the next two
    true_oedema: np.ndarray = field(default_factory=_absent)  # whether the risk of oedema is 2
    oedema: np.ndarray = field(default_factory=_absent)
    p_oedema: np.ndarray = field(default_factory=_absent)

    def __post_init__(self) -> None:
        count = len(self.truth)
        if not len(self.names):
            self.names = np.arange(count)
        if not len(self.decisions):
            self.decisions = np.where(self.refer, "refer", "no_refer")
        for name in ("urgent", "true_oedema", "oedema", "p_oedema"):
            if not len(getattr(self, name)):
                setattr(self, name, np.full(count, UNKNOWN))

    @classmethod
    def from_probabilities(
        cls,
        probabilities: np.ndarray,
        truth: np.ndarray,
        groups: np.ndarray,
        task: Task,
        thresholds: Thresholds,
    ) -> "Predictions":
        """From (N, outputs) probabilities, the table that `evaluate --no-gate` makes of them."""
        decided = decide(probabilities, task, thresholds)
        labels, probabilities = decided.labels.astype(int), probabilities.copy()
        if task.overall:  # the overall finding is the referral
            overall = task.keys.index(task.overall)
            labels[:, overall], probabilities[:, overall] = decided.refer, decided.p_refer
        urgent = decided.urgent.astype(int)
        return cls(
            truth, labels, probabilities, decided.p_refer, decided.refer, groups, urgent=urgent
        )

    @classmethod
    def concatenate(cls, tables: Sequence["Predictions"]) -> "Predictions":
        return cls(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(cls)))

    def take(self, index: np.ndarray) -> "Predictions":
        return Predictions(*(getattr(self, column.name)[index] for column in fields(self)))

    @property
    def graded(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, 0])

    @property
    def has_oedema(self) -> bool:
        """Whether both the labels and the models tell of it."""
        return bool((self.true_oedema != UNKNOWN).any() and (self.oedema != UNKNOWN).any())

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
        truth, labels = self.truth[self.graded], self.labels[self.graded]
        classes = len(task.classes)
        if task.multilabel:
            return np.stack([(2 * truth + labels == cell).sum(axis=0) for cell in range(4)], axis=1)
        return np.bincount(truth * classes + labels, minlength=classes**2).reshape(classes, classes)


def referable(truth: np.ndarray, task: Task) -> np.ndarray:
    """1, 0 or UNKNOWN for each case."""
    if not task.multilabel:
        return (truth >= task.refer_from).astype(int)
    if task.overall:
        return truth[:, task.keys.index(task.overall)]
    return any_of(truth, axis=1)


def any_of(flags: np.ndarray, axis: int = 0) -> np.ndarray:
    """1 if any flag is 1, 0 if all are 0, and otherwise UNKNOWN."""
    return np.where((flags == 1).any(axis=axis), 1, flags.min(axis=axis))


def counts_as_referred(decisions: np.ndarray, graded: np.ndarray) -> np.ndarray:
    """What is not cleared, unless all that the labels tell of was graded and nothing was found.

    Such a case is `incomplete` for want of an eye that the study lacks. Were it counted as
    referred, a set with one eye for each patient would give any model a sensitivity of 1.
    """
    return np.where(decisions == "incomplete", ~graded, decisions != "no_refer")


def scored_outputs(task: Task) -> list[int]:
    """What the averages are over. The overall finding is among them only where it stands alone."""
    return list(task.columns.values()) or [0]


def given_and_present(confusion: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """For each output, whether the model ever gives it, and whether the truth ever has it."""
    if task.multilabel:
        return confusion[:, 1::2].sum(axis=1) > 0, confusion[:, 2:].sum(axis=1) > 0
    return confusion.sum(axis=0) > 0, confusion.sum(axis=1) > 0

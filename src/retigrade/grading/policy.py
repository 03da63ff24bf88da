"""The referral policy: a model's findings or a grader's word become a decision with its reason."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.grading.decisions import decide, format_label
from retigrade.grading.findings import Findings
from retigrade.grading.outlines import Signs
from retigrade.grading.result import Kind
from retigrade.models import Description, Task, Thresholds
from retigrade.models.lesions import LESIONS

KINDS: tuple[Kind, ...] = ("refer", "retake", "incomplete", "no_refer")  # the gravest first

_PLAIN = 0.8  # a model that sees little hedges, which would pass a lower bar
_GONE = 0.5
OEDEMA_SIGN = "hard exudates within a disc's diameter of the fovea"
_HIDDEN_MACULA = {
    "out of view": "the macula is out of view; take a photograph that is centred on it",
    "in shadow": "the macula is in shadow; let the pupil widen, and take it again",
}


@dataclass(frozen=True)
class Decision:
    """For a photograph, an eye or a visit."""

    kind: Kind
    reason: str | None = None
    urgent: bool = False
    # A referral from a poor picture by a model that poor pictures mislead. A good one overrules it.
    provisional: bool = False
    # A referral because photographs keep failing, and not for anything that they show.
    for_examination: bool = False


def gravest(decisions: Iterable[Decision]) -> Kind:
    return min((decision.kind for decision in decisions), key=KINDS.index)


def decide_findings(findings: Findings, described: Description) -> Decision:
    """A retake would delay an eye whose disease is plain, so a poor photograph can still refer."""
    verdict, task = findings.verdict, described.task
    if findings.probabilities is None:
        return Decision("retake", verdict.reason)
    decision = _decide(findings.probabilities, task, described.thresholds, described.name)
    signs = findings.signs or Signs()
    if verdict.status == "graded":
        return _with_signs(decision, signs)
    plain_oedema = (signs.p_oedema or 0) >= _PLAIN
    if decision.kind != "refer" or not _disease_shows(findings, task):
        if not plain_oedema:
            return Decision("retake", verdict.reason)
        decision = Decision("no_refer")
    decision = _with_signs(decision, signs)
    reason = f"{decision.reason}: disease shows, though {verdict.reason}"
    provisional = task.kind != "ordinal" and not plain_oedema
    return Decision("refer", reason, decision.urgent, provisional)


def decide_label(label: int | str, task: Task) -> tuple[int | str, Decision]:
    """A grader's label as rows spell it, and what a model that was certain of it would decide."""
    keys = keys_in(label, task)
    if not set(keys) <= task.columns.keys():
        joined = ", joined by ';', or none" if task.multilabel else ""
        raise RetigradeError(f"'{label}' is not a label. Use {', '.join(task.columns)}{joined}.")
    certainty = np.array([key in keys for key in task.keys], float)
    formatted = format_label(decide(certainty[None], task, Thresholds()).labels[0], task)
    return formatted, _decide(certainty, task, Thresholds(), "grader")


def keys_in(label: int | str, task: Task) -> list[str]:
    """The class, or each of the findings."""
    if not task.multilabel:
        return [str(label)]
    return [] if label == "none" else str(label).split(";")


def in_words(label: int | str, task: Task) -> str:
    """Empty for a multilabel task's `none`."""
    return ", ".join(task.classes[task.columns[key]] for key in keys_in(label, task))


def needs_look_without_detail(findings: Findings, task: Task) -> bool:
    """A model of many diseases takes a poor picture itself for one, such as cataract.

    Retinopathy on a scale needs no such look: what survives the blur there is a large bleed.
    """
    if findings.verdict.status == "graded" or findings.probabilities is None:
        return False
    return task.kind != "ordinal" and bool((_signs(findings.probabilities, task) >= _PLAIN).any())


def _decide(probabilities: np.ndarray, task: Task, thresholds: Thresholds, by: str) -> Decision:
    decided = decide(probabilities[None], task, thresholds)
    if not decided.refer[0]:
        return Decision("no_refer")
    label = decided.labels[0]
    finding = in_words(format_label(label, task), task)
    if task.kind == "ordinal" and probabilities[label:].sum() < 0.5:  # a low threshold raised it
        finding = f"suspected {finding}"
    reason = f"{finding or 'abnormal in a way that it has no name for'} ({by})"
    return Decision("refer", reason, bool(decided.urgent[0]))


def _with_signs(decision: Decision, signs: Signs) -> Decision:
    """Disease in view refers, whatever is hidden. Without any, the macula must be in view."""
    if decision.kind == "refer" or signs.oedema == 2:
        reasons = [decision.reason, *_lesions_in_words(signs)]
        return Decision("refer", "; ".join(filter(None, reasons)), decision.urgent)
    if signs.anatomy and signs.anatomy.macula in _HIDDEN_MACULA:
        return Decision("retake", _HIDDEN_MACULA[signs.anatomy.macula])
    return decision


def _lesions_in_words(signs: Signs) -> list[str]:
    words = []
    for name, count in zip(LESIONS, signs.counts, strict=True):
        if count:
            plural = name.replace("_", " ")
            words.append(f"{count} {plural.removesuffix('s') if count == 1 else plural}")
    if signs.oedema == 2:
        words.append(OEDEMA_SIGN)
    return words


def _disease_shows(findings: Findings, task: Task) -> bool:
    """A sign must be plain, and go when the detail goes. One that stays came from the picture."""
    assert findings.probabilities is not None
    plain = _signs(findings.probabilities, task) >= _PLAIN
    if findings.without_detail is not None:
        for blurred in findings.without_detail:
            plain &= _signs(blurred, task) < _GONE
    return bool(plain.any())


def _signs(probabilities: np.ndarray, task: Task) -> np.ndarray:
    """The probability of each thing that refers."""
    if task.multilabel:
        return probabilities
    return probabilities[task.refer_from :].sum(keepdims=True)

"""A loaded model: its findings in a crop, and the row that they make."""

import hashlib
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.grading.decisions import calibrated, decide, format_label
from retigrade.grading.findings import Findings
from retigrade.grading.gate import Gate, Verdict
from retigrade.grading.lesion_model import LesionModel
from retigrade.grading.outlines import Signs
from retigrade.grading.policy import decide_findings, needs_look_without_detail
from retigrade.grading.result import Result
from retigrade.grading.runtime import Outputs, Runtime
from retigrade.grading.views import run_in_views
from retigrade.models import DESCRIPTION_FILE, GRAPH_FILE, Description, ModelFolder
from retigrade.retina import Crop, changes

# Of the width. The first wipes out lesions and the second vessels too. A model that takes blur for
# disease names another disease at each, so one blur alone would let the first name pass.
_BLURS = (0.01, 0.025)


class Model:
    def __init__(
        self, folder: ModelFolder, gate: Gate | None = None, lesions: LesionModel | None = None
    ) -> None:
        if folder.description.is_gate:
            raise RetigradeError(
                f"{folder.identity} is the quality gate, which grades no disease. It runs before "
                "any other model, and fills the quality column."
            )
        self.folder, self.gate, self.lesions = folder, gate, lesions
        description = folder.description
        if lesions and "oedema" in description.task.columns:
            raise RetigradeError(
                f"{folder.identity} and {lesions.folder.identity} both have a column p_oedema. "
                "Leave one out, or add --model dr for the lesions to go with."
            )
        self.runtime = Runtime(folder.path / GRAPH_FILE, description.preprocessing)
        expected = (description.preprocessing.size, len(description.task.classes))
        if (self.runtime.size, self.runtime.classes) != expected:
            raise RetigradeError(
                f"{folder.path / DESCRIPTION_FILE} gives a size or classes that {GRAPH_FILE} "
                "does not have. Undo the edit, or copy the whole model folder again."
            )
        self.folders = (folder, lesions.folder) if lesions else (folder,)
        # The `model` column.
        self.identity = folder.identity + _lesion_setting(lesions) + _gate_setting(gate)
        deciding = [self.identity, folder.checksum, version("retigrade")]
        if gate:
            deciding.append(gate.folder.checksum)
        if lesions:
            deciding.append(lesions.folder.checksum)
        # A stored row holds for as long as this is the same.
        self.settings = hashlib.sha256(" ".join(deciding).encode()).hexdigest()

    def run(self, crop: Crop, *, evidence: bool = False) -> Outputs:
        task, thresholds = self.folder.description.task, self.folder.description.thresholds
        return run_in_views(self.runtime, crop, task, thresholds, evidence=evidence)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        description = self.folder.description
        return calibrated(logits, description.task, description.calibration)

    def findings(self, verdict: Verdict, crop: Crop, outputs: Outputs) -> Findings:
        if not np.isfinite(outputs.logits).all():
            return Findings(
                Verdict("ungradable", verdict.quality, "the model gave no finite answer")
            )
        findings = Findings(verdict, self.probabilities(outputs.logits)[0])
        if needs_look_without_detail(findings, self.folder.description.task):
            blurred = [changes.blur(crop, share) for share in _BLURS]
            logits = self.runtime.run(blurred).logits
            return replace(findings, without_detail=self.probabilities(logits))
        return findings

    def result(self, path: str | None, findings: Findings) -> Result:
        if self.lesions and findings.signs is None:
            findings = replace(findings, signs=Signs())
        return result_of(path, findings, self.folder.description, self.identity)


def result_of(path: str | None, findings: Findings, described: Description, model: str) -> Result:
    """The row. Only a photograph that the gate let through has a label and probabilities."""
    verdict, task = findings.verdict, described.task
    decision = decide_findings(findings, described)
    result = Result(
        path=path,
        status=verdict.status,
        reason=decision.reason,
        quality=verdict.quality,
        probabilities=dict.fromkeys(task.columns),
        decision=None if verdict.status == "skipped" else decision.kind,
        model=model,
        provisional=decision.provisional,
        signs=Signs().columns() if findings.signs else {},
        cannot_rule_out=";".join(described.thresholds.not_assessed) or None,
    )
    if findings.probabilities is None or (verdict.status != "graded" and decision.kind != "refer"):
        return result
    if findings.signs:
        result = replace(result, signs=findings.signs.columns())
    decided = decide(findings.probabilities[None], task, described.thresholds)
    result = replace(result, p_refer=float(decided.p_refer[0]), urgent=decision.urgent)
    if verdict.status != "graded":
        return result
    return replace(
        result,
        label=format_label(decided.labels[0], task),
        probabilities={key: float(findings.probabilities[i]) for key, i in task.columns.items()},
    )


def _lesion_setting(lesions: LesionModel | None) -> str:
    return f"+{lesions.folder.identity.replace('@', '-')}" if lesions else ""


def _gate_setting(gate: Gate | None) -> str:
    """Empty for the gate as it is bundled."""
    if gate is None:
        return "+no-gate"
    if gate.min_quality == round(1 - gate.folder.description.thresholds.refer, 6):
        return ""
    return f"+min-quality-{gate.min_quality:g}"

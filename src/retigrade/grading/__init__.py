"""Photographs in, grades and decisions out, on ONNX Runtime.

file → `Pipeline` → `Findings` → policy → `Photograph` → `Visit` → list
"""

from retigrade.grading.copies import mark_copies
from retigrade.grading.decisions import Decisions, calibrated, decide
from retigrade.grading.evidence import overlay
from retigrade.grading.findings import Findings
from retigrade.grading.gate import Verdict
from retigrade.grading.grader import Grader, load, load_all
from retigrade.grading.inputs import onnx_inputs
from retigrade.grading.overlap import overlapped
from retigrade.grading.photograph import Dispute, Photograph, Review
from retigrade.grading.pipeline import Pipeline, Reading
from retigrade.grading.policy import Decision
from retigrade.grading.result import Result
from retigrade.grading.runtime import EXPLAIN, Outputs, Runtime
from retigrade.grading.screening import Screening, screen
from retigrade.grading.visits import Visit, find_visits

__all__ = [
    "EXPLAIN",
    "Decision",
    "Decisions",
    "Dispute",
    "Findings",
    "Grader",
    "Outputs",
    "Photograph",
    "Pipeline",
    "Reading",
    "Result",
    "Review",
    "Runtime",
    "Screening",
    "Verdict",
    "Visit",
    "calibrated",
    "decide",
    "find_visits",
    "load",
    "load_all",
    "mark_copies",
    "onnx_inputs",
    "overlapped",
    "overlay",
    "screen",
]

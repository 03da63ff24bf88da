"""Photographs in, grades and decisions out, on ONNX Runtime."""

from retigrade.grading.decisions import Decisions, calibrated, decide
from retigrade.grading.evidence import overlay
from retigrade.grading.grader import Grader, Reading, load
from retigrade.grading.overlap import overlapped
from retigrade.grading.result import Result
from retigrade.grading.runtime import EXPLAIN, Outputs, Runtime
from retigrade.grading.screening import Screening, screen

__all__ = [
    "EXPLAIN",
    "Decisions",
    "Grader",
    "Outputs",
    "Reading",
    "Result",
    "Runtime",
    "Screening",
    "calibrated",
    "decide",
    "load",
    "overlapped",
    "overlay",
    "screen",
]

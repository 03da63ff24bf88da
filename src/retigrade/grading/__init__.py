"""Photographs in, grades and decisions out, on ONNX Runtime."""

from retigrade.grading.decisions import Decisions, calibrated, decide
from retigrade.grading.grader import Grader, load
from retigrade.grading.result import Result
from retigrade.grading.runtime import Outputs, Runtime
from retigrade.grading.screening import Screening, screen

__all__ = [
    "Decisions",
    "Grader",
    "Outputs",
    "Result",
    "Runtime",
    "Screening",
    "calibrated",
    "decide",
    "load",
    "screen",
]

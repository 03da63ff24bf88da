"""Grade colour photographs of the retina: `retigrade.load("dr").grade("exports/")`."""

from importlib.metadata import version

from retigrade.errors import RetigradeError
from retigrade.grading import Grader, Result, load, onnx_inputs, screen

__version__ = version("retigrade")
__all__ = ["Grader", "Result", "RetigradeError", "__version__", "load", "onnx_inputs", "screen"]

"""Measure a lesion model: its outlines, its counts, the landmarks and the risk of oedema."""

from retigrade.evaluation.outlines.evaluating import evaluate_outlines

__all__ = ["evaluate_outlines"]

"""Labelled photographs: reading their tables, and splitting them."""

from retigrade.datasets.labels import Example, LabelTable, read_labels
from retigrade.datasets.scale import Labelling, parse_label_map
from retigrade.datasets.splits import SPLITS, assign_folds, assign_splits, link_groups

__all__ = [
    "SPLITS",
    "Example",
    "LabelTable",
    "Labelling",
    "assign_folds",
    "assign_splits",
    "link_groups",
    "parse_label_map",
    "read_labels",
]

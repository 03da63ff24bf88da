"""Labelled photographs: reading their tables, checking them, and splitting them."""

from retigrade.datasets.audit import audit, single_class_tables
from retigrade.datasets.checking import Findings, check
from retigrade.datasets.example import Example, class_counts
from retigrade.datasets.labels import LabelTable, read_labels, scan_split
from retigrade.datasets.problems import Problem, raise_or_warn
from retigrade.datasets.scale import Labelling, parse_label_map
from retigrade.datasets.splits import (
    HELD_OUT_SHARE,
    SPLITS,
    assign_folds,
    assign_splits,
    find_leaks,
    link_groups,
)

__all__ = [
    "HELD_OUT_SHARE",
    "SPLITS",
    "Example",
    "Findings",
    "LabelTable",
    "Labelling",
    "Problem",
    "assign_folds",
    "assign_splits",
    "audit",
    "check",
    "class_counts",
    "find_leaks",
    "link_groups",
    "parse_label_map",
    "raise_or_warn",
    "read_labels",
    "scan_split",
    "single_class_tables",
]

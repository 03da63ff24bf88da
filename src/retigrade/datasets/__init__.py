"""Labelled photographs: reading their tables, checking them, and splitting them."""

from retigrade.datasets.audit import audit, single_class_tables
from retigrade.datasets.cautions import cautions
from retigrade.datasets.checking import Findings, check
from retigrade.datasets.example import Example, class_counts
from retigrade.datasets.labelling import Labelling, parse_label_map
from retigrade.datasets.labels import LabelTable, read_labels, scan_split
from retigrade.datasets.problems import ERRORS, Problem, by_kind, describe, raise_or_warn
from retigrade.datasets.scale import find_scale
from retigrade.datasets.splits import (
    HELD_OUT_SHARE,
    SPLITS,
    assign_folds,
    assign_splits,
    find_leaks,
    link_groups,
    parse_split,
)
from retigrade.datasets.tasks import Scale

__all__ = [
    "ERRORS",
    "HELD_OUT_SHARE",
    "SPLITS",
    "Example",
    "Findings",
    "LabelTable",
    "Labelling",
    "Problem",
    "Scale",
    "assign_folds",
    "assign_splits",
    "audit",
    "by_kind",
    "cautions",
    "check",
    "class_counts",
    "describe",
    "find_leaks",
    "find_scale",
    "link_groups",
    "parse_label_map",
    "parse_split",
    "raise_or_warn",
    "read_labels",
    "scan_split",
    "single_class_tables",
]

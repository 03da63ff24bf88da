"""Tables of predictions for the same cases, scored on the same resamples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.predictions import UNITS, Predictions
from retigrade.evaluation.scoring.intervals import interval
from retigrade.evaluation.scoring.scores import Scores, score
from retigrade.models import Estimate, Task

SAME_LABELS = "Evaluate both on the same labels and --split."


@dataclass(frozen=True)
class Comparison:
    """The dictionaries are by the name of a table or folder, and the last two then by metric."""

    by: str
    task: Task
    cases: int
    warnings: list[str]
    models: dict[str, str]
    metrics: dict[str, dict[str, Estimate]]
    differences: dict[str, dict[str, Estimate]]  # each later one's metric less the first's


def compare_predictions(
    tables: Mapping[str, Predictions], task: Task, by: str = "photo"
) -> Comparison:
    """Compare each table with the first. They must have the same cases, in the same order.

        found = compare_predictions({"parent": before, "run": after}, task)
        found.differences["run"]["sensitivity"]  # .value, .low and .high

    The interval is of the difference within each resample. A metric that some table lacks, such
    as one of oedema, is left out. `by` only names the cases in messages.
    """
    (base, first), *others = tables.items()
    for name, table in others:
        if table.truth.shape != first.truth.shape:
            raise RetigradeError(f"{base} and {name} are not of the same cases. {SAME_LABELS}")
        differing = (table.truth != first.truth).reshape(len(first.truth), -1).any(axis=1)
        if differing.any():
            raise RetigradeError(
                f"{base} and {name} have different true labels for:"
                f"{listing(first.names[differing].tolist())}\n{SAME_LABELS}"
            )
    # One may know of copies or patients that another, made from a file of predictions, does not.
    groups = min((table.groups for table in tables.values()), key=lambda own: len(np.unique(own)))
    shared = {"groups": groups, "true_oedema": first.true_oedema}
    scores = {name: score(replace(table, **shared), task) for name, table in tables.items()}
    keys = [key for key in scores[base].metrics if all(key in s.metrics for s in scores.values())]
    return Comparison(
        by=by,
        task=task,
        cases=len(groups),
        warnings=[
            f"{base} and {name} differ on whether to grade {count} {UNITS[by]}. Metrics of the "
            "label and the probabilities use what each one graded, so read them beside its "
            "coverage."
            for name, table in others
            if (count := (table.graded != first.graded).sum())
        ],
        models={name: name for name in tables},
        metrics={name: {key: own.metrics[key] for key in keys} for name, own in scores.items()},
        differences={
            name: {key: _difference(scores[name], scores[base], key) for key in keys}
            for name, _ in others
        },
    )


def _difference(one: Scores, other: Scores, metric: str) -> Estimate:
    key = (metric, None)
    return interval(one.values[key] - other.values[key], one.samples[key] - other.samples[key])

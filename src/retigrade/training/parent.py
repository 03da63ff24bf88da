"""A run from `--init` beside the model that it started from, on the same held-out photographs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from retigrade.evaluation import Comparison, compare_predictions, read_predictions
from retigrade.grading import Grader
from retigrade.models import ModelFolder, Task, open_model
from retigrade.reporter import Reporter
from retigrade.training.run_folder import RunFolder
from retigrade.training.samples import Sample, in_split
from retigrade.training.scores import write_held_out

PARENT, RUN = "parent", "run"
TOLERANCE = 0.02  # a smaller fall counts only if its whole interval lies below 0


@dataclass(frozen=True)
class ParentComparison:
    split: str
    comparison: Comparison  # of the tables PARENT and RUN

    @property
    def metrics(self) -> list[str]:
        """Those that the verdict rests on."""
        first = "qwk" if self.comparison.task.kind == "ordinal" else "auc"
        return [first, "referable_auc", "sensitivity", "specificity"]

    @property
    def worse(self) -> list[str]:
        """The metrics that fell. A small split can prove no fall, so none needs to be proved."""
        fallen = []
        for name in self.metrics:
            change = self.comparison.differences[RUN][name]
            large = change.value is not None and change.value < -TOLERANCE
            certain = change.high is not None and change.high < 0
            if large or certain:
                fallen.append(name)
        return fallen


def keep_parent_predictions(
    folder: RunFolder,
    parent: ModelFolder,
    samples: Sequence[Sample],
    task: Task,
    reporter: Reporter,
) -> None:
    """On `test`, or else on `val`."""
    if _scale(parent.description.task) != _scale(task):
        reporter.note(
            f"The model is not compared with {parent.identity}, which has other classes or "
            "refers by another rule."
        )
        return
    split = "test" if in_split(samples, "test") else "val"
    if not (file := folder.parent_predictions(split)).exists():
        write_held_out(file, Grader(parent), in_split(samples, split), task, reporter)


def _scale(task: Task) -> tuple[object, ...]:
    return task.multilabel, task.keys, task.refer_from, task.overall


def compare_with_parent(run: str | Path) -> ParentComparison | None:
    """The run's `comparison` with its parent, and in `worse` the metrics that fell.

    None unless the run started from a model of the same task.
    """
    folder = RunFolder(Path(run))
    for split in ("test", "val"):
        if folder.parent_predictions(split).exists():
            task = open_model(folder.model).description.task
            tables = {
                PARENT: read_predictions(folder.parent_predictions(split), task),
                RUN: read_predictions(folder.predictions(split), task),
            }
            return ParentComparison(split, compare_predictions(tables, task))
    return None

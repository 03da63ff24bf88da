"""Cross-validation: each photograph graded by a model that neither learnt nor chose on it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from retigrade.datasets import assign_folds, assign_splits
from retigrade.errors import RetigradeError
from retigrade.evaluation import Predictions
from retigrade.files import replacing
from retigrade.grading import Findings, Grader, Verdict
from retigrade.models import SplitMetrics, Task, open_model
from retigrade.reporter import Reporter
from retigrade.tables import write_table
from retigrade.training.recipe import Recipe
from retigrade.training.run_folder import RunFolder
from retigrade.training.samples import Sample, check_splits, in_split
from retigrade.training.scores import metrics_by_source, predict_with

_METRICS = TypeAdapter(list[SplitMetrics])


def split_into_folds(samples: Sequence[Sample], task: Task, recipe: Recipe) -> list[list[Sample]]:
    """For each fold, the samples with that fold as `test` and a `val` taken from the others.

    Groups that a table marks as `test` stay out of all folds.
    """
    if not recipe.folds:
        return []
    reserved = {sample.group for sample in samples if sample.example.split == "test"}
    pool = [sample for sample in samples if sample.group not in reserved]
    examples, groups = [sample.example for sample in pool], [sample.group for sample in pool]
    if len(set(groups)) < 2 * recipe.folds:
        raise RetigradeError(
            f"--folds {recipe.folds} is too many for {len(set(groups))} patients or groups outside "
            "the test split. Ask for fewer, or add photographs."
        )
    fold_of = assign_folds(examples, groups, recipe.folds, recipe.seed)
    folds = []
    for fold in range(recipe.folds):
        marked = [
            replace(example, split="test" if own == fold else "train")
            for example, own in zip(examples, fold_of, strict=True)
        ]
        splits = assign_splits(marked, groups, recipe.val_share, 0, recipe.seed)
        folds.append([replace(s, split=split) for s, split in zip(pool, splits, strict=True)])
        try:
            check_splits(folds[-1], task)
        except RetigradeError as error:
            raise RetigradeError(
                f"In fold {fold + 1} of --folds {recipe.folds}: {error}"
            ) from error
    return folds


def write_out_of_fold(
    folder: RunFolder, folds: Sequence[Sequence[Sample]], reporter: Reporter
) -> None:
    """Grade each fold with its model, and write the rows and their pooled figures."""
    rows, parts, scored = [], [], []
    for number, samples in enumerate(folds, start=1):
        model = open_model(folder.fold(number).model)
        grader, held_out = Grader(model), in_split(samples, "test")
        task = model.description.task
        parts.append(predict_with(grader, held_out, reporter))
        for sample, own in zip(held_out, parts[-1].probabilities, strict=True):
            row = grader.result(
                str(sample.example.path.absolute()), Findings(Verdict("graded"), own)
            ).as_row()
            row |= {
                "patient": sample.example.patient or None,
                "eye": sample.example.eye or None,
                "fold": number,
            }
            rows.append(row | {f"true_{k}": v for k, v in sample.example.label_cells(task).items()})
        scored += held_out
    pooled = Predictions.concatenate(parts)
    write_table(folder.out_of_fold, rows)
    with replacing(folder.out_of_fold_figures) as draft:
        figures = metrics_by_source(pooled, scored, task, "out of fold")
        draft.write_bytes(_METRICS.dump_json(figures, indent=1))


def out_of_fold_figures(run: str | Path) -> list[SplitMetrics]:
    """The pooled figures of a run's folds. A run without folds has none."""
    file = RunFolder(Path(run)).out_of_fold_figures
    return _METRICS.validate_json(file.read_bytes()) if file.exists() else []

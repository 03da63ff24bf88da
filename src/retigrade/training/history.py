"""A run's figures by epoch: as a line of text, a table and learning curves."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from retigrade.errors import RetigradeError
from retigrade.files import replacing
from retigrade.reporter import Reporter
from retigrade.tables import write_table

Epoch = Mapping[str, float | None]

_CURVES_EVERY = 30  # seconds; drawing them can take longer than a small epoch
_PANELS = {
    "Loss": {"train_cross_entropy": "train cross-entropy", "val_loss": "val cross-entropy"},
    "Auxiliary losses": {
        "train_contrast": "ordinal contrast",
        "train_fourier": "Fourier",
        "train_consistency": "consistency",
        "train_distillation": "distillation",
        "train_grouping": "lesion share",
    },
    "Validation": {
        "val_qwk": "QWK",
        "val_auc": "mean AUC",
        "val_accuracy": "accuracy",
        "val_referable_auc": "referable AUC",
    },
}


def _describe_epoch(epoch: Epoch, epochs: int, stage: str | None) -> str:
    shown = ", ".join(
        f"{key.replace('_', ' ')} {'undefined' if value is None else format(value, '.3f')}"
        for key, value in epoch.items()
        if key == "train_loss" or not key.startswith(("epoch", "train_", "lesion_share_"))
    )
    if shares := [f"{value:.2f}" for key, value in epoch.items() if key.startswith("lesion_")]:
        shown += f"; lesion share by block {' '.join(shares)}"
    of_stage = f" ({stage})" if stage else ""
    return f"Epoch {epoch['epoch']} of {epochs}{of_stage}: {shown}"


class HistoryWriter:
    def __init__(
        self,
        table: Path,
        epochs: int,
        reporter: Reporter,
        *,
        curves: Path | None = None,
        stage: str | None = None,
    ) -> None:
        self.stage = stage
        self.table, self.epochs, self.reporter, self.curves = table, epochs, reporter, curves
        self._curves_due = time.monotonic() + _CURVES_EVERY

    def record_epoch(self, history: Sequence[Epoch]) -> None:
        self.write(history, draw=time.monotonic() >= self._curves_due)
        self.reporter.note(_describe_epoch(history[-1], self.epochs, self.stage))

    def write(self, history: Sequence[Epoch], draw: bool = True) -> None:
        try:
            write_table(self.table, history)
            if draw and self.curves:
                _draw_curves(history, self.curves)
                self._curves_due = time.monotonic() + _CURVES_EVERY
        except (PermissionError, RetigradeError) as error:
            # Windows locks a file that a spreadsheet has open, which is no reason to end a run.
            self.reporter.warn(f"The history was not brought up to date: {error}")


def _draw_curves(history: Sequence[Epoch], file: Path) -> None:
    panels = {
        title: kept
        for title, curves in _PANELS.items()
        if (kept := {key: label for key, label in curves.items() if key in history[0]})
    }
    figure = Figure(figsize=(4 * len(panels), 3.6), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for (key, label), marker in zip(curves.items(), "os^v", strict=False):
            values = np.array([epoch[key] for epoch in history], float)
            axes.plot(range(1, len(history) + 1), values, marker=marker, label=label)
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend()
    with replacing(file) as draft:
        figure.savefig(draft, dpi=110)

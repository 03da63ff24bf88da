"""The papers' figures, of each row's first seed: Grad-CAM, and learning curves."""

import csv
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from retigrade.experiments.outputs import reported, shown
from retigrade.experiments.results import RowResult
from retigrade.files import replacing
from retigrade.models import Task
from retigrade.training.samples import Sample, true_labels

_CURVES = ("train_cross_entropy", "val_argmax_accuracy", "val_qwk", "val_auc", "val_loss")


def draw_grad_cams(
    file: Path, lines: Sequence[RowResult], samples: Sequence[Sample], task: Task
) -> None:
    """Each map is for the class that its row gave, and is scaled to its own peak."""
    places, chosen = shown(samples), reported(samples)
    truth, columns = true_labels(chosen), len(lines) + 1
    figure = Figure(figsize=(1.7 * columns, 1.9 * len(places) + 0.5), layout="constrained")
    grid = figure.subplots(len(places), columns, squeeze=False)
    for number, (place, panels) in enumerate(zip(places, grid, strict=True)):
        pixels = chosen[place].crop.read().pixels
        for axes in panels:
            axes.imshow(pixels, extent=(0, 1, 0, 1))
            axes.set(xticks=[], yticks=[])
        panels[0].set_xlabel(f"true: {task.title(truth[place])}")
        for line, axes in zip(lines, panels[1:], strict=True):
            outputs = line.seeds[0].outputs
            heat = outputs.maps[number] / (outputs.maps[number].max() or 1)
            style = {"cmap": "jet", "vmin": 0, "vmax": 1, "interpolation": "bilinear"}
            axes.imshow(heat, extent=(0, 1, 0, 1), alpha=0.4, **style)
            axes.set_xlabel(task.title(int(outputs.logits[place].argmax())))
            if not number:
                axes.set_title(_caption(line), fontsize=8)
    with replacing(file) as draft:
        figure.savefig(draft, dpi=110)


def draw_curves(file: Path, lines: Sequence[RowResult]) -> None:
    histories = []
    for line in lines:
        with line.seeds[0].run.folder.history.open(encoding="utf-8", newline="") as opened:
            histories.append(list(csv.DictReader(opened)))
    keys = [key for key in _CURVES if all(key in history[0] for history in histories)]
    figure = Figure(figsize=(3.6 * len(keys) + 2, 4.8), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        axes.set_prop_cycle(color=colormaps["tab20"](np.r_[0:20:2, 1:20:2]))
        for history in histories:
            values = [float(epoch[key] or "nan") for epoch in history]
            axes.plot(range(1, len(values) + 1), values, marker=".")
        axes.set(title=key.replace("_", " "), xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(axes.lines, map(_caption, lines), loc="outside right upper", fontsize=7)
    with replacing(file) as draft:
        figure.savefig(draft, dpi=110)


def _caption(line: RowResult) -> str:
    caption = f"{line.entry.row.name}: {line.seeds[0].run.recipe.arch}"
    if line.lacks_weights:
        caption += ", not pretrained"
    return fill(caption, 26)

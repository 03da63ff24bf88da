"""The report's figures, each as an SVG in a data URL."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from scipy.stats import binomtest

from retigrade.evaluation.predictions import Predictions, scored_outputs
from retigrade.evaluation.scoring.definitions import TITLES, confidence
from retigrade.evaluation.scoring.scores import Scores
from retigrade.evaluation.scoring.statistics import BINS, bin_of
from retigrade.evaluation.shifts import SHIFTS
from retigrade.models import UNKNOWN, Task

_STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    # Okabe and Ito's colours, with dashes that tell the lines apart in black and white.
    "axes.prop_cycle": cycler(
        color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#000", "#e69f00", "#56b4e9", "#777"],
        linestyle=["-", "--", "-.", ":"] * 2,
    ),
    "svg.fonttype": "none",  # the browser has fonts for more scripts than matplotlib
    "svg.hashsalt": "retigrade",
    "text.parse_math": False,  # a class may be called $x$
    "text.usetex": False,
}
_MOST_CURVES = 8
_FEWEST_IN_BIN = 5


@contextmanager
def _styled(height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure((7.2, height), layout="constrained")


def _url(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def roc_points(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from the highest threshold down."""
    known = truth != UNKNOWN
    _, level = np.unique(-scores[known], return_inverse=True)
    false, true = (np.bincount(level, truth[known] == side).cumsum() for side in (0, 1))
    return np.append(0, false / false[-1]), np.append(0, true / true[-1])


def _of_referral(predictions: Predictions, task: Task) -> tuple[np.ndarray, np.ndarray]:
    return np.where(predictions.graded, predictions.referable(task), UNKNOWN), predictions.p_refer


def _square(axes: Axes, title: str, x: str, y: str) -> None:
    axes.plot([0, 1], [0, 1], color="#bbb", linewidth=0.8, linestyle="-")
    axes.set(title=title, xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect=1)


def _legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right")
    else:
        axes.text(0.5, 0.6, "undefined", ha="center")


def roc(predictions: Predictions, task: Task, scores: Scores) -> str:
    with _styled(3.5) as figure:
        referral, each = figure.subplots(1, 2)
        _square(referral, "Referral", "1 - specificity", "Sensitivity")
        if (area := scores.metrics["referable_auc"].value) is not None:
            referral.plot(*roc_points(*_of_referral(predictions, task)), label=f"AUC {area:.3f}")
            x = 1 - scores.values["specificity_graded", None]
            referral.plot(x, scores.values["sensitivity_graded", None], "o", label="Decision")
        areas = {i: scores.classes[task.keys[i]]["auc"].value for i in scored_outputs(task)}
        defined = [i for i in areas if areas[i] is not None]
        title = "Each against the rest"
        if len(defined) > _MOST_CURVES:
            title += f", the first {_MOST_CURVES}"
        _square(each, title, "1 - specificity", "Sensitivity")
        for i in defined[:_MOST_CURVES]:
            truth, _ = predictions.against_the_rest(i)
            name = "".join(filter(str.isprintable, task.title(i)))[:28]
            points = roc_points(truth, predictions.probabilities[:, i])
            each.plot(*points, linewidth=1.2, label=f"{areas[i]:.3f}  {name}")
        _legend(referral)
        _legend(each)
        return _url(figure)


def reliability(predictions: Predictions, task: Task) -> str:
    if task.multilabel:
        listed = scored_outputs(task)
        truth = np.where(predictions.graded[:, None], predictions.truth[:, listed], UNKNOWN)
        second = "All findings", (truth.ravel(), predictions.probabilities[:, listed].ravel())
    else:
        second = "The likeliest class", confidence(predictions)
    panels = [("Referral", _of_referral(predictions, task)), second]
    with _styled(3.5) as figure:
        for axes, (title, (truth, chances)) in zip(figure.subplots(1, 2), panels, strict=True):
            _square(axes, title, "Predicted probability", "Observed frequency")
            bins = np.where(truth == UNKNOWN, UNKNOWN, bin_of(chances))
            for own in filter(np.any, (bins == i for i in range(BINS))):
                test = binomtest(int(truth[own].sum()), int(own.sum()))
                x, y = chances[own].mean(), test.statistic
                colour = "#0072b2" if test.n >= _FEWEST_IN_BIN else "#9cc3da"
                axes.vlines(x, *test.proportion_ci(method="wilson"), colour, linewidth=1)
                axes.plot(x, y, "o", color=colour, markersize=4)
                axes.annotate(str(test.n), (x, y), (4, -8), textcoords="offset points", size=6.5)
        return _url(figure)


def shift_curves(curves: Mapping[str, Mapping[float, Scores]], names: Sequence[str]) -> str:
    """A panel for each shift, and in it a line with its interval for each metric in `names`."""
    with _styled(4.6) as figure:
        panels = figure.subplots(2, 3, sharey=True).ravel()
        for axes, (shift, curve) in zip(panels, curves.items(), strict=True):
            levels = list(curve)
            for name in names:
                estimates = [scores.metrics[name] for scores in curve.values()]
                value, low, high = np.array([(e.value, e.low, e.high) for e in estimates], float).T
                (line,) = axes.plot(levels, value, marker=".", linewidth=1.2, label=TITLES[name])
                axes.fill_between(levels, low, high, color=line.get_color(), alpha=0.1, linewidth=0)
            axes.axvline(SHIFTS[shift].unchanged, color="#bbb", linewidth=0.8, zorder=0)
            axes.set(title=shift.capitalize(), xlabel=SHIFTS[shift].unit)
            axes.set_xticks(levels, [f"{level:g}" for level in levels])
            axes.xaxis.set_inverted(levels[0] > levels[-1])
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
        return _url(figure)

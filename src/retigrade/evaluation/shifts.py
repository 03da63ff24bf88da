"""The same photographs as another camera, or a worse shot, would give them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from retigrade.evaluation.answers import Answers, with_results
from retigrade.evaluation.bootstrap import Scores, score
from retigrade.evaluation.cases import gather
from retigrade.grading import Grader, Pipeline
from retigrade.grading.lists import By
from retigrade.models import Task
from retigrade.reporter import Reporter
from retigrade.retina import Crop, perturb_low_frequencies
from retigrade.retina.changes import amplify, blur, compress, repaint, vignette


@dataclass(frozen=True)
class Shift:
    unit: str
    levels: tuple[float, ...]  # as the curve runs
    change: Callable[[Crop, float, int], Crop]  # by level and seed
    unchanged: float = 0


def _restyled(crop: Crop, strength: float, seed: int) -> Crop:
    """Eq. 14 of PyT-SORD++, with the band and, at strength 1, the noise of the default recipe."""
    rng = np.random.default_rng(seed)
    scale = 1 + 0.1 * strength * rng.choice([-1, 1])
    styled = perturb_low_frequencies(crop.pixels / 255, scale, 0.002 * strength, 0.02, rng)
    return repaint(crop, 255 * styled)


SHIFTS = {
    # Pixel values follow the light to the power of about 1 / 2.2.
    "exposure": Shift("stops", (-4, -2, 0, 1, 2), lambda c, x, _: amplify(c, 2 ** (x / 2.2))),
    "colour": Shift(
        "% more red and less blue",
        (-30, -15, 0, 15, 30),
        lambda c, x, _: amplify(c, 1 + np.array([x, 0, -x]) / 100),
    ),
    "blur": Shift("sigma, % of the width", (0, 0.25, 0.5, 1), lambda c, x, _: blur(c, x / 100)),
    "compression": Shift(
        "JPEG quality", (100, 90, 70, 40), lambda c, x, _: compress(c, int(x)), unchanged=100
    ),
    "vignetting": Shift("% lost at the rim", (0, 30, 60, 90), lambda c, x, _: vignette(c, x / 100)),
    "fourier": Shift("strength of the style", (0, 1, 2, 4), _restyled),
}


def score_shifts(
    graders: Sequence[Grader],
    answers: Answers,
    clean: Scores,
    task: Task,
    by: By,
    reporter: Reporter,
) -> dict[str, dict[float, Scores]]:
    curves: dict[str, dict[float, Scores]] = {name: {} for name in SHIFTS}
    pipeline = Pipeline(graders)
    done, total = 0, len(answers.found) * sum(len(each.levels) - 1 for each in SHIFTS.values())
    for name, shift in SHIFTS.items():
        for level in shift.levels:
            if level == shift.unchanged:
                curves[name][level] = clean
                continue
            rows = []
            for i, row in enumerate(answers.found):
                if row.fingerprints:  # the others have no crop to change
                    change = partial(_apply, shift, level, i)
                    rows.append(with_results(row, pipeline.grade(row.example.path, change)))
                else:
                    rows.append(row)
                reporter.progress("Grading under shifts", done := done + 1, total)
            cases = gather(replace(answers, found=rows), task, by)
            curves[name][level] = score(cases.predictions, task)
    return curves


def _apply(shift: Shift, level: float, seed: int, crop: Crop) -> Crop:
    return shift.change(crop, level, seed)

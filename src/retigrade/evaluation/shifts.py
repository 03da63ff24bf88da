"""The same photographs as another camera, or a worse shot, would give them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from retigrade.evaluation.cases.tabulating import tabulate
from retigrade.evaluation.cohort.sample import Sample
from retigrade.evaluation.scoring.scores import Scores, score
from retigrade.grading import Grader, Pipeline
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
    graders: Sequence[Grader], sample: Sample, clean: Scores, reporter: Reporter
) -> dict[str, dict[float, Scores]]:
    curves = {name: dict.fromkeys(shift.levels, clean) for name, shift in SHIFTS.items()}
    passes = [(name, x) for name, own in curves.items() for x in own if x != SHIFTS[name].unchanged]
    pipeline, count = Pipeline(graders), len(sample.found)
    for done, (name, level) in enumerate(passes):
        rows = list(sample.found)
        for i, row in enumerate(sample.found):
            if row.fingerprints:  # the others have no crop to change
                change = partial(_apply, SHIFTS[name], level, i)
                rows[i] = row.with_results(pipeline.grade(row.example.path, change))
            reporter.progress("Grading under shifts", done * count + i + 1, len(passes) * count)
        curves[name][level] = score(tabulate(replace(sample, found=rows)), sample.task)
    return curves


def _apply(shift: Shift, level: float, seed: int, crop: Crop) -> Crop:
    return shift.change(crop, level, seed)

"""The shares of a training step that go into loading and into augmentation, on a CPU.

python benchmarks/training_loading.py LABELS --recipe dr
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from retigrade.reporter import LogReporter
from retigrade.training import learner, load_recipe, train
from retigrade.training.batches import Batches

WARM_UP, STEPS = 3, 12


class EnoughError(Exception):
    pass


class Stopwatch(LogReporter):
    def __init__(self):
        self.step_ends = []

    def progress(self, stage, done, total):
        if stage == "Training":
            self.step_ends.append(time.perf_counter())
        if len(self.step_ends) == WARM_UP + STEPS:
            raise EnoughError


def timed(function, durations):
    def call(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        durations.append(time.perf_counter() - start)
        return result

    return call


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("labels", type=Path)
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--init")
    arguments = parser.parse_args()
    recipe = load_recipe(arguments.recipe, epochs=WARM_UP + STEPS)
    recipe = recipe.model_copy(update={"source_passes": {}})
    stopwatch, loading, augmenting = Stopwatch(), [], []
    with (
        tempfile.TemporaryDirectory() as run,
        patch.object(Batches, "__getitem__", timed(Batches.__getitem__, loading)),
        patch.object(learner, "draw_views", timed(learner.draw_views, augmenting)),
    ):
        try:
            train(arguments.labels, run, recipe=recipe, init=arguments.init, reporter=stopwatch)
        except EnoughError:
            total = stopwatch.step_ends[-1] - stopwatch.step_ends[WARM_UP - 1]
            print(f"A step takes {total / STEPS:.2f} s")
            for name, durations in (("Loading and priors", loading), ("Augmentation", augmenting)):
                print(f"{name}: {sum(durations[-STEPS:]) / total:.1%}")


if __name__ == "__main__":
    main()

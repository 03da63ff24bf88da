"""The share of a training step that goes into loading, augmentation and priors, on a CPU.

python benchmarks/training_loading.py LABELS --recipe dr
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from retigrade.training import load_recipe, train
from retigrade.training.batches import Batches

WARM_UP, STEPS = 3, 12


class EnoughError(Exception):
    pass


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("labels", type=Path)
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--init")
    arguments = parser.parse_args()
    starts, loading, load = [], [], Batches.__getitem__

    def timed(batches, step):
        starts.append(time.perf_counter())
        if len(starts) > WARM_UP + STEPS:
            raise EnoughError
        batch = load(batches, step)
        loading.append(time.perf_counter() - starts[-1])
        return batch

    recipe = load_recipe(arguments.recipe, epochs=1).model_copy(update={"source_passes": {}})
    with tempfile.TemporaryDirectory() as run, patch.object(Batches, "__getitem__", timed):
        try:
            train(arguments.labels, Path(run, "run"), recipe=recipe, init=arguments.init)
        except EnoughError:
            step, own = (starts[-1] - starts[WARM_UP]) / STEPS, sum(loading[WARM_UP:]) / STEPS
            print(f"A step takes {step:.2f} s, and loading {own / step:.1%} of that")


if __name__ == "__main__":
    main()

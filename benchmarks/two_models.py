"""What `--model dr --model diseases` costs, beside the parts that it cannot do without.

Lesions are left out, as they are looked for once however many graders there are.

python benchmarks/two_models.py FOLDER    # of large JPEGs
"""

import sys
import time
from pathlib import Path

import numpy as np

import retigrade
from retigrade.grading import load_all
from retigrade.retina import read_retina

ROUNDS = 5


def parts(files, models):
    """One decode, one gate and each network with its close calls, one after the other."""
    gate = models[0].gate
    for file in files:
        retina = read_retina(file, max(model.runtime.size for model in models))
        gate.judge(retina.crop(gate.size))
        for model in models:
            model.run(retina.crop(model.runtime.size))


def seconds(work):
    """On the clock, and of processor time, which overlapping the photographs cannot hide."""
    start = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start[0], time.process_time() - start[1]


def main():
    files = sorted(Path(sys.argv[1]).iterdir())[:10]
    models = load_all(["dr", "diseases"], lesions=False)
    rivals = {
        "the parts": lambda: parts(files, models),
        "both models in one run": lambda: retigrade.screen(files, models),
        "a run for each model": lambda: [retigrade.screen(files, model) for model in models],
    }
    rounds = np.array([[seconds(work) for work in rivals.values()] for _ in range(ROUNDS)])
    ratios = np.median(rounds / rounds[:, :1], axis=0)
    for name, (clock, processor) in zip(rivals, ratios, strict=True):
        print(f"{name}: {clock:.2f} on the clock, {processor:.2f} in processor time")


if __name__ == "__main__":
    main()

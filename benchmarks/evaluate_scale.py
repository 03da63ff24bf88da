"""Time and memory of `retigrade evaluate` on many predictions, with two subgroup columns.

python benchmarks/evaluate_scale.py 50000 [--by patient]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import softmax

from retigrade.tables import write_table


def draw(folder: Path, count: int) -> None:
    """Two eyes for each patient, of which one in twenty is ungradable."""
    rng = np.random.default_rng(0)
    truth = rng.choice(5, count, p=[0.7, 0.1, 0.13, 0.04, 0.03])
    seen = truth + rng.normal(0, 0.7, count)
    chances = softmax(-((np.arange(5) - seen[:, None]) ** 2), axis=1)
    labels, rows = [], []
    for i, own in enumerate(chances.tolist()):
        patient, eye = i // 2, ("left", "right")[i % 2]
        name = f"{patient}_{eye}"
        who = {"patient": patient, "eye": eye, "camera": "ABC"[patient % 3], "age": patient % 60}
        labels.append({"image": name, "grade": int(truth[i]), **who})
        row = {"path": f"exports/{name}.jpg", "status": "ungradable", "decision": "retake"}
        if rng.random() > 0.05:
            decision = "refer" if sum(own[2:]) >= 0.5 else "no_refer"
            row |= {"status": "graded", "label": own.index(max(own)), "decision": decision}
            row |= {f"p_{grade}": p for grade, p in enumerate(own)}
        rows.append(row)
    write_table(folder / "labels.csv", labels)
    write_table(folder / "rows.csv", rows)


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
    with tempfile.TemporaryDirectory() as scratch:
        draw(Path(scratch), count)
        command = (
            "evaluate labels.csv --predictions rows.csv --subgroup camera --subgroup age -o out"
        )
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "retigrade", *command.split(), *sys.argv[2:]],
            cwd=scratch,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cpu = used.ru_utime + used.ru_stime
    print(f"{count} predictions: {seconds:.1f} s ({cpu:.1f} s of CPU), at most {megabytes:.0f} MB")


if __name__ == "__main__":
    main()

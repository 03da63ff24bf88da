"""How the time of `check` grows with ten times the rows.

python benchmarks/check_scaling.py 3000
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from retigrade.datasets import check


def draw(folder: Path, count: int) -> None:
    """Small discs of orange noise, no two alike."""
    rng = np.random.default_rng(0)
    disc = cv2.circle(np.zeros((96, 96, 1), np.uint8), (48, 48), 46, 1, -1)
    for i in range(count):
        texture = cv2.resize(rng.uniform(0.7, 1.3, (24, 24)), (96, 96))[..., None]
        cv2.imwrite(folder / f"{i}.jpg", (texture * (40, 85, 170) * disc).astype(np.uint8))


def main() -> None:
    few = int(sys.argv[1]) if len(sys.argv) > 1 else 3000
    with tempfile.TemporaryDirectory() as scratch:
        folder, seconds = Path(scratch), []
        draw(folder, 10 * few)
        for count in (few, 10 * few):
            rows = "".join(f"{i}.jpg,{i % 5},{i // 2}\n" for i in range(count))
            (folder / "labels.csv").write_text("image,grade,patient\n" + rows)
            start = time.perf_counter()
            assert len(check(folder / "labels.csv", folder / "out").manifest) == count
            seconds.append(time.perf_counter() - start)
    print(f"{10 * few} rows take {seconds[1] / seconds[0]:.1f} times as long as {few}")


if __name__ == "__main__":
    main()

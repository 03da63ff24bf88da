"""How long the worklist takes over HTTP, with 1,000 photographs on record and with many.

python benchmarks/serve_worklist.py 100000
"""

import sys
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from serve_process import serving

import retigrade
from retigrade.review.folder import stamp_of
from retigrade.review.photograph import Photograph, Review
from retigrade.review.record import Record

SEARCHES = {
    "to review": {},
    "urgent only": {"outcome": "urgent"},
    "a patient": {"text": "p0000417", "state": "all"},
    "no match": {"text": "nobody", "state": "all"},
    "one month": {"since": "2024-03-01", "until": "2024-03-31", "state": "all"},
    "a late page": {"state": "all", "offset": 45_000},
}


def fill(folder: Path, count: int) -> None:
    """Random answers for empty files, which the server goes on watching. Half are reviewed."""
    grader, rng = retigrade.load(), np.random.default_rng(0)
    task = grader.folder.description.task
    results = [grader.result(None, p) for p in rng.dirichlet([3, 0.5, 0.4, 0.1, 0.1], 1000)]
    with closing(Record(folder / ".retigrade", task)) as record, record.writing() as writing:
        for i in range(count):
            patient, eye = f"P{i // 2:07d}", ("left", "right")[i % 2]
            day, result = date(2024, 1, 1) + timedelta(i // 2 % 700), results[rng.integers(1000)]
            file = folder / str(day) / f"{patient}_{eye}.jpg"
            file.parent.mkdir(exist_ok=True)
            file.touch()
            said = {"label": result.label, "decision": result.decision, "urgent": result.urgent}
            review = Review(grader="A", at=f"{day}T12:00:00+00:00", action="confirm", **said)
            photograph = Photograph(
                path=file.relative_to(folder).as_posix(),
                stamp=stamp_of(file),
                sha256=rng.bytes(32).hex(),
                patient=patient,
                eye=eye,
                date=str(day),
                camera=f"Camera {i // 2 % 5}",
                settings=grader.settings,
                result=result,
                review=review if i % 4 < 2 else None,
            )
            writing.add(photograph)


def measure(count: int) -> dict[str, list[float]]:
    """Milliseconds, by search."""
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch).resolve(), count)
        with serving(scratch) as (_, client):
            assert client.get("/review/visits?state=all").json()["total"] == count // 2
            times: dict[str, list[float]] = {name: [] for name in SEARCHES}
            for _ in range(30):
                for name, search in SEARCHES.items():
                    answer = client.get("/review/visits", params=search).raise_for_status()
                    times[name].append(1000 * answer.elapsed.total_seconds())
            start = time.perf_counter()
            assert client.get("/review/assurance").json()["total"]["photographs"] == count
            return times | {"quality assurance": [1000 * (time.perf_counter() - start)]}


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    few, many = measure(1000), measure(count)
    for name, times in many.items():
        print(
            f"{name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms; "
            f"{np.median(times) / np.median(few[name]):.1f} times as long as with 1,000"
        )


if __name__ == "__main__":
    main()

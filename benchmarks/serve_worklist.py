"""How long the worklist takes over HTTP, and filing an arrival, with 1,000 on record and with many.

python benchmarks/serve_worklist.py 100000
"""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from serve_process import serving

import retigrade
from retigrade.grading import Findings, Pipeline, Verdict
from retigrade.photos import Tags
from retigrade.review.entry import Entry, Review
from retigrade.review.filing import Arrival, Filer
from retigrade.review.folder import Folder, stamp_of
from retigrade.review.naming import Filing
from retigrade.review.record import Record

ARRIVALS = 100
SEARCHES = {
    "to review": {},
    "urgent only": {"outcome": "urgent"},
    "a patient": {"text": "p0000417", "state": "all"},
    "no match": {"text": "nobody", "state": "all"},
    "one month": {"since": "2024-03-01", "until": "2024-03-31", "state": "all"},
    "a late page": {"state": "all", "offset": 45_000},
    "retakes owed": {"state": "owed"},
    "letters to print": {"state": "letters"},
}


def fill(folder: Folder, count: int) -> list[float]:
    """Random answers for empty files, which the server goes on watching. Half are reviewed.

    Returns the milliseconds that it took to file each of a further hundred.
    """
    grader, rng = retigrade.load(), np.random.default_rng(0)
    task, settings = grader.folder.description.task, Pipeline([grader]).settings
    answers = rng.dirichlet([3, 0.5, 0.4, 0.1, 0.1], 1000)
    results = [grader.result(None, Findings(Verdict("graded"), each)) for each in answers]

    def arrival(i: int) -> Arrival:
        day = str(date(2024, 1, 1) + timedelta(i // 2 % 700))
        tags = Tags(f"P{i // 2:07d}", ("left", "right")[i % 2], day, f"Camera {i // 2 % 5}")
        path = f"{day}/{tags.patient}_{tags.eye}.jpg"
        folder.file(day).mkdir(parents=True, exist_ok=True)
        folder.file(path).touch()
        result = replace(results[rng.integers(1000)], fingerprint=rng.bytes(32).hex())
        return Arrival(path, rng.bytes(32).hex(), Filing(tags), (result,), settings)

    with closing(Record(folder, task)) as record:
        with record.writing() as writing:
            for i, new in enumerate(map(arrival, range(count - ARRIVALS))):
                (result,), tags = new.results, new.filing.tags
                said = {"label": result.label, "decision": result.decision, "urgent": result.urgent}
                review = Review(grader="A", at=f"{tags.date}T12:00Z", action="confirm", **said)
                entry = Entry(
                    **vars(tags),
                    **({"review": review, "kept": new.path} if i % 4 < 2 else {}),
                    path=new.path,
                    sha256=new.sha256,
                    received=tags.date,
                    settings=settings,
                    result=result,
                )
                writing.note_file(new.path, stamp_of(folder.file(new.path)), writing.add(entry))
        times = []
        for new in map(arrival, range(count - ARRIVALS, count)):
            start = time.perf_counter()
            with record.writing() as writing:
                Filer(writing, folder, 0).found(new, stamp_of(folder.file(new.path)))
            times.append(1000 * (time.perf_counter() - start))
        return times


def measure(count: int) -> dict[str, list[float]]:
    """Milliseconds, by what was timed."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch, "exports"), Path(scratch, "record"))
        arrivals = fill(folder, count)
        with serving(folder.served, folder.record) as (_, client):
            assert client.get("/review/visits?state=all").json()["total"] == count // 2
            times = defaultdict(list)
            for _ in range(30):
                answers = {n: client.get("/review/visits", params=s) for n, s in SEARCHES.items()}
                answers["needs attention"] = client.get("/review/notices")
                answers["the next visit"] = client.post("/review/next", json={})
                for name, answer in answers.items():
                    times[name].append(1000 * answer.raise_for_status().elapsed.total_seconds())
            start = time.perf_counter()
            assert client.get("/review/assurance").json()["total"]["photographs"] == count
            times["quality assurance"] = [1000 * (time.perf_counter() - start)]
            return times | {"filing an arrival": arrivals}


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

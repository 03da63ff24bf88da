"""How the time to read a table, and to match its rows to files, grows with ten times the rows.

    python benchmarks/tables.py 10000

Every patient's photographs have the same two names, which is the hardest case. Linear is 10.
"""

import sys
import tempfile
import time
from pathlib import Path, PureWindowsPath

from retigrade.datasets import Labelling, read_labels
from retigrade.evaluation import evaluate
from retigrade.grading.roster import read_roster
from retigrade.tables import write_table


def draw(folder: Path, count: int) -> list[str]:
    """Empty files, and tables that name them. The roster is from another computer."""
    roster, labels, predictions, names = [], [], [], []
    for i in range(count):
        patient, eye = f"P{i // 2}", ("left", "right")[i % 2]
        names.append(name := f"{patient}/visit1/{eye}.png")
        (file := folder / "exports" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        who = {"patient": patient, "eye": eye}
        roster.append({"photo": str(PureWindowsPath("C:/camera", name)), **who, "date": "13/2/26"})
        labels.append({"image": name.removesuffix(".png"), "grade": i % 5, **who})
        answer = {"status": "graded", "label": 0, "decision": "no_refer", "p_0": 0.9, "p_1": 0.1}
        predictions.append({"path": f"exports/{name}", **answer, "p_2": 0, "p_3": 0, "p_4": 0})
    write_table(folder / "roster.csv", roster)
    write_table(folder / "roster.xlsx", roster)
    write_table(folder / "labels.csv", labels)
    write_table(folder / "predictions.csv", predictions)
    return names


def match_roster(table: Path, names: list[str]) -> int:
    return len(read_roster(table, [f"{table.parent}/exports/{name}" for name in names]).tags)


def match_labels(table: Path, names: list[str]) -> int:
    return len(read_labels([table], Labelling(), table.parent / "exports")[0].examples)


def match_predictions(table: Path, names: list[str]) -> int:
    """The whole of `evaluate`, with its intervals."""
    evaluate(table.parent / "labels.csv", table.parent / "report", predictions=table)
    return len((table.parent / "report" / "cases.csv").read_bytes().splitlines()) - 1


READERS = {
    "roster.csv": match_roster,
    "roster.xlsx": match_roster,
    "labels.csv": match_labels,
    "predictions.csv": match_predictions,
}


def seconds_of_cpu(count: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        names = draw(Path(scratch), count)
        for table, match in READERS.items():
            start = time.process_time()
            assert match(Path(scratch, table), names) == count
            seconds[table] = time.process_time() - start
    return seconds


def main() -> None:
    few = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    seconds_of_cpu(100)  # so that no measurement pays for an import
    small, large = seconds_of_cpu(few), seconds_of_cpu(10 * few)
    for table in READERS:
        ratio = large[table] / small[table]
        print(f"{table}: {10 * few} rows take {ratio:.1f} times as long as {few}", end=" ")
        print(f"({large[table]:.1f} s of CPU)")


if __name__ == "__main__":
    main()

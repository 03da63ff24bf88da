"""The demo's folder: one day at a clinic, and earlier photographs with their grades."""

import shutil
from datetime import date, timedelta
from pathlib import Path

from PIL import ExifTags, Image

from retigrade.demo.eyes import make_eye
from retigrade.errors import RetigradeError
from retigrade.tables import write_table

_NOTICE = """\
Everything in this folder is made up by `retigrade demo`. The ids belong to nobody.

Every picture is one photograph of a normal eye, bent, mirrored and painted with spots. Its grade
says how many spots were painted. Figures from these pictures say nothing about real eyes, and a
model that was calibrated or trained on them must not be used on patients.

exports/          one day's photographs, as a camera exports them
appointments.csv  who was expected on that day
graded/           earlier photographs
graded.csv        their grades, split by patient into val and test
study.csv         some of them as a researcher's spreadsheet, with two mistakes

The photograph is from "Medical gallery of Mikael Häggström 2014", released under CC0.
"""
_DAY = date(2026, 3, 2)
_SIDES = ("right", "left")
# The grade of each eye that was photographed. The last patient does not come.
_TODAY: tuple[dict[str, int], ...] = (
    {"right": 0, "left": 0},
    {"right": 0, "left": 2},
    {"right": 3, "left": 4},
    {"right": 0, "left": 0},
    {"right": 0},
    {},
)
_BLURRED = "MADE-UP-04_left.jpg"
# Each patient's grade. `val` has the fewest referable and other visits that `calibrate` accepts.
_EARLIER = {"val": (0, 2, 3, 0, 2, 4, 1, 2, 3) * 3 + (0, 2, 4), "test": (0, 2, 1, 3, 0, 4)}
_IN_STUDY = 20  # patients
_TODAYS_SIZE, _EARLIER_SIZE = 1024, 400  # the many earlier ones are small, to be graded quickly


def write_demo(folder: str | Path) -> Path:
    """Lay out the made-up clinic in a new or empty folder, and return that folder."""
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RetigradeError(f"{folder} exists and is not an empty folder. Name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.txt").write_text(_NOTICE, encoding="utf-8")
    _write_today(folder)
    _write_study(folder, _write_earlier(folder))
    return folder


def _write_today(folder: Path) -> None:
    for number, grades in enumerate(_TODAY, 1):
        for side, grade in grades.items():
            _photograph(folder / "exports", number, side, grade, _TODAYS_SIZE, _DAY)
    expected = [{"Patient ID": _id(i + 1), "Date": str(_DAY)} for i in range(len(_TODAY))]
    write_table(folder / "appointments.csv", expected)


def _write_earlier(folder: Path) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    patients = [(split, grade) for split, grades in _EARLIER.items() for grade in grades]
    for i, (split, grade) in enumerate(patients):
        number, day = 101 + i, _DAY - timedelta(days=100 - i)
        for side in _SIDES:
            name = _photograph(folder / "graded", number, side, grade, _EARLIER_SIZE, day)
            whose = {"patient": _id(number), "eye": side}
            rows.append({"image": f"graded/{name}", **whose, "grade": grade, "split": split})
    write_table(folder / "graded.csv", rows)
    return rows


def _write_study(folder: Path, earlier: list[dict[str, object]]) -> None:
    """One grade is left blank, and one photograph is listed again under another name."""
    rows = [
        {
            "Image": row["image"],
            "Patient ID": row["patient"],
            "DR grade": row["grade"],
            "Age": 45 + i // 2 * 7 % 30,
            "Sex": "FM"[i // 2 % 2],
        }
        for i, row in enumerate(earlier[: 2 * _IN_STUDY])
    ]
    rows[5]["DR grade"] = None
    copy = "graded/MADE-UP-copy.jpg"
    shutil.copyfile(folder / str(rows[0]["Image"]), folder / copy)
    write_table(folder / "study.csv", [*rows, rows[0] | {"Image": copy}])


def _id(number: int) -> str:
    return f"MADE-UP-{number:02d}"


def _photograph(folder: Path, number: int, side: str, grade: int, size: int, day: date) -> str:
    name = f"{_id(number)}_{side}.jpg"
    pixels = make_eye(2 * number + _SIDES.index(side), side, grade, size, name == _BLURRED)
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Made-up camera"
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{day:%Y:%m:%d} 10:00:00"}
    folder.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(folder / name, quality=92, exif=exif.tobytes())
    return name

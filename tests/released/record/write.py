"""Wrote this folder, with retigrade 63e058b and tests/ on the path: python write.py MODEL

MODEL is the tiny model of the tests' `run`. `labels.json` is that release's export, `visits.json`
its worklist, and `record/` what it left in `exports/.retigrade`.
"""

import csv
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import ExifTags, Image
from synthetic import draw_retina, save

import retigrade
from retigrade.review import Settings
from retigrade.review.export import export_labels
from retigrade.review.station import Station
from retigrade.review.verdicts import Identity, Verdict
from retigrade.review.worklist import Search, worklist

here, scratch = Path(__file__).resolve().parent, Path(tempfile.mkdtemp())
exports = here / "exports"
exports.mkdir()
model = shutil.copytree(sys.argv[1], scratch / "model")
seeds = iter(range(7000, 8000))


def photograph(name, grade=0, **options):
    file = save(exports / name, draw_retina(next(seeds), grade), **options)
    os.utime(file, (1.7e9, 1.7e9))
    return file


def open_station(sample=0, **thresholds):
    described = json.loads((model / "model.json").read_text())
    described["thresholds"] |= thresholds
    (model / "model.json").write_text(json.dumps(described))
    settings = Settings(path=exports, pattern="{patient}_{eye}", sample=sample)
    return Station(retigrade.load(model, gate=False), settings)


def settled():
    station.intake.look()
    station.intake.look()
    with station.record.reading() as record:
        return {each.name: each for each in record.photographs()}


def say(name, action="confirm", grader="Müller", **more):
    seen = settled()[name]
    station.review(seen.id, Verdict(grader=grader, revision=seen.revision, action=action, **more))


station = open_station()
photograph("kept_left.png", 4), photograph("kept_right.png")
say("kept_left.png", "override", label=2)
say("kept_left.png", "override", "B", label=3, note="new vessels?")
say("kept_right.png")
photograph("overwritten_left.png")
say("overwritten_left.png", "override", label=1)
photograph("overwritten_left.png")
photograph("twice_left.png"), photograph("more/twice_left.png"), photograph("twice_right.png")
say("twice_left.png", "retake"), say("more/twice_left.png"), say("twice_right.png")
copied = photograph("copied_left.png")
say("copied_left.png", "override", label=2)
shutil.copy2(copied, exports / "more")
settled()
copied.unlink()
exif = Image.Exif()
exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2023:01:31 10:00:00"
photograph("IMG1.jpg", exif=exif)
seen = settled()["IMG1.jpg"]
told = {"patient": "named", "eye": "right", "date": seen.date, "camera": "X1"}
station.name(seen.id, Identity(grader="B", revision=seen.revision, **told))
station.drop(save(scratch / "dropped_left.png", draw_retina(next(seeds))))
say("dropped_left.png", "retake", refer="routine")
station.close()

station = open_station(sample=1)
photograph("blind_left.png"), photograph("blind_right.png"), photograph("drawn_left.png", 4)
say("blind_left.png", "override", label=2)
say("blind_left.png")
station.close()

station = open_station(refer=0.999999, urgent=0.999999)
photograph("calibrated_left.png", 3), photograph("calibrated_right.png")
say("calibrated_left.png"), say("calibrated_right.png")

export_labels(station, scratch / "labels.csv")
with (scratch / "labels.csv").open(encoding="utf-8", newline="") as file:
    rows = [row | {"path": Path(row["path"]).name} for row in csv.DictReader(file)]
with station.record.reading() as record:
    visits = worklist(record, Search(state="all"))["visits"]
station.close()
for name, content in {"labels": rows, "visits": visits}.items():
    lines = ",\n".join(json.dumps(row) for row in content)
    (here / f"{name}.json").write_text(f"[\n{lines}\n]\n")
(exports / ".retigrade" / "lock").unlink(missing_ok=True)
(exports / ".retigrade").rename(here / "record")

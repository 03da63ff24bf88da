"""What the tests of the review station do again and again."""

import csv
import os
import re
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager

import httpx
import numpy as np
from PIL import ExifTags, Image
from synthetic import dicom_of, draw_retina, save

from retigrade.review import notices
from retigrade.review.letters import Letters
from retigrade.review.verdicts import Identity, Verdict
from retigrade.review.worklist import Search, worklist

PATIENCE = 12  # seconds; only a test that is failing waits that long
PATTERN = "{patient}_{eye}"
TOKEN = "0123456789abcdef"
PASSWORD = "a few words will do"


def photograph(folder, name, grade=0, seed=None, day=None):
    """The tiny model refers grade 4 urgently, and clears grade 0. Each name has its own picture."""
    seed = zlib.crc32(os.fsencode(name)) if seed is None else seed
    return save(folder / name, draw_retina(seed, grade), **taken_on(day))


def black(folder, name, day=None):
    return save(folder / name, np.zeros((64, 64, 3), np.uint8), **taken_on(day))


def taken_on(day):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{day} 10:00:00".replace("-", ":")}
    return {"exif": exif.tobytes()} if day else {}


def dicom(folder, name, seed, grade=0, **tags):
    dicom_of(draw_retina(seed, grade), **tags).save_as(folder / name, enforce_file_format=True)
    return folder / name


def patient(folder, name, right=0, left=0, day=None):
    for eye, grade in {"right": right, "left": left}.items():
        seed = zlib.crc32(f"{name} {eye} {day}".encode())
        photograph(folder, f"{name}_{eye}.png", grade, seed, day)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def settle(station):
    """A file is taken in once two looks have found it the same."""
    station.intake.look()
    station.intake.look()
    return on_record(station)


def on_record(station):
    with station.record.reading() as record:
        return list(record.entries("filed_under IS NOT NULL"))


def say(station, seen, action="confirm", grader="A", **more):
    verdict = Verdict(grader=grader, revision=seen.revision, action=action, **more)
    return station.review(seen.id, verdict)


def by_name(station):
    """Once the folder is taken in. Of two photographs with one name, the later."""
    return {each.name: each for each in settle(station)}


def confirm_all(station):
    for each in settle(station):
        if not each.review:
            say(station, each)


def rename(station, seen, **told):
    told = {key: getattr(seen, key) for key in ("patient", "eye", "date", "camera")} | told
    return station.name(seen.id, Identity(grader="A", revision=seen.revision, **told))


def listed(station, state="all"):
    settle(station)
    with station.record.reading() as record:
        return worklist(record, Search(state=state, limit=200))["visits"]


def outcomes(station):
    return sorted((visit["patient"] or "", visit["outcome"]) for visit in listed(station))


def attention(station):
    """Each line of what needs attention, after its heading."""
    settle(station)
    with station.record.reading() as record:
        groups = notices.attention(record, station.notices, station.intake.why_unnamed, 1000)
    return [f"{g['heading']}: {n['name']} {n['why']}".strip() for g in groups for n in g["lines"]]


def letter(station, visit, template=None, recall=()):
    with station.record.reading() as record:
        recorded = record.visit(visit["id"])
    text = Letters(template, station.task, recall).write(recorded, station.details_of(recorded))
    return " ".join(text.split())


def read_export(file):
    with file.open(newline="", encoding="utf-8-sig") as opened:
        return list(csv.DictReader(opened))


def visits(client, photographs=None, **search):
    """The worklist, once it holds that many photographs."""

    def listed(**search):
        return client.get("/review/visits", params={"state": "all"} | search).json()["visits"]

    if photographs:
        until(lambda: sum(visit["photographs"] for visit in listed()) == photographs)
    return listed(**search)


def items(client, visit):
    """A visit's photographs, by eye."""
    found = client.get(f"/review/visits/{visit['id']}").json()["items"]
    return {item["eye"]: item for item in found}


def review(client, item, action="confirm", grader="A", **more):
    verdict = {"grader": grader, "revision": item["revision"], "action": action} | more
    return client.post(f"/review/photographs/{item['id']}/review", json=verdict)


def upload(client, name, content, route="/v1/grade", **options):
    return client.post(route, files={"file": (name, content)}, **options)


@contextmanager
def command(log, *arguments, **options):
    """`retigrade serve` in a process of its own, and a client of it."""
    call = [sys.executable, "-m", "retigrade", "serve", "--port", "0", *map(str, arguments)]
    with log.open("w") as file:
        process = subprocess.Popen(call, stdout=file, stderr=file, **options)

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+/", log.read_text())

    try:
        with httpx.Client(base_url=until(address)[0], timeout=PATIENCE, trust_env=False) as client:
            yield process, client
    finally:
        process.kill()
        process.wait()

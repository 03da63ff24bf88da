"""What the tests of the review station do again and again."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
from synthetic import draw_retina, save

from retigrade.review.verdicts import Verdict

PATIENCE = 120  # seconds; only a test that is failing waits that long
PATTERN = "{patient}_{eye}"
TOKEN = "0123456789abcdef"


def photograph(folder, name, grade=0, seed=0, **options):
    """The tiny model refers grade 4 urgently, and clears grade 0."""
    return save(folder / name, draw_retina(seed, grade), **options)


def patient(folder, name, right=0, left=0):
    for seed, (eye, grade) in enumerate({"right": right, "left": left}.items()):
        photograph(folder, f"{name}_{eye}.png", grade, seed + 2 * sum(name.encode()))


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
        return list(record.photographs())


def say(station, seen, action="confirm", grader="A", **more):
    verdict = Verdict(grader=grader, revision=seen.revision, action=action, **more)
    return station.review(seen.id, verdict)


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

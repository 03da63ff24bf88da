"""The README's commands and code, run in order in a folder such as a new user would have."""

import re
import shlex
import shutil

import cv2
import numpy as np
from review.stations import command
from synthetic import DEMO, ROOT, read_csv, save, write_csv

README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def furnish(folder, demo):
    """The example turned and mirrored, so that the gate takes each and none is a copy."""
    small = cv2.resize(demo, (400, 400), interpolation=cv2.INTER_AREA)
    rows = [("image", "grade")]
    for i in range(35):
        turn = cv2.getRotationMatrix2D((199.5, 199.5), i * 360 / 35, 1)
        photo = cv2.warpAffine(np.ascontiguousarray(small[:, :: (-1) ** i]), turn, (400, 400))
        save(folder / "photos" / f"{i}.png", photo)
        rows.append((f"{i}.png", i % 5))
    write_csv(folder / "own.csv", rows)
    for name in ("examples", "exports"):
        (folder / name).mkdir()
        shutil.copy(DEMO, folder / name)
    write_csv(folder / "day.csv", [("Photo", "Patient ID", "Eye"), (DEMO.name, "007", "left")])


def test_every_command_works(cli, demo, tmp_path, monkeypatch):
    furnish(tmp_path, demo)
    monkeypatch.chdir(tmp_path)
    lines = re.findall(r"\bretigrade (.*)", "".join(blocks("sh")))
    commands = [shlex.split(line) for line in lines]
    assert {words[0] for words in commands} >= {"grade", "check", "train", "evaluate", "serve"}
    for name, *arguments in commands:
        if name == "serve":
            with command(tmp_path / "serve.log", *arguments) as (_, client):
                assert client.get("/").status_code == 200
            continue
        result = cli(name, *arguments, *["--size", "56"] * (name == "train"))  # for speed
        assert result.status == 0, (name, result.err)
        if "-o" in arguments:
            assert (tmp_path / arguments[arguments.index("-o") + 1]).exists()
    (row,) = read_csv(tmp_path / "grades.csv")
    assert (row["status"], row["model"].partition("@")[0]) == ("graded", "own")


def test_the_python_example_finds_the_healthy_eye_healthy(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (code,) = blocks("python")
    exec(code, {})
    assert capsys.readouterr().out.split()[-1] == "no_refer"

"""The wheel, unpacked outside the checkout, does what the README and the walk-throughs show."""

import os
import re
import shlex
import subprocess
import sys
import zipfile

import pytest
from openpyxl import load_workbook
from synthetic import DEMO, ROOT, read_csv

from retigrade.models import open_model

# As in a plain install with no network: the extra cannot be imported, and no socket opens.
PLAIN_AND_OFFLINE = """
import sys

def refuse_sockets(event, arguments):
    assert not event.startswith("socket."), event

sys.addaudithook(refuse_sockets)
sys.modules.update(dict.fromkeys(["torch", "timm", "lightning", "onnx", "scipy", "matplotlib"]))
import retigrade.cli
print(retigrade.__file__)
retigrade.cli.main()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    assert wheel.stat().st_size < 100e6
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def call(site, *arguments):
    return python(site, "-B", "-c", PLAIN_AND_OFFLINE, *arguments)


def python(site, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=site.parent,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )


def test_the_wheel_grades_offline_without_pytorch_and_writes_nothing_into_itself(installed):
    reports = installed.parent / "reports"
    before = sorted(installed.rglob("*"))
    result = call(installed, "grade", DEMO, "--reports", reports)
    assert result.returncode == 0, result.stderr
    assert str(installed) in result.stdout
    assert "no_refer" in result.stdout
    assert sorted(file.suffix for file in reports.iterdir()) == [".dcm", ".json", ".pdf"]
    assert sorted(installed.rglob("*")) == before
    assert (installed / "retigrade/training/recipes/paper.toml").exists()


def test_train_says_which_extra_it_needs(installed):
    result = call(installed, "train", "labels.csv", "-o", "run")
    assert result.returncode == 2
    assert "retigrade[train]" in result.stderr


def test_the_metadata_states_the_terms_of_the_weights(installed):
    (about,) = installed.glob("*.dist-info")
    metadata = (about / "METADATA").read_text(encoding="utf-8")
    assert "License-Expression: Apache-2.0 AND LicenseRef-Weights-NonCommercial" in metadata
    assert (about / "licenses" / "LICENSE-WEIGHTS").exists()
    release = re.search(r"^Version: (.*)", metadata, re.MULTILINE)[1]
    assert f"\nversion: {release}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


def test_the_walk_throughs_can_be_followed(installed, tmp_path):
    """Only what any sound grader would say is compared, and no probability."""
    followed = python(installed, ROOT / "scripts/walkthroughs.py", "--quick", "--folder", tmp_path)
    assert followed.returncode == 0, followed.stderr
    clinic, study = tmp_path / "clinic" / "clinic", tmp_path / "research" / "study"
    header, *rows = load_workbook(clinic / "referrals.xlsx").active.values
    decisions = {row[header.index("patient")]: row[header.index("decision")] for row in rows}
    assert len(decisions) == 6
    assert decisions["MADE-UP-01"] == "no_refer"
    assert decisions["MADE-UP-03"] == "refer"
    assert decisions["MADE-UP-04"] == "retake"
    assert decisions["MADE-UP-06"] == "incomplete"
    problems = {row["kind"] for row in read_csv(study / "checked" / "problems.csv")}
    assert problems == {"unlabelled", "exact_copy"}
    for child in (clinic / "our-dr", study / "run"):
        before, after = (open_model(m).description.provenance.fingerprints for m in ("dr", child))
        assert all(set(before[split]) <= set(after[split]) for split in before)
    own, parents = (open_model(m).description.thresholds for m in (study / "run", "dr"))
    assert (own.refer, own.urgent) == (min(parents.refer, 0.5), min(parents.urgent, 0.5))
    assert own.close_call == parents.close_call


def test_the_readme_shows_only_commands_that_a_walk_through_runs():
    def commands(*pages):
        text = "".join((ROOT / page).read_text(encoding="utf-8") for page in pages)
        code = "".join(text.split("```")[1::2]).replace("\\\n", "")
        lines = re.findall(r"^(?:\$ )?retigrade (.*)", code, re.MULTILINE)
        return {tuple(shlex.split(line)) for line in lines}

    assert set() < commands("README.md") <= commands("docs/clinic.md", "docs/research.md")

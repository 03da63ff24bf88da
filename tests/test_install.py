import os
import subprocess
import sys
import zipfile

import pytest
from synthetic import DEMO, ROOT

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
    return subprocess.run(
        [sys.executable, "-B", "-c", PLAIN_AND_OFFLINE, *arguments],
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

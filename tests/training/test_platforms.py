"""Training where Python does not fork."""

import re
import shutil
import subprocess
import sys

import pytest
from synthetic import ROOT

# A GPU gets processes that load its batches. Here the CPU does.
PRELUDE = """
import multiprocessing
from retigrade.training import batches

multiprocessing.set_start_method("spawn", force=True)
batches._workers = lambda device, devices: 1
print("The script has started.")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there are batches loaded by processes")
def test_the_docs_example_runs_once_under_spawn_even_without_its_guard(small_run, tmp_path):
    released = ROOT / "tests" / "released" / "run"
    shutil.copy(released / "eyeq.csv", tmp_path / "own.csv")
    shutil.copytree(released / "images", tmp_path / "photos")
    docs = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", docs, re.DOTALL)
    example = example.replace('"dr"', repr(str(small_run)))  # a far smaller model
    (tmp_path / "example.py").write_text(PRELUDE + example.replace('__name__ == "__main__"', "1"))
    result = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("The script has started.") == 1
    assert (tmp_path / "runs" / "own" / "model" / "model.onnx").exists()

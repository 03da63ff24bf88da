"""Training where there is no NCCL, and where Python does not fork."""

import re
import shutil
import subprocess
import sys

import pytest
import torch
from synthetic import ROOT

from retigrade.training.parallel.place import Place
from retigrade.training.parallel.team import assembled

# A GPU gets processes that load its batches. Here the CPU does.
PRELUDE = """
import multiprocessing
from retigrade.training import learner

multiprocessing.set_start_method("spawn", force=True)
learner._workers = lambda device, place: 1
print("The script has started.")
"""


class StoppedError(Exception):
    pass


@pytest.mark.parametrize(
    ("cuda", "nccl", "backend"),
    [(True, False, "gloo"), (True, True, "nccl"), (False, True, "gloo")],
)
def test_gpus_meet_over_gloo_where_there_is_no_nccl(monkeypatch, cuda, nccl, backend):
    def stop(asked, *_, **__):
        raise StoppedError(asked)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", stop)
    place = Place(devices=2, port=1, starts_others=False)
    with pytest.raises(StoppedError, match=backend), assembled(place):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="only there are batches loaded by processes")
def test_the_docs_example_runs_once_under_spawn_even_without_its_guard(tmp_path):
    released = ROOT / "tests" / "released" / "run"
    shutil.copy(released / "eyeq.csv", tmp_path / "own.csv")
    shutil.copytree(released / "images", tmp_path / "photos")
    docs = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", docs, re.DOTALL)
    example = example.replace('"dr"', repr(str(released / "finished")))  # a far smaller model
    (tmp_path / "example.py").write_text(PRELUDE + example.replace('__name__ == "__main__"', "1"))
    result = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("The script has started.") == 1
    assert (tmp_path / "runs" / "own" / "model" / "model.onnx").exists()

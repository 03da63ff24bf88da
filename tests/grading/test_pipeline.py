import os
import re
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest
from synthetic import DEMO

import retigrade
from retigrade.grading import photo
from retigrade.grading.gate import Gate


def test_a_photograph_is_decoded_and_gated_once_and_each_row_is_as_alone(dr, monkeypatch):
    models = [dr, retigrade.load("diseases")]
    alone = [model.grade(DEMO)[0] for model in models]
    decodes, verdicts = Mock(side_effect=photo.read_retina), Mock(side_effect=Gate.judge)
    monkeypatch.setattr(photo, "read_retina", decodes)
    monkeypatch.setattr(Gate, "judge", lambda *given: verdicts(*given))
    assert retigrade.screen(DEMO, models).results == alone
    assert (decodes.call_count, verdicts.call_count) == (1, 1)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_no_thread_leaves_the_cores_that_the_process_may_use():
    core = min(os.sched_getaffinity(0))
    code = f"""
import os
os.sched_setaffinity(0, {{{core}}})
import retigrade
from retigrade.grading import photo
model = retigrade.load()
model.grade({str(DEMO)!r})
print(set().union(*(os.sched_getaffinity(int(task)) for task in os.listdir("/proc/self/task"))))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str({core})


def can_cut_off_the_network():
    if not (shutil.which("unshare") and shutil.which("strace")):
        return False
    return subprocess.run(["unshare", "-rn", "strace", "true"], capture_output=True).returncode == 0


@pytest.mark.skipif(not can_cut_off_the_network(), reason="needs unshare and strace")
def test_grading_attempts_no_connection_and_writes_only_its_outputs(tmp_path):
    home, scratch, out, trace = (tmp_path / name for name in ("home", "tmp", "out", "trace"))
    for folder in (home, scratch, out):
        folder.mkdir()
    environment = {"HOME": home, "TMPDIR": scratch, "PYTHONDONTWRITEBYTECODE": "1"}
    environment |= {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
    watched = "trace=socket,connect,sendto,openat,creat,mkdir,mkdirat"
    command = ["unshare", "-rn", "strace", "-f", "--seccomp-bpf", "-e", watched, "-o", trace]
    command += [sys.executable, "-m", "retigrade", "grade", DEMO, "-o", out / "list.csv"]
    subprocess.run(command, env=environment, cwd=scratch, check=True, capture_output=True)

    calls = trace.read_text().splitlines()
    assert [call for call in calls if "AF_INET" in call or "connect(" in call] == []
    creating = [call for call in calls if re.search(r"O_CREAT|(mkdir|mkdirat|creat)\(", call)]
    assert creating
    assert [call for call in creating if str(out) not in call] == []
    assert sorted(file.name for file in out.iterdir()) == [".list.csv.ledger", "list.csv"]
    assert [*home.iterdir(), *scratch.iterdir()] == []

"""Whole runs in several processes, all on this machine's loopback."""

import os
import socket
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
import torch
from synthetic import read_csv

from retigrade.errors import RetigradeError
from retigrade.models import open_model
from retigrade.training import load_recipe, train

PATIENCE = 600  # seconds; only a hang takes so long
EPOCHS = 3


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def meeting_point():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}


@pytest.fixture
def start(clinic, small_recipe, meeting_point, tmp_path):
    """Start the command with some more variables. The process has its output as `.log`."""
    started = []

    def call(variables, *options):
        command = [sys.executable, "-m", "retigrade", "train", clinic, "--recipe", small_recipe]
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*command, "--epochs", str(EPOCHS), *options],
                env=os.environ | meeting_point | variables,
                stdout=output,
                stderr=output,
            )
        process.log = log
        started.append(process)
        return process

    yield call
    for process in started:
        process.kill()
        process.wait()


def outcome(process):
    """Its status and output, less the remarks of PyTorch's C++ side on the machine's network."""
    status = process.wait(PATIENCE)
    lines = process.log.read_text().splitlines()
    return status, "\n".join(line for line in lines if not line.startswith("["))


def test_a_killed_student_resumes_under_another_launcher_and_ends_as_a_spawned_one(
    start, clinic, small_recipe, small_run, tmp_path
):
    run, spawned, reporter = tmp_path / "killed" / "run", tmp_path / "run", Mock()
    options = ("--nodes", "2", "--teacher", small_run, "-o", run)
    torchrun = {"WORLD_SIZE": "2", "LOCAL_RANK": "0"}
    first, second = (start(torchrun | {"RANK": n, "GROUP_RANK": n}, *options) for n in "01")
    deadline = time.monotonic() + PATIENCE
    while not (run / "history.csv").exists():
        assert first.poll() is None, first.log.read_text()
        assert time.monotonic() < deadline
        time.sleep(0.01)
    second.kill()
    status, output = outcome(first)
    assert status == 2, output
    assert "Another process of the run has ended" in output
    assert "Traceback" not in output
    assert len(read_csv(run / "history.csv")) < EPOCHS

    srun = {"SLURM_STEP_TASKS_PER_NODE": "1(x2)", "SLURM_LOCALID": "0"}
    srun |= {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1"}
    first, second = (start(srun | {"SLURM_NODEID": n, "SLURM_PROCID": n}, *options) for n in "01")
    status, output = outcome(first)
    assert status == 0, output
    assert "Resuming after epoch" in output
    assert "Epoch 1 of" not in output
    assert outcome(second) == (0, "")

    recipe = load_recipe(small_recipe, epochs=EPOCHS)
    model = train(clinic, spawned, recipe=recipe, teacher=small_run, devices=2, reporter=reporter)
    assert model.description == open_model(run).description
    assert read_csv(spawned / "history.csv") == read_csv(run / "history.csv")
    notes = [call.args[0] for call in reporter.note.call_args_list]
    assert sum(note.startswith("Epoch ") for note in notes) == EPOCHS
    assert "MASTER_PORT" not in os.environ


def test_a_node_that_lacks_the_folder_says_so_and_the_other_ends(
    start, clinic, small_recipe, meeting_point, tmp_path, monkeypatch
):
    first = start({"NODE_RANK": "0", "LOCAL_RANK": "0"}, "--nodes", "2", "-o", tmp_path / "run")
    for name, value in (meeting_point | {"NODE_RANK": "1"}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(RetigradeError, match="with -o that all nodes share"):
        train(clinic, tmp_path / "elsewhere", recipe=load_recipe(small_recipe), nodes=2)
    status, output = outcome(first)
    assert status == 2, output
    assert "Error: Another process of the run has ended" in output


def test_more_processes_than_a_batch_has_photographs(clinic, small_recipe, tmp_path):
    with pytest.raises(RetigradeError, match="share a batch of only 1"):
        train(clinic, tmp_path / "run", recipe=load_recipe(small_recipe, batch_size=1), devices=2)

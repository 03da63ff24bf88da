"""Whole runs in several processes, all on this machine's loopback."""

import os
import socket
import subprocess
import sys
import time

import pytest
import torch
from synthetic import draw_clinic, read_csv

import retigrade
from retigrade.errors import RetigradeError
from retigrade.training import load_recipe, train
from retigrade.training.parallel.team import Team

PATIENCE = 600  # seconds; only a hang takes so long
EPOCHS = 8
RECIPE = f"""
arch = "test_resnet"
pretrained = false
size = 32
epochs = {EPOCHS}
batch_size = 8
"""


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def table(tmp_path):
    return draw_clinic(tmp_path, patients=15)


@pytest.fixture
def recipe(tmp_path):
    file = tmp_path / "tiny.toml"
    file.write_text(RECIPE)
    return file


@pytest.fixture
def launch(table, recipe, tmp_path):
    """Start the command once for each set of variables. Each process has its output as `.log`."""
    started = []

    def call(options, *environments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
        command = [sys.executable, "-m", "retigrade", "train", table, "--recipe", recipe]
        for own in environments:
            log = tmp_path / f"{len(started)}.log"
            with log.open("w") as output:
                process = subprocess.Popen(
                    [*command, *options.split(), "-o", tmp_path / "run"],
                    env=os.environ | {"OMP_NUM_THREADS": "1"} | shared | own,
                    stdout=output,
                    stderr=output,
                )
            process.log = log
            started.append(process)
        return started[-len(environments) :]

    yield call
    for process in started:
        process.kill()
        process.wait()


def outcome(process):
    """Its status and output, less the remarks of PyTorch's C++ side on the machine's network."""
    status = process.wait(PATIENCE)
    lines = process.log.read_text().splitlines()
    return status, "\n".join(line for line in lines if not line.startswith("["))


def test_two_nodes_survive_a_kill_by_resuming(launch, table, tmp_path):
    run, history = tmp_path / "run", tmp_path / "run" / "history.csv"
    first, second = launch("--nodes 2", {"NODE_RANK": "0"}, {"NODE_RANK": "1"})
    deadline = time.monotonic() + PATIENCE
    while not history.exists():
        assert first.poll() is None, first.log.read_text()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    second.kill()
    status, output = outcome(first)
    assert status == 2
    assert "Another process of the run has ended" in output
    assert "Traceback" not in output
    before = read_csv(history)
    assert len(before) < EPOCHS

    srun = {"SLURM_STEP_TASKS_PER_NODE": "1(x2)", "SLURM_LOCALID": "0"}
    first, second = launch("--nodes 2", *(srun | {"SLURM_NODEID": node} for node in "01"))
    status, output = outcome(first)
    assert status == 0, output
    assert "Resuming after epoch" in output
    assert "Epoch 1 of" not in output
    assert outcome(second) == (0, "")
    after = read_csv(history)
    assert [int(row["epoch"]) for row in after] == list(range(1, EPOCHS + 1))
    assert after[: len(before)] == before
    (result,) = retigrade.load(run, gate=False).grade(table.parent / "images" / "photo0.png")
    assert result.status == "graded"


def test_bad_input_ends_all_of_a_launcher_s_processes(launch, table):
    (table.parent / "images" / "photo3.png").unlink()
    torchrun = ({"WORLD_SIZE": "2", "RANK": rank, "LOCAL_RANK": rank} for rank in "01")
    first, second = launch("--devices 2", *torchrun)
    status, output = outcome(first)
    assert status == 2
    assert output.count("the photograph 'photo3.png' is missing") == 1
    status, output = outcome(second)
    assert status == 2
    assert output.startswith("Error: Another process of the run has ended")


def test_a_follower_that_lacks_the_folder_says_so(table, recipe, tmp_path, monkeypatch, capfd):
    relay = Team.relay

    def unshared(team, job):
        (tmp_path / "run" / "run.json").unlink()
        relay(team, job)

    monkeypatch.setattr(Team, "relay", unshared)
    with pytest.raises(RetigradeError, match="Another process of the run has ended"):
        train(table, tmp_path / "run", recipe=load_recipe(recipe), devices=2)
    assert "with -o that all nodes share" in capfd.readouterr().err


def test_more_processes_than_a_batch_has_photographs(table, recipe, tmp_path):
    with pytest.raises(RetigradeError, match="share a batch of only 1"):
        train(table, tmp_path / "run", recipe=load_recipe(recipe, batch_size=1), devices=2)

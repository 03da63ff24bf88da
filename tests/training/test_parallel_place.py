"""What launchers set, as their manuals describe it, and where that puts a process."""

import pytest
import torch

from retigrade.errors import RetigradeError
from retigrade.training.parallel.place import Place, find_place

MASTER = {"MASTER_ADDR": "gpu07", "MASTER_PORT": "29500"}
TORCHRUN = MASTER | {"WORLD_SIZE": "8", "LOCAL_WORLD_SIZE": "4", "RANK": "6", "LOCAL_RANK": "2"}
SBATCH = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_NODEID": "0", "SLURM_LOCALID": "0"}
SRUN = SBATCH | {
    "SLURM_STEP_ID": "0",
    "SLURM_STEP_NODELIST": "gpu[07,09]",
    "SLURM_STEP_TASKS_PER_NODE": "4(x2)",
    "SLURM_NODEID": "1",
    "SLURM_LOCALID": "2",
}
SRUN_BY_NODE = SRUN | {"SLURM_STEP_TASKS_PER_NODE": "1(x2)", "SLURM_LOCALID": "0"}


@pytest.mark.parametrize("environment", [{}, TORCHRUN, SBATCH, SRUN])
def test_one_device_ignores_every_launcher(environment):
    assert find_place(1, 1, environment) == Place()


@pytest.mark.parametrize("environment", [{}, SBATCH, SBATCH | {"SLURM_STEP_TASKS_PER_NODE": "1"}])
def test_a_lone_process_starts_the_others(environment):
    place = find_place(4, 1, environment)
    assert (place.rank, place.processes, place.starts_others) == (0, 4, True)


@pytest.mark.parametrize(
    ("environment", "rank", "starts_others"),
    [
        (TORCHRUN, 6, False),
        (SRUN, 6, False),
        (SRUN_BY_NODE, 4, True),
        (SRUN_BY_NODE | TORCHRUN, 6, False),
        (MASTER | {"NODE_RANK": "1"}, 4, True),
    ],
)
def test_the_second_of_two_nodes(environment, rank, starts_others):
    place = find_place(4, 2, environment)
    assert (place.rank, place.starts_others, place.address) == (rank, starts_others, "gpu07")


def test_slurm_s_jobs_and_steps_meet_at_ports_of_their_own_unless_told():
    changes = ({}, {"SLURM_STEP_ID": "1"}, {"SLURM_JOB_ID": "8"})
    assert len({find_place(4, 2, SRUN | change).port for change in changes}) == 3
    assert find_place(4, 2, SRUN | MASTER).port == 29500


@pytest.mark.parametrize(
    ("devices", "nodes", "environment", "message"),
    [
        (0, 1, {}, "--devices 0"),
        (1, -1, {}, "--nodes -1"),
        (1, 2, SBATCH, "under torchrun or srun"),
        (1, 2, {"NODE_RANK": "0"}, "MASTER_ADDR is not set"),
        (1, 2, MASTER | {"NODE_RANK": "2"}, "NODE_RANK=2 is not a number from 0 to 1"),
        (8, 1, TORCHRUN, "--nproc-per-node"),
        (4, 2, SRUN | {"SLURM_STEP_TASKS_PER_NODE": "5,3"}, "--nodes 2 --ntasks-per-node 4"),
    ],
)
def test_options_that_do_not_fit_the_launch(devices, nodes, environment, message):
    with pytest.raises(RetigradeError, match=message):
        find_place(devices, nodes, environment)


def test_more_devices_than_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    Place(devices=2).check_devices()
    with pytest.raises(RetigradeError, match="--devices 3 is more than the 2"):
        Place(devices=3).check_devices()

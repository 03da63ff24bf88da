"""What launchers set, as their manuals describe it, and where that puts a process."""

from unittest.mock import Mock

import pytest
import torch

from retigrade.errors import RetigradeError
from retigrade.training import is_main_process, launch
from retigrade.training.cluster import find_cluster

MASTER = {"MASTER_ADDR": "gpu07", "MASTER_PORT": "29500"}
TORCHRUN = MASTER | {"WORLD_SIZE": "8", "LOCAL_WORLD_SIZE": "4", "RANK": "6", "LOCAL_RANK": "2"}
SBATCH = {"SLURM_NTASKS": "8", "SLURM_NTASKS_PER_NODE": "4", "SLURM_NODELIST": "gpu[07,09]"}
SRUN = SBATCH | {"SLURM_STEP_TASKS_PER_NODE": "4(x2)", "SLURM_PROCID": "6", "SLURM_LOCALID": "2"}
SRUN_BY_NODE = SRUN | {"SLURM_STEP_TASKS_PER_NODE": "1(x2)", "SLURM_NTASKS": "2"}


@pytest.fixture
def variables(monkeypatch):
    """A whole environment of the test's own, since Lightning writes to it too."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("os.environ", environment := {})
    return environment


@pytest.mark.parametrize("given", [{}, TORCHRUN, SBATCH, SRUN])
def test_one_device_ignores_every_launcher(variables, given):
    variables |= given
    assert is_main_process()


@pytest.mark.parametrize("given", [{}, SBATCH, SBATCH | {"SLURM_STEP_TASKS_PER_NODE": "1"}])
def test_a_lone_process_starts_the_others(variables, given):
    variables |= given
    cluster = find_cluster(4, 1)
    assert cluster.is_main
    assert not cluster.environment.creates_processes_externally


@pytest.mark.parametrize(
    ("given", "launched"),
    [
        (TORCHRUN, True),
        (SRUN, True),
        (SRUN_BY_NODE | TORCHRUN, True),
        (MASTER | {"NODE_RANK": "1"}, False),
    ],
)
def test_the_second_of_two_nodes(variables, given, launched):
    variables |= given
    environment = find_cluster(4, 2).environment
    assert not is_main_process(4, 2)
    assert environment.creates_processes_externally == launched
    assert environment.main_address == "gpu07"


@pytest.mark.parametrize(
    ("devices", "nodes", "given", "message"),
    [
        (0, 1, {}, "--devices 0"),
        (1, -1, {}, "--nodes -1"),
        (1, 2, SBATCH, "under torchrun or srun"),
        (1, 2, {"NODE_RANK": "0"}, "MASTER_ADDR is not set"),
        (1, 2, MASTER | {"NODE_RANK": "2"}, "NODE_RANK=2 is not a number from 0 to 1"),
        (8, 1, TORCHRUN, "--nproc-per-node"),
        (4, 2, SRUN_BY_NODE, "--nodes 2 --ntasks-per-node 4"),
    ],
)
def test_options_that_do_not_fit_the_launch(variables, devices, nodes, given, message):
    variables |= given
    with pytest.raises(RetigradeError, match=message):
        find_cluster(devices, nodes)


def test_more_devices_than_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert find_cluster(2).world_size == 2
    with pytest.raises(RetigradeError, match="--devices 3 is more than the 2"):
        find_cluster(3)


@pytest.mark.parametrize(
    ("cuda", "nccl", "backend"),
    [(True, False, "gloo"), (True, True, "nccl"), (False, True, "gloo")],
)
def test_gpus_meet_over_gloo_where_there_is_no_nccl(variables, monkeypatch, cuda, nccl, backend):
    variables |= TORCHRUN
    cluster = find_cluster(4, 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: nccl)
    monkeypatch.setattr(launch, "Fabric", fabric := Mock())
    monkeypatch.setattr(torch.distributed, "new_group", Mock())
    launch.launch(Mock(), cluster, Mock())
    assert fabric.call_args.kwargs["strategy"].process_group_backend == backend

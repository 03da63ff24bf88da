"""The devices and nodes of a run, as Lightning finds them in the environment."""

import os
from dataclasses import dataclass

import torch
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from retigrade.errors import RetigradeError


@dataclass(frozen=True)
class Cluster:
    devices: int  # on each node
    nodes: int
    environment: ClusterEnvironment

    @property
    def world_size(self) -> int:
        return self.devices * self.nodes

    @property
    def is_main(self) -> bool:
        """Whether this process has rank 0, or starts the one that has."""
        if self.world_size == 1:
            return True
        if isinstance(self.environment, LightningEnvironment):
            return self.environment.node_rank() == self.environment.local_rank() == 0
        return self.environment.global_rank() == 0


def find_cluster(devices: int = 1, nodes: int = 1) -> Cluster:
    """One device on one node is a run of its own, whatever launched it."""
    for option, count in (("--devices", devices), ("--nodes", nodes)):
        if not isinstance(count, int) or count < 1:
            raise RetigradeError(f"{option} {count} is no count. Give 1 or more.")
    if devices == nodes == 1:
        return Cluster(1, 1, LightningEnvironment())
    if torch.cuda.is_available() and (seen := torch.cuda.device_count()) < devices:
        raise RetigradeError(
            f"--devices {devices} is more than the {seen} that CUDA shows. Ask for fewer, "
            "or let each process see all its node's GPUs: under Slurm, with --gpus-per-node."
        )
    if "LOCAL_RANK" in os.environ and "RANK" in os.environ:  # srun may have started torchrun
        return Cluster(devices, nodes, _under_torchrun(devices, nodes))
    # Lightning would take a batch script for srun too, and wait for tasks that never start.
    if os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1") != "1" and "NODE_RANK" not in os.environ:
        return Cluster(devices, nodes, _under_srun(devices, nodes))
    if nodes > 1:
        _check_variables(nodes)
    return Cluster(devices, nodes, LightningEnvironment())


def is_main_process(devices: int = 1, nodes: int = 1) -> bool:
    """Whether this is the process that reports on a run with these arguments."""
    return find_cluster(devices, nodes).is_main


def _under_torchrun(devices: int, nodes: int) -> ClusterEnvironment:
    total = os.environ.get("WORLD_SIZE")
    here = os.environ.get("LOCAL_WORLD_SIZE", str(devices))
    if (total, here) != (str(devices * nodes), str(devices)):
        raise RetigradeError(
            f"--devices {devices} --nodes {nodes} does not match the launcher, which started "
            f"{total} in all and {here} on this node. Give --devices the number of torchrun's "
            "--nproc-per-node, and --nodes that of its --nnodes."
        )
    return TorchElasticEnvironment()


def _under_srun(devices: int, nodes: int) -> ClusterEnvironment:
    total, here = os.environ.get("SLURM_NTASKS"), os.environ.get("SLURM_NTASKS_PER_NODE")
    if (total, here) != (str(devices * nodes), str(devices)):
        raise RetigradeError(
            f"--devices {devices} --nodes {nodes} does not match srun's options. "
            f"Use srun --nodes {nodes} --ntasks-per-node {devices}."
        )
    return SLURMEnvironment(auto_requeue=False)


def _check_variables(nodes: int) -> None:
    for name in ("NODE_RANK", "MASTER_ADDR", "MASTER_PORT"):
        if not os.environ.get(name):
            raise RetigradeError(
                f"{name} is not set. With --nodes, start the command under torchrun or srun, or "
                "once on each node with MASTER_ADDR, MASTER_PORT and NODE_RANK set."
            )
    for name, allowed in (("NODE_RANK", range(nodes)), ("MASTER_PORT", range(1, 2**16))):
        text = os.environ[name]
        if not text.isdecimal() or int(text) not in allowed:
            raise RetigradeError(
                f"{name}={text} is not a number from {allowed[0]} to {allowed[-1]}. Correct it."
            )

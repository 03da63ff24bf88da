"""Where a process stands in a run, from the options and from what its launcher has set."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from lightning.pytorch.plugins.environments import SLURMEnvironment

from retigrade.errors import RetigradeError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Place:
    devices: int = 1  # on each node
    nodes: int = 1
    node: int = 0
    device: int = 0
    address: str = LOOPBACK  # where the processes meet
    port: int = 0  # 0 is any that is free
    starts_others: bool = True  # those of its own node
    own_cores: bool = False  # the launcher has set some aside for this process

    @property
    def processes(self) -> int:
        return self.devices * self.nodes

    @property
    def rank(self) -> int:
        return self.node * self.devices + self.device

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def core_sharers(self) -> int:
        return 1 if self.own_cores else self.devices

    def check_devices(self) -> None:
        if torch.cuda.is_available() and (seen := torch.cuda.device_count()) < self.devices:
            raise RetigradeError(
                f"--devices {self.devices} is more than the {seen} that CUDA shows. Ask for fewer, "
                "or let each process see all its node's GPUs: under Slurm, with --gpus-per-node."
            )


def find_place(devices: int, nodes: int, environment: Mapping[str, str] = os.environ) -> Place:
    """One device on one node is a run of its own, whatever launched it."""
    for option, count in (("--devices", devices), ("--nodes", nodes)):
        if not isinstance(count, int) or count < 1:
            raise RetigradeError(f"{option} {count} is no count. Give 1 or more.")
    if devices == nodes == 1:
        return Place()
    if "LOCAL_RANK" in environment:  # before Slurm, which may have started torchrun
        return _under_torchrun(devices, nodes, environment)
    # A batch script has SLURM_NTASKS and SLURM_PROCID too, though it runs only once.
    if "SLURM_STEP_TASKS_PER_NODE" in environment and "NODE_RANK" not in environment:
        return _under_srun(devices, nodes, environment)
    if nodes == 1:
        return Place(devices)
    node = _number(environment, "NODE_RANK", range(nodes))
    return Place(devices, nodes, node, 0, *_meeting_point(environment))


def is_main_process(devices: int = 1, nodes: int = 1) -> bool:
    """Whether this is the process that writes a run with these arguments."""
    return find_place(devices, nodes).leads


def _under_torchrun(devices: int, nodes: int, environment: Mapping[str, str]) -> Place:
    total = environment.get("WORLD_SIZE", str(devices * nodes))
    here = environment.get("LOCAL_WORLD_SIZE", str(devices))
    if (total, here) != (str(devices * nodes), str(devices)):
        raise RetigradeError(
            f"--devices {devices} --nodes {nodes} does not match the launcher, which started "
            f"{total} in all and {here} on this node. Give --devices the number of torchrun's "
            "--nproc-per-node, and --nodes that of its --nnodes."
        )
    device = _number(environment, "LOCAL_RANK", range(devices))
    if "RANK" in environment:
        node = _number(environment, "RANK", range(devices * nodes)) // devices
    else:
        node = _number(environment, "NODE_RANK", range(nodes)) if nodes > 1 else 0
    return Place(devices, nodes, node, device, *_meeting_point(environment), starts_others=False)


def _under_srun(devices: int, nodes: int, environment: Mapping[str, str]) -> Place:
    layout = environment["SLURM_STEP_TASKS_PER_NODE"]
    for_each_node, for_each_device = (f"{n}(x{nodes})".removesuffix("(x1)") for n in (1, devices))
    if layout not in (for_each_node, for_each_device):
        raise RetigradeError(
            f"--devices {devices} --nodes {nodes} does not match srun, whose tasks by node are "
            f"{layout}. Use srun --nodes {nodes} --ntasks-per-node {devices}."
        )
    if layout == "1":
        return Place(devices)
    job, step = (int(environment.get(f"SLURM_{name}_ID", 0)) for name in ("JOB", "STEP"))
    hosts = environment.get("SLURM_STEP_NODELIST", "")
    defaults = {
        "MASTER_ADDR": SLURMEnvironment.resolve_root_node_address(hosts) if nodes > 1 else LOOPBACK,
        # Apart from other jobs and steps on that node, and below the ports that Linux hands out.
        "MASTER_PORT": str(15_000 + (101 * job + step) % 15_000),
    }
    return Place(
        devices,
        nodes,
        _number(environment, "SLURM_NODEID", range(nodes)),
        _number(environment, "SLURM_LOCALID", range(devices)),
        *_meeting_point({**defaults, **environment}),
        starts_others=layout == for_each_node,
        own_cores=layout == for_each_device and "SLURM_CPUS_PER_TASK" in environment,
    )


def _meeting_point(environment: Mapping[str, str]) -> tuple[str, int]:
    return _text(environment, "MASTER_ADDR"), _number(environment, "MASTER_PORT", range(1, 2**16))


def _text(environment: Mapping[str, str], name: str) -> str:
    if not environment.get(name):
        raise RetigradeError(
            f"{name} is not set. With --nodes, start the command under torchrun or srun, or once "
            "on each node with MASTER_ADDR, MASTER_PORT and NODE_RANK set."
        )
    return environment[name]


def _number(environment: Mapping[str, str], name: str, allowed: range) -> int:
    text = _text(environment, name)
    if not text.isdecimal() or int(text) not in allowed:
        raise RetigradeError(
            f"{name}={text} is not a number from {allowed[0]} to {allowed[-1]}. Correct it, or "
            "--devices and --nodes."
        )
    return int(text)

"""Calling one function in every process of a cluster. Lightning starts and connects them.

What Lightning lacks is a way back: the messages and errors of the processes that it spawns must
reach the caller, and those processes must end when the caller does.
"""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy
from lightning.fabric.strategies.launchers.multiprocessing import _MultiProcessingLauncher
from torch import distributed
from torch.multiprocessing.spawn import ProcessExitedException

from retigrade.errors import RetigradeError
from retigrade.reporter import Reporter, quiet_loggers
from retigrade.training.cluster import Cluster
from retigrade.training.trainer import hardware

_TIMEOUT = timedelta(minutes=10)  # for all processes to start, and for any step of training
_PATIENCE = timedelta(days=30)  # for the main process, which may have a whole archive to crop
_ENDED = (
    "Another process of the run has ended, and its output may say why. The same command resumes "
    "after the last finished epoch."
)


@dataclass(frozen=True)
class Process:
    cluster: Cluster
    reporter: Reporter  # which is silent except in the main process
    group: Any = None  # of all processes, for long waits

    @property
    def is_main(self) -> bool:
        return self.cluster.is_main

    @contextmanager
    def main_first(self) -> Iterator[None]:
        """The others enter the block once the main process is through it, and all leave together.

        Fabric's `rank_zero_first` forms a group each time, and would wait for a dead process.
        """
        if not self.is_main:
            self._barrier()
        yield
        if self.is_main:
            self._barrier()
        self._barrier()

    def _barrier(self) -> None:
        if self.cluster.world_size > 1:
            distributed.barrier(self.group)


Job = Callable[[Process], None]


def launch(job: Job, cluster: Cluster, reporter: Reporter) -> None:
    """Run `job` here, or in a process for each device. In the second case it is pickled."""
    if cluster.world_size == 1:
        job(Process(cluster, reporter))
    elif cluster.environment.creates_processes_externally:
        try:
            _join(job, cluster, reporter)
        except BaseException:
            if distributed.is_initialized():  # or the others would wait while the caller goes on
                distributed.destroy_process_group()
            raise
    else:
        _spawn(job, cluster, reporter)


def _join(job: Job, cluster: Cluster, reporter: Reporter) -> None:
    _connect(cluster)
    try:
        group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
        job(Process(cluster, reporter if cluster.is_main else _Relay(None), group))
    except RuntimeError as error:
        # Gloo's errors have no class of their own.
        if isinstance(error, distributed.DistError) or "gloo" in str(error):
            raise RetigradeError(_ENDED) from error
        raise


def _connect(cluster: Cluster) -> None:
    environment = cluster.environment
    with_nccl = torch.cuda.is_available() and distributed.is_nccl_available()  # Windows has none
    strategy = DDPStrategy(
        cluster_environment=environment,
        process_group_backend="nccl" if with_nccl else "gloo",
        timeout=_TIMEOUT,
    )
    try:
        with quiet_loggers("lightning.pytorch", "lightning.fabric"):
            fabric = Fabric(
                accelerator=hardware()["accelerator"],
                strategy=strategy,
                devices=cluster.devices,
                num_nodes=cluster.nodes,
            )
            fabric.launch()
    except distributed.DistError as error:
        raise RetigradeError(
            f"The processes did not meet at {environment.main_address}:{environment.main_port}: "
            f"{str(error).splitlines()[0]}\nStart the same command on each of the --nodes, with "
            "MASTER_ADDR set to the first one's address and MASTER_PORT to a free port."
        ) from error


def _spawn(job: Job, cluster: Cluster, reporter: Reporter) -> None:
    # Lightning's default launcher would run the caller's whole script again, and `Fabric.launch`
    # refuses to spawn from a notebook.
    devices = [torch.device("cpu")] * cluster.devices  # which the launcher only counts
    launcher = _MultiProcessingLauncher(
        DDPStrategy(parallel_devices=devices, cluster_environment=cluster.environment)
    )
    port_given = "MASTER_PORT" in os.environ
    ours, theirs = Pipe()
    try:
        with quiet_loggers("torch.multiprocessing.spawn"), ThreadPoolExecutor(1) as pool, ours:
            launched = pool.submit(launcher.launch, _spawned, job, cluster, theirs)
            while not launched.done() or ours.poll():
                if ours.poll(0.1):
                    _deliver(ours.recv(), reporter)
            launched.result()
    except ProcessExitedException as error:
        raise RetigradeError(_ENDED) from error
    finally:
        if not port_given:  # the launcher has chosen one, which the next run should not inherit
            os.environ.pop("MASTER_PORT", None)


def _spawned(job: Job, cluster: Cluster, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to handle
    Thread(target=_exit_once_closed, args=(pipe,), daemon=True).start()
    try:
        _join(job, cluster, _Relay(pipe))
    except (RetigradeError, OSError) as error:
        pipe.send(error)
        raise


def _exit_once_closed(pipe: Connection) -> None:
    with suppress(OSError):
        pipe.poll(None)  # the caller never writes
    os._exit(1)


def _deliver(message: Exception | tuple[str, tuple[object, ...]], reporter: Reporter) -> None:
    if isinstance(message, Exception):
        raise message
    method, arguments = message
    getattr(reporter, method)(*arguments)


@dataclass(frozen=True)
class _Relay:
    """A reporter that sends its messages through a pipe, or without one drops them."""

    pipe: Connection | None

    def note(self, text: str) -> None:
        self._send("note", text)

    def warn(self, text: str) -> None:
        self._send("warn", text)

    def progress(self, stage: str, done: int, total: int) -> None:
        self._send("progress", stage, done, total)

    def _send(self, method: str, *arguments: object) -> None:
        if self.pipe:
            self.pipe.send((method, arguments))

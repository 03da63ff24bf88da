"""The processes of a run: how they start, meet and end."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any

import cv2
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import distributed

from retigrade.errors import RetigradeError
from retigrade.training.parallel.place import Place

_MEETING = timedelta(minutes=10)  # for all processes to start, and for any step of training
_WAITING = timedelta(days=30)  # for the leader, which may first have a whole archive to crop


@dataclass(frozen=True)
class Team:
    place: Place
    line: Any = None  # the process group for the leader's messages

    def relay(self, message: Any = None) -> Any:
        """The leader passes a message, and every process gets it."""
        box = [message]
        if self.place.processes > 1:
            distributed.broadcast_object_list(box, src=0, group=self.line)
        return box[0]


@contextmanager
def assembled(place: Place) -> Iterator[Team]:
    """Around a run. For a single process it does nothing."""
    if place.processes == 1:
        yield Team(place)
        return
    place.check_devices()
    if distributed.is_initialized():
        raise RetigradeError(
            "--devices and --nodes set up their own process group. Leave out the options, or the "
            "call of init_process_group."
        )
    place = replace(place, port=place.port or LightningEnvironment().main_port)
    with ExitStack() as ending, ExitStack() as first:
        for device in range(1, place.devices if place.starts_others else 1):
            # Before the group closes, of which each follower would complain.
            first.callback(ending.enter_context(_start(replace(place, device=device))).kill)
        _meet(place)
        ending.callback(distributed.destroy_process_group)
        try:
            line = distributed.new_group(backend="gloo", timeout=_WAITING)
            assert isinstance(line, distributed.ProcessGroup)  # every process is a member
            yield Team(place, line)
            distributed.barrier(line)  # none leaves before all have the last message
        except RuntimeError as error:
            # Gloo's errors have no class of their own.
            if not isinstance(error, distributed.DistError) and "gloo" not in str(error):
                raise
            raise RetigradeError(
                "Another process of the run has ended, and its output may say why. The same "
                "command resumes after the last finished epoch."
            ) from error


def _start(place: Place) -> "subprocess.Popen[bytes]":
    # Not this process's command again: that may be a notebook, or a script that does more.
    command = [sys.executable, "-P", "-m", "retigrade.training.parallel"]
    return subprocess.Popen(
        [*command, json.dumps(asdict(replace(place, starts_others=False)))],
        stdin=subprocess.PIPE,  # which closes when this process ends, however it does
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for this process to handle
    )


def _meet(place: Place) -> None:
    with_nccl = torch.cuda.is_available() and distributed.is_nccl_available()  # Windows has none
    try:
        distributed.init_process_group(
            "nccl" if with_nccl else "gloo",
            f"tcp://{place.address}:{place.port}",
            _MEETING,
            world_size=place.processes,
            rank=place.rank,
        )
    except distributed.DistError as error:
        raise RetigradeError(
            f"The processes did not meet at {place.address}:{place.port}: "
            f"{str(error).splitlines()[0]}\nStart the same command on each of the --nodes, with "
            "MASTER_ADDR set to the first one's address and MASTER_PORT to a free port."
        ) from error


@contextmanager
def sharing_cores(sharers: int) -> Iterator[None]:
    threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    if sharers > 1:
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(max(1, threads // sharers))
        cv2.setNumThreads(torch.get_num_threads())
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        cv2.setNumThreads(opencv_threads)

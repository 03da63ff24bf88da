"""An ONNX file, open in ONNX Runtime, that can be sent to another process or machine."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2

from retigrade.errors import RetigradeError
from retigrade.files import sha256

# Unless this is set before its import, ONNX Runtime stores a device id and calls its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

_PACKAGE = Path(__file__).parents[1]
_KEPT_OPEN = 8  # graphs that a worker has received, so that the next task finds them ready


def _providers() -> list[tuple[str, dict[str, str]]]:
    """CUDA first, if onnxruntime-gpu is installed. Without a GPU it warns and takes the CPU."""
    providers: list[tuple[str, dict[str, str]]] = [("CPUExecutionProvider", {})]
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()  # finds CUDA where pip has put it
        # TF32 would round to 10 bits, and the grades could then depend on the machine.
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": "0"}))
    return providers


def open_session(graph: Path | bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Left to count for itself, it ignores `taskset` and a container's limit, and pins each
    # thread to a core of its own choice. OpenCV's count heeds both.
    options.intra_op_num_threads = cv2.getNumberOfCPUs()
    # Spinning threads would hold the cores while the next photograph is decoded.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(graph, options, _providers())
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        name = graph if isinstance(graph, Path) else "The model that was sent"
        raise RetigradeError(
            f"{name} cannot be loaded: {error}\nCopy it again, or upgrade onnxruntime."
        ) from error


class Session:
    """Its pickle names a bundled graph, which every installation has, and holds any other whole."""

    def __init__(self, graph: Path | bytes) -> None:
        self.onnx = open_session(graph)
        self._graph = graph.absolute() if isinstance(graph, Path) else graph
        self._stamp = _stamp(graph) if isinstance(graph, Path) else None

    def __reduce__(self) -> tuple[Any, ...]:
        graph = self._graph
        if isinstance(graph, bytes):
            return _from_content, (graph,)
        if _stamp(graph) != self._stamp:
            raise RetigradeError(
                f"{graph} has changed or gone since it was loaded, so the model cannot be sent. "
                "Load it again."
            )
        if graph.is_relative_to(_PACKAGE):
            return _from_package, (graph.relative_to(_PACKAGE).as_posix(), sha256(graph))
        return _from_content, (graph.read_bytes(),)


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@lru_cache(_KEPT_OPEN)
def _from_content(graph: bytes) -> Session:
    return Session(graph)


@lru_cache(_KEPT_OPEN)
def _from_package(name: str, checksum: str) -> Session:
    graph = _PACKAGE / name
    if not graph.is_file() or sha256(graph) != checksum:
        raise RetigradeError(
            f"{graph} is not the file of the model that was sent. Install the same version of "
            "retigrade on every machine."
        )
    return Session(graph)

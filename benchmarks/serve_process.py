"""A server for the other serve benchmarks to measure."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

RETIGRADE = [sys.executable, "-m", "retigrade"]


@contextmanager
def serving(folder: Path, record: Path) -> Iterator[tuple[int, httpx.Client]]:
    """Its process id, and a client of it."""
    call = [*RETIGRADE, "serve", "--port", "0", str(folder), "--record", str(record)]
    with subprocess.Popen(call, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            address = re.search(r"http://\S+", line) or sys.exit(line)
            with httpx.Client(base_url=address[0], timeout=300, trust_env=False) as client:
                yield server.pid, client
        finally:
            server.terminate()

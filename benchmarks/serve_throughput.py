"""The server's throughput as a share of the command's, and what overload does to it (Linux).

python benchmarks/serve_throughput.py 48
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import httpx
import numpy as np
from serve_process import RETIGRADE, serving

DEMO = Path(__file__).parents[1] / "examples" / "retina.jpg"


def command_seconds(path: Path) -> float:
    start = time.perf_counter()
    subprocess.run([*RETIGRADE, "grade", path], check=True, capture_output=True)
    return time.perf_counter() - start


def send(client: httpx.Client, files: list[Path], clients: int) -> list[httpx.Response]:
    def post(file: Path) -> httpx.Response:
        return client.post("/v1/grade", files={"file": (file.name, file.read_bytes())})

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(post, files))


def peak_memory(pid: int) -> int:
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 48
    with tempfile.TemporaryDirectory() as scratch:
        photos, watched = Path(scratch, "photos"), Path(scratch, "watched")
        photos.mkdir()
        watched.mkdir()
        demo, files = cv2.imread(DEMO), [photos / f"{i}.jpg" for i in range(count)]
        for i, file in enumerate(files):
            cv2.imwrite(file, np.roll(demo, i, axis=1))
        # Neither side is charged for starting.
        started = min(command_seconds(files[0]) for _ in range(2))
        command = (count - 1) / (command_seconds(photos) - started)
        print(f"retigrade grade: {command:.1f} photographs a second")

        with serving(watched, Path(scratch, "record")) as (pid, client):
            send(client, files[:1], 1)
            start = time.perf_counter()
            assert all(each.json()["status"] == "graded" for each in send(client, files, 8))
            print(f"/v1/grade, 8 clients: {count / (time.perf_counter() - start) / command:.0%}")

            busy = peak_memory(pid)
            answers = send(client, files[:1] * 200, 100)
            waits = {
                status: [a.elapsed.total_seconds() for a in answers if a.status_code == status]
                for status in (200, 503)
            }
            assert sum(map(len, waits.values())) == len(answers)
            graded, refused = (statistics.median(waits[status]) for status in (200, 503))
            print(
                f"100 clients: {len(waits[503])} of {len(answers)} refused, in "
                f"{refused / graded:.0%} of the wait for a grade ({1000 * refused:.0f} ms); peak "
                f"memory is {peak_memory(pid) / busy:.2f} times that with 8"
            )

            photos.rename(watched / "photos")
            start = time.perf_counter()
            while client.get("/review/visits?limit=1").json()["total"] < count:
                time.sleep(0.1)
            share = count / (time.perf_counter() - start) / command
            print(f"A watched folder, with its wait for copying to end: {share:.0%}")


if __name__ == "__main__":
    main()

"""Run the commands of the walk-throughs in a temporary folder, with the installed retigrade.

With `--refresh`, what they print replaces the output that the pages show. In a page's `console`
blocks a command starts with `$`. Its output is shown whole, unless the line before the block is
`<!-- show: PATTERN -->`, which keeps only the lines that match.
"""

import argparse
import io
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from retigrade.cli import main as retigrade

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = ("clinic", "research")
BLOCK = re.compile(r"(?:<!-- show: ([^\n]*) -->\n)?```console\n(.*?)```", re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)$", re.MULTILINE)
PROGRESS = re.compile(r"\d+/\d+, [\d:]+ left$")
QUICK = {"train": ["--size", "56", "--epochs", "1"], "calibrate": ["--no-lesions"]}
PATIENCE = 180  # seconds; only a failing run waits that long


class Shell:
    """Runs one page's commands in order. Servers get free ports, and are stopped by `stack`."""

    def __init__(self, stack: ExitStack, quick: bool) -> None:
        self._stack, self._quick = stack, quick
        self._ports = {"8000": free_port(), "11113": free_port()}

    def run(self, command: str) -> str:
        match shlex.split(command.replace("\\\n", " ")):
            case ["cd", folder]:
                os.chdir(folder)
                return ""
            case ["head", count, file]:
                lines = Path(file).read_text(encoding="utf-8-sig").splitlines()
                return "\n".join(lines[: -int(count)])
            case ["python", "-m", "pynetdicom", *arguments]:
                self._start("pynetdicom", arguments)
                return ""
            case ["retigrade", "serve", *arguments]:
                return self._serve(arguments)
            case ["retigrade", name, *arguments] if self._quick and name in QUICK:
                return call([name, *arguments, *QUICK[name]])
            case ["retigrade", *arguments]:
                return call(arguments)
        raise SystemExit(f"{Path(__file__).name} cannot run '{command}'. Add a case for it.")

    def _start(self, module: str, arguments: list[str]) -> Callable[[], str]:
        """Returns a function that gives what the server has printed so far."""
        for shown, free in self._ports.items():
            arguments = [re.sub(rf"\b{shown}$", free, word) for word in arguments]
        log = Path(f"{module}.log").absolute()
        with log.open("w") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *arguments], stdout=file, stderr=file
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)

        def printed() -> str:
            if process.poll() is not None:
                raise SystemExit(f"{module} has stopped:\n{log.read_text()}")
            return log.read_text()

        return printed

    def _serve(self, arguments: list[str]) -> str:
        """Do as the page says: review a visit, and see its report reach the PACS."""
        printed = self._start("retigrade", ["serve", *arguments, "--port", "8000"])
        until(lambda: "Serving" in printed(), "the station starts")
        station = f"http://127.0.0.1:{self._ports['8000']}/review"

        def whole_visit() -> Any:
            listed = ask(f"{station}/visits?state=all")["visits"]
            return next((visit for visit in listed if visit["photographs"] == 2), None)

        visit = until(whole_visit, "a visit has both eyes")
        for item in ask(f"{station}/visits/{visit['id']}")["items"]:
            verdict = {"grader": "A", "revision": item["revision"], "action": "override"}
            ask(f"{station}/photographs/{item['id']}/review", verdict | {"label": 0})
        until(lambda: any(Path().glob("pacs/*")), "the report reaches the PACS")
        text = printed()
        for shown, free in self._ports.items():
            text = text.replace(f":{free}", f":{shown}")
        return text


def call(arguments: list[str]) -> str:
    """In this process, which saves importing everything again for each command."""
    with io.StringIO() as printed:
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                retigrade(arguments)
        except SystemExit as stop:
            if stop.code:
                raise SystemExit(f"{shlex.join(arguments)} failed:\n{printed.getvalue()}") from None
        return printed.getvalue()


def ask(address: str, body: dict[str, Any] | None = None) -> Any:
    content = json.dumps(body).encode() if body else None
    request = Request(address, content, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE) as answer:
        return json.load(answer)


def until(condition: Callable[[], Any], what: str) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise SystemExit(f"It never happened that {what}.")
        time.sleep(0.1)
    return value


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def follow(text: str, folder: Path, quick: bool) -> str:
    """Run a page's commands in `folder`, and return the page with their output."""
    with chdir(folder), ExitStack() as stack:
        shell = Shell(stack, quick)

        def with_output(block: re.Match[str]) -> str:
            lines = []
            for command in COMMAND.findall(block[2]):
                printed = shell.run(command).replace(str(folder), "...").splitlines()
                kept = [x for x in printed if re.search(block[1] or "", x)]
                if block[1] and printed and not kept:
                    raise SystemExit(f"'{command}' printed no line that matches {block[1]}")
                lines += [f"$ {command}", *(x.rstrip() for x in kept if not PROGRESS.search(x))]
            return block[0].removesuffix(f"{block[2]}```") + "\n".join([*lines, "```"])

        return BLOCK.sub(with_output, text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", choices=PAGES, action="append", help="by default both")
    parser.add_argument("--folder", type=Path, help="work here, and keep what the commands write")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--refresh", action="store_true", help="write the output into the pages")
    mode.add_argument("--quick", action="store_true", help="cut the two slowest commands short")
    options = parser.parse_args()
    for name in options.page or PAGES:
        page = DOCS / f"{name}.md"
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            folder = Path(options.folder or scratch, name).resolve()
            folder.mkdir(parents=True)
            text = follow(page.read_text(encoding="utf-8"), folder, options.quick)
        if options.refresh:
            page.write_text(text, encoding="utf-8")
        print(f"Followed {page.name}.")


if __name__ == "__main__":
    main()

"""Messages and progress on standard error, and results on standard output."""

import re
import sys
import time
from collections.abc import Iterable, Sequence
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from retigrade.models import Estimate

_LOG_INTERVAL = 30  # seconds between lines of progress where there is no terminal to redraw


def plain(text: object, style: str = "") -> Text:
    """Text that cannot act as markup or as a control sequence, whatever a file was called."""
    encoding = sys.stdout.encoding or "utf-8"
    encodable = str(text).encode(encoding, "backslashreplace").decode(encoding)
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", encodable), style)


def say(text: str, style: str = "") -> None:
    Console(stderr=True).print(plain(text, style), soft_wrap=True)


def show(content: Table | Text) -> None:
    # Into a file or a pipe, a row stays on one line however long it is.
    Console(width=None if sys.stdout.isatty() else 10_000).print(content)


def show_rows(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(plain(name), overflow="fold") for name in header)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    show(plain(""))
    show(table)


def with_interval(estimate: Estimate | None) -> str:
    return estimate.text(between="-") if estimate else "undefined"


class Terminal:
    """A run's reporter. As a context manager it takes its progress bar down again."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, transient=True)
        self._stage = ""
        self._first = (0, 0.0)  # count and time
        self._logged = 0.0

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def note(self, text: str) -> None:
        self._console.print(plain(text), soft_wrap=True)

    def warn(self, text: str) -> None:
        self._console.print(plain(f"Warning: {text}", "yellow"), soft_wrap=True)

    def progress(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._first = stage, (done, now)
            self._logged = now - _LOG_INTERVAL + 3
        if done == total:
            self._stage = ""
            self._live.stop()
        elif done > self._first[0]:
            pace = (now - self._first[1]) / (done - self._first[0])
            left = timedelta(seconds=round(pace * (total - done)))
            line = f"{stage} {done}/{total}, {left} left"
            if self._console.is_terminal:
                row = Table.grid(padding=(0, 1))
                row.add_row(ProgressBar(total, done, width=30), line)
                self._live.update(row)
                self._live.start()
            elif now - self._logged >= _LOG_INTERVAL:
                self._logged = now
                self.note(line)

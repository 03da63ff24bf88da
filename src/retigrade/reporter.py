"""How a long job tells its caller what is going on."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

_log = logging.getLogger("retigrade")


class Reporter(Protocol):
    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def progress(self, stage: str, done: int, total: int) -> None: ...


class LogReporter:
    """The default: everything goes to the `retigrade` logger."""

    def note(self, text: str) -> None:
        _log.info(text)

    def warn(self, text: str) -> None:
        _log.warning(text)

    def progress(self, stage: str, done: int, total: int) -> None:
        _log.debug("%s: %d of %d", stage, done, total)


@contextmanager
def quiet_loggers(*names: str) -> Iterator[None]:
    """Keep libraries' advice to programmers off a user's terminal."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)

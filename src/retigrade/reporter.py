"""How a long job tells its caller what is going on."""

import logging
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

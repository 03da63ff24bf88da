"""Which visit each open page shows, so that two graders are not sent to the same one."""

import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from retigrade.review.callers import Caller

_SILENCE = 20  # seconds after which a page counts as closed
_ABANDONED = 300  # seconds without a key or a touch, after which a visit waits for nobody


@dataclass(frozen=True)
class _Desk:
    grader: str | None
    visit: int
    heard: float


class Desks:
    """A desk is one open page, under a name that the page has chosen. None of it is on record."""

    def __init__(self) -> None:
        self._desks: dict[str, _Desk] = {}
        self._lock = threading.RLock()

    def seat(self, desk: str, who: Caller, visit: int | None) -> None:
        with self._lock:
            self._desks.pop(desk, None)
            if desk and visit and who.idle < _ABANDONED:
                self._desks[desk] = _Desk(who.name, visit, time.monotonic())

    def others(self, desk: str) -> dict[int, list[str]]:
        """By visit, who has it open elsewhere."""
        with self._lock:
            since = time.monotonic() - _SILENCE
            self._desks = {name: each for name, each in self._desks.items() if each.heard > since}
            graders: dict[int, list[str]] = {}
            for name, each in self._desks.items():
                if name != desk:
                    graders.setdefault(each.visit, []).append(each.grader or "Another grader")
            return graders

    def claim(
        self, desk: str, who: Caller, first_but: Callable[[Collection[int]], int | None]
    ) -> int | None:
        """Seat a desk at the visit that `first_but` finds beside those which are taken."""
        with self._lock:
            visit = first_but(self.others(desk))
            self.seat(desk, who, visit)
            return visit

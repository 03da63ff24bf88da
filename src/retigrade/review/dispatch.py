"""Brings each finished visit's report to the PACS, on a thread of its own."""

import threading
import time
from collections.abc import Callable

from retigrade.errors import RetigradeError
from retigrade.pacs import Destination, RefusedError, UnreachableError, connected
from retigrade.reporter import Reporter
from retigrade.review.notices import Notice
from retigrade.review.refusals import log_failure
from retigrade.review.reports import Reports

_BATCH = 20  # visits between two rounds of sending
_GRACE = 5  # seconds
_LONGEST_PAUSE = 60  # seconds between tries
_UNSENT = "These reports have not reached the PACS. They are kept, and tried again"


class Dispatch:
    def __init__(
        self,
        reports: Reports,
        pacs: Destination,
        own_title: str | None,
        interval: float,
        reporter: Reporter,
    ) -> None:
        self._reports, self._outbox = reports, reports.outbox
        self._pacs, self._own_title = pacs, own_title
        self._interval, self._reporter = interval, reporter
        # By visit, or under None for what stops them all: why, the pause, and when it ends.
        self._faults: dict[int | None, tuple[Notice, float, float]] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="dispatch", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A report that is under way is not waited for: the next start sends it again."""
        self._stop.set()
        self._thread.join(_GRACE)

    def notices(self) -> list[Notice]:
        return [notice for notice, _, _ in self._faults.copy().values()]

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self.step()
            except Exception as error:
                self._note_fault(None, "All", error)
                self._stop.wait(self._faults[None][1])
            self._stop.wait(self._interval)

    def step(self) -> None:
        self._reports.note_changes()
        pending = self._outbox.pending()
        self._outbox.note_settled(self._settled([v for v in pending if self._is_due(v)][:_BATCH]))
        unsent = self._outbox.unsent()
        due = [(number, visit) for number, visit in unsent if self._is_due(visit)]
        if due and self._is_due(None):
            try:
                with connected(self._pacs, self._own_title) as store:
                    self._send(due, store)
            except UnreachableError as error:
                self._note_fault(None, f"{len(unsent)} in all", error)
            else:
                self._end_fault(None)
        elif not unsent:
            self._end_fault(None)
        for visit in self._faults.keys() - {None, *pending, *(visit for _, visit in unsent)}:
            self._end_fault(visit)

    def _settled(self, visits: list[int]) -> list[int]:
        """One visit's failure must not hold up the others."""
        settled = []
        for visit in visits:
            if self._stop.is_set():
                break
            try:
                self._reports.settle(visit)
                settled.append(visit)
            except Exception as error:
                self._note_fault(visit, f"Visit {visit}", error)
        return settled

    def _send(self, due: list[tuple[int, int]], store: Callable[[bytes], None]) -> None:
        """A visit's reports keep their order, so one that is refused holds back its successors."""
        refused = set()
        for number, visit in due:
            if self._stop.is_set():
                break
            if visit not in refused and self._outbox.note_tried(number):
                issued = self._outbox.issued(number)
                try:
                    store(issued.content("dcm"))
                except RefusedError as error:
                    refused.add(visit)
                    patient = issued.report.patient
                    self._note_fault(visit, patient.id if patient else "", error)
                else:
                    self._outbox.note_sent(number, str(self._pacs))
                    self._end_fault(visit)

    def _is_due(self, key: int | None) -> bool:
        return key not in self._faults or self._faults[key][2] <= time.monotonic()

    def _note_fault(self, key: int | None, name: str, error: Exception) -> None:
        """The pause doubles with each failure. The terminal hears once, and of no patient."""
        is_foreseen, is_new = isinstance(error, RetigradeError), key not in self._faults
        why = str(error) if is_foreseen else f"unexpected {type(error).__name__}"
        if is_new and not is_foreseen:
            log_failure(error)
        elif is_new:
            self._reporter.warn(f"A report waits, and will be tried again: {why}")
        pause = self._interval if is_new else min(2 * self._faults[key][1], _LONGEST_PAUSE)
        self._faults[key] = Notice(_UNSENT, name, why), pause, time.monotonic() + pause

    def _end_fault(self, key: int | None) -> None:
        self._faults.pop(key, None)

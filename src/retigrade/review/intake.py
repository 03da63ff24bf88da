"""Keeps the record in step with the served folder, on a thread of its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import sha256
from retigrade.grading import Pipeline, Result
from retigrade.photos import Tags, is_picture
from retigrade.review.entry import Entry, printable
from retigrade.review.filing import Arrival, Filer
from retigrade.review.folder import Folder, stamp_of
from retigrade.review.naming import Filing, Naming
from retigrade.review.notices import CLUTTER, Notice
from retigrade.review.record import Record
from retigrade.review.refusals import NotFoundError, log_failure
from retigrade.review.register import Register
from retigrade.review.settings import WORKERS, Settings

_BATCH = 200  # files between two looks, so that today's do not wait behind an archive
_GRACE = 5  # seconds
_RETRY = 10  # seconds until a faulty roster is tried again
_STOPPED = "No new photographs are being taken in"
# To unpack every entry of a large record would hold up the page for seconds after a start.
_MAY_BE_OUTDATED = """filed_under IS NOT NULL AND CASE
    WHEN json_extract(state, '$.review') IS NULL THEN json_extract(state, '$.settings') IS NOT ?
    ELSE json_extract(state, '$.kept') IS NULL
        OR json_extract(state, '$.result.fingerprint') IS NULL
END"""


class Intake:
    def __init__(
        self,
        record: Record,
        pipeline: Pipeline,
        folder: Folder,
        naming: Naming,
        register: Register,
        settings: Settings,
    ) -> None:
        self._record, self._pipeline, self._folder, self._naming = record, pipeline, folder, naming
        self._register, self._settings = register, settings
        self._seen: dict[str, str] = {}  # the stamps of all files at the last look, by path
        self._known: dict[str, str] = {}  # those of the files that are on record
        self._clutter: dict[str, str] = {}  # and of the files that are no pictures
        self._failed: dict[str, str] = {}
        self._outdated: list[int] = []  # entries that lack something which their picture can give
        self._named_with: str | None = None
        self._retry_at = 0.0
        self._loaded = False
        self._pause = settings.interval
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="intake", daemon=True)
        self.waiting = 0
        self.notices: list[Notice] = []  # for the page; they name files, so never for the log
        self.why_unnamed: dict[str, str] = {}  # by the file's name on the page

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A look at a large or slow folder is not waited for: the next start repeats it."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(_GRACE)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self.look()
            except (OSError, RetigradeError) as error:
                self.notices = [Notice(_STOPPED, why=str(error))]
            except Exception as error:
                log_failure(error)
                self.notices = [Notice(_STOPPED, why="See the server's log.")]
                self._stop.wait(30)
            self._stop.wait(self._pause)

    def look(self) -> None:
        """Take in the files that have not changed since the last look: their copying is over."""
        if not self._loaded:
            self._load()
        self._register.refresh()
        start = time.monotonic()
        found = self._folder.scan()
        scanning = time.monotonic() - start
        before, self._seen = self._seen, found.stamps
        self._naming.track(self._seen.keys() - before.keys(), before.keys() - self._seen.keys())
        self._forget_removed()
        changed = self._new_among(self._seen)
        self._failed = {path: why for path, why in self._failed.items() if path in changed}
        settled = [path for path, stamp in changed.items() if before.get(path) == stamp]
        settled.sort(key=lambda path: (path in self._failed, -int(changed[path].split()[1])))
        self.waiting = len(changed) - len(self._failed) + len(self._outdated)
        self._follow_naming()
        batch = settled[:_BATCH]
        filings = self._naming.of_arrivals(batch) if batch else {}
        if batch and self._naming.fault:  # so that these are named later, also after a restart
            with self._record.writing() as record:
                record.note_naming("")
        outdated = self._outdated[: _BATCH - len(batch)]
        with ThreadPoolExecutor(WORKERS) as pool:
            list(pool.map(lambda path: self._try(path, filings.get(path, Filing(Tags()))), batch))
            list(pool.map(self._bring_up_to_date, outdated))
        del self._outdated[: len(outdated)]
        self.waiting = max(0, self.waiting)
        self._tell(found.passed_over)
        # However large the folder, watching it takes a tenth of a core at most.
        self._pause = max(self._settings.interval, 0 if self.waiting else 10 * scanning)

    def read(self, file: Path, path: str, content: str, filing: Filing) -> Arrival:
        """Grade a file, unless these models have graded the same bytes."""
        settings = self._pipeline.settings
        with self._record.reading() as record:
            known = [each for each in record.of_content(content) if each.settings == settings]
        results = known[0].results if known else self._grade(file)
        return Arrival(path, content, filing, results, settings)

    def _grade(self, file: Path) -> tuple[Result, ...]:
        return tuple(replace(result, path=None) for result in self._pipeline.grade(file))

    def _load(self) -> None:
        with self._record.reading() as record:
            self._known = record.files() if self._folder.served else {}
            self._outdated = [
                entry.id
                for entry in record.entries(_MAY_BE_OUTDATED, self._pipeline.settings)
                if (entry.kept or entry.file == "present") and self._is_outdated(entry)
            ]
        self._loaded = True

    def _forget_removed(self) -> None:
        if removed := sorted(self._known.keys() - self._seen.keys()):
            with self._record.writing() as record:
                Filer(record, self._folder, self._settings.sample).lost(removed, "removed")
            for path in removed:
                del self._known[path]
            self._retry_at = 0  # a roster's tie may have ended

    def _new_among(self, stamps: dict[str, str]) -> dict[str, str]:
        self._clutter = {p: stamp for p, stamp in self._clutter.items() if stamps.get(p) == stamp}
        return {
            path: stamp
            for path, stamp in stamps.items()
            if path not in self._clutter and self._known.get(path) != stamp
        }

    def _follow_naming(self) -> None:
        """Photographs on record hear of a roster or pattern that has changed."""
        stamp = self._naming.stamp()
        retry = bool(self._naming.fault) and time.monotonic() >= self._retry_at
        if not self._folder.served or (stamp == self._named_with and not retry):
            return
        self._retry_at = time.monotonic() + _RETRY
        with self._record.reading() as record:
            is_new = record.named_with() != stamp
        # After a restart a roster is matched all the same, for its notices.
        filings = self._naming.of_all(self._known) if is_new or self._naming.roster else {}
        if is_new:
            # A file that has changed since is no longer the photograph on record.
            steady = (path for path in filings if self._known.get(path) == self._seen[path])
            while paths := list(islice(steady, None if self._naming.roster else _BATCH)):
                with self._record.writing() as record:
                    filer = Filer(record, self._folder, self._settings.sample)
                    filer.renamed({path: filings[path] for path in paths})
            with self._record.writing() as record:
                record.note_naming("" if self._naming.fault else stamp)
        self._named_with = stamp

    def _try(self, path: str, filing: Filing) -> None:
        """One file's failure must not hold up the others."""
        if self._stop.is_set():
            return
        first = path not in self._failed
        try:
            self._take_in(path, self._seen[path], filing)
            self._failed.pop(path, None)
        except (OSError, RetigradeError) as error:
            self._failed[path] = getattr(error, "strerror", None) or str(error)
        except Exception as error:
            if first:
                log_failure(error)
            self._failed[path] = f"unexpected {type(error).__name__}"
        self.waiting -= first

    def _take_in(self, path: str, stamp: str, filing: Filing) -> None:
        file = self._folder.file(path)
        if stamp_of(file) != stamp:
            return
        arrival = self.read(file, path, sha256(file), filing) if is_picture(file) else None
        if stamp_of(file) != stamp:
            return
        if arrival is None:
            self._naming.track([], [path])
            if path in self._known:
                with self._record.writing() as record:
                    Filer(record, self._folder, self._settings.sample).lost([path], "replaced")
                del self._known[path]
            self._clutter[path] = stamp
            return
        with self._record.writing() as record:
            filer = Filer(record, self._folder, self._settings.sample)
            entry = filer.found(arrival, stamp, self._naming.roster_written())
        self._known[path] = stamp
        if self._is_outdated(entry):
            self._outdated.append(entry.id)

    def _is_outdated(self, entry: Entry) -> bool:
        """A reviewed photograph keeps the answer that its grader saw."""
        if not entry.review:
            return entry.settings != self._pipeline.settings
        return not entry.kept or (entry.result.p_refer is not None and not entry.result.fingerprint)

    def _bring_up_to_date(self, number: int) -> None:
        with self._record.reading() as record:
            entry = record.entry(number)
            files = record.files_of(entry)
        if self._stop.is_set() or not self._is_outdated(entry):
            return
        with suppress(NotFoundError):
            file = self._folder.locate(entry, files)
            kept = self._folder.keep(file, entry) if entry.review else None
            first, *others = self._grade(file)
            if sha256(file) != entry.sha256:
                return
            with self._record.writing() as record:
                entry = record.entry(number)
                if entry.review:
                    result = replace(entry.result, fingerprint=first.fingerprint)
                    record.change(entry, "migrated", result=result, kept=entry.kept or kept)
                else:
                    record.change(
                        entry,
                        "regraded",
                        result=first,
                        other_results=tuple(others),
                        settings=self._pipeline.settings,
                    )

    def _tell(self, passed_over: list[str]) -> None:
        naming, left = self._naming, "These were not taken in"
        notices = [Notice(left, line) for line in passed_over]
        notices += [Notice(left, path, why) for path, why in self._failed.items()]
        if naming.fault:
            notices.append(Notice("The roster cannot be used", why=naming.fault))
        else:
            missing = "The roster lists these photographs, which were not found"
            notices += [Notice(missing, name) for name in sorted(naming.missing)]
        remarks = (each for each in self._register.notices if each != naming.fault)
        notices += [Notice("Check the roster", why=each) for each in remarks]
        self.notices = notices + [Notice(CLUTTER, path) for path in sorted(self._clutter)]
        unfit = (
            "the roster has no row for it" if naming.roster else "its name does not fit --pattern"
        )
        self.why_unnamed = {
            printable(path): why.removeprefix(": ") or unfit for path, why in naming.unnamed.items()
        }

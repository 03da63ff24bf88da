"""Keeps the record in step with the served folder, on a thread of its own."""

import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from retigrade.errors import RetigradeError, listing
from retigrade.files import sha256
from retigrade.grading import Grader, Pipeline
from retigrade.photos import Tags, is_picture
from retigrade.review.folder import Folder, stamp_of
from retigrade.review.naming import Naming, new_photograph
from retigrade.review.photograph import Photograph, printable
from retigrade.review.record import Record, Transaction
from retigrade.review.refusals import NotFoundError, log_failure
from retigrade.review.settings import WORKERS, Settings

_BATCH = 200  # files between two looks, so that today's do not wait behind an archive
_GRACE = 5  # seconds


@dataclass(frozen=True, slots=True)
class _Known:
    id: int
    stamp: str
    identity: tuple[str | None, str | None]  # patient and eye


class Intake:
    def __init__(
        self, record: Record, grader: Grader, folder: Folder, naming: Naming, settings: Settings
    ) -> None:
        self._record, self._grader, self._folder, self._naming = record, grader, folder, naming
        self._settings = settings
        self._known: dict[str, _Known] = {}  # the files that are on record, by path
        self._clutter: dict[str, str] = {}  # stamps of files that are no pictures
        self._changed: dict[str, str] = {}  # stamps of the others, at the last look
        self._failed: dict[str, str] = {}
        self._outdated: list[int] = []  # unreviewed, and graded with other settings
        self._disputed: dict[int, str] = {}
        self._named_with: str | None = None
        self._loaded = False
        self._pause = settings.interval
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="intake", daemon=True)
        self.waiting = 0
        self.notices: list[str] = []  # for the page; they name files, so never for the log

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
                self.notices = [f"No new photographs are being taken in: {error}"]
            except Exception as error:
                log_failure(error)
                self.notices = ["No new photographs are being taken in. See the server's log."]
                self._stop.wait(30)
            self._stop.wait(self._pause)

    def look(self) -> None:
        """Take in the files that have not changed since the last look: their copying is over."""
        if not self._loaded:
            self._load()
        start = time.monotonic()
        found = self._folder.scan()
        scanning = time.monotonic() - start
        for path in self._known.keys() - found.stamps.keys():
            with self._record.writing() as record:
                record.change(record.photograph(self._known[path].id), "removed", file="removed")
            del self._known[path]
        before, self._changed = self._changed, self._new_among(found.stamps)
        self._failed = {p: why for p, why in self._failed.items() if p in self._changed}
        settled = [path for path, stamp in self._changed.items() if before.get(path) == stamp]
        settled.sort(key=lambda path: (path in self._failed, -int(found.stamps[path].split()[1])))
        self.waiting = len(self._changed) - len(self._failed) + len(self._outdated)
        batch = settled[:_BATCH]
        tags = self._name(batch, found.stamps)
        outdated = self._outdated[: _BATCH - len(batch)]
        with ThreadPoolExecutor(WORKERS) as pool:
            list(pool.map(lambda path: self._try(path, tags), batch))
            list(pool.map(self._grade_again, outdated))
        del self._outdated[: len(outdated)]
        self.waiting = max(0, self.waiting)
        self._tell(found.passed_over)
        # However large the folder, watching it takes a tenth of a core at most.
        self._pause = max(self._settings.interval, 0 if self.waiting else 10 * scanning)

    def _load(self) -> None:
        with self._record.reading() as record:
            for photograph in record.photographs():
                if photograph.file != "present":
                    continue
                if self._folder.served and not photograph.dropped:
                    self._remember(photograph)
                if photograph.settings != self._grader.settings and not photograph.review:
                    self._outdated.append(photograph.id)
        self._loaded = True

    def _remember(self, photograph: Photograph) -> None:
        identity = (photograph.patient, photograph.eye)
        self._known[photograph.path] = _Known(photograph.id, photograph.stamp, identity)

    def _new_among(self, stamps: dict[str, str]) -> dict[str, str]:
        self._clutter = {p: stamp for p, stamp in self._clutter.items() if stamps.get(p) == stamp}
        return {
            path: stamp
            for path, stamp in stamps.items()
            if path not in self._clutter
            and (path not in self._known or self._known[path].stamp != stamp)
        }

    def _name(self, batch: Sequence[str], stamps: dict[str, str]) -> dict[str, Tags]:
        """Tags by path. Photographs on record follow a roster or pattern that has changed."""
        stamp = self._naming.stamp()
        fresh = any(path not in self._failed for path in batch)
        everything = stamp != self._named_with or (fresh and self._naming.roster)
        if not batch and not everything:
            return {}
        files = {str(self._folder.file(path)): path for path in (stamps if everything else batch)}
        tags = {files[file]: own for file, own in self._naming.tags(list(files)).items()}
        for path, own in tags.items():
            known = self._known.get(path)
            if known and path not in self._changed and known.identity != (own.patient, own.eye):
                with self._record.writing() as record:
                    self._remember(self._follow(record, record.photograph(known.id), own))
        self._named_with = stamp
        return tags

    def _follow(self, record: Transaction, photograph: Photograph, tags: Tags) -> Photograph:
        """A name is never taken away, and a reviewed photograph never changes hands unasked."""
        was = (photograph.patient, photograph.eye)
        told = (printable(tags.patient) if tags.patient else was[0], tags.eye or was[1])
        self._disputed.pop(photograph.id, None)
        if told == was or photograph.named_by or not self._naming.sound:
            return photograph
        if photograph.review and any(old and old != told[i] for i, old in enumerate(was)):
            self._disputed[photograph.id] = f"{photograph.name}: now {told[0]}, {told[1]}"
            return photograph
        return record.change(photograph, "named", patient=told[0], eye=told[1])

    def _try(self, path: str, tags: dict[str, Tags]) -> None:
        """One file's failure must not hold up the others."""
        if self._stop.is_set():
            return
        first = path not in self._failed
        try:
            self._take_in(path, self._changed[path], tags.get(path, Tags()))
            self._failed.pop(path, None)
        except (OSError, RetigradeError) as error:
            self._failed[path] = getattr(error, "strerror", None) or str(error)
        except Exception as error:
            if first:
                log_failure(error)
            self._failed[path] = f"unexpected {type(error).__name__}"
        self.waiting -= first

    def _take_in(self, path: str, stamp: str, tags: Tags) -> None:
        file = self._folder.file(path)
        if stamp_of(file) != stamp:
            return
        content = sha256(file) if is_picture(file) else None
        if stamp_of(file) != stamp or self._recognise(path, stamp, content, tags):
            return
        if content is None:
            self._clutter[path] = stamp
            return
        result = replace(Pipeline([self._grader]).grade(file)[0], path=None)
        photograph = new_photograph(file, path, stamp, content, tags, self._grader, result)
        if stamp_of(file) == stamp:
            with self._record.writing() as record:
                added = record.add(replace(photograph, sampled=self._draw(record, photograph)))
            self._remember(added)

    def _recognise(self, path: str, stamp: str, content: str | None, tags: Tags) -> bool:
        """Whether the file is a photograph on record that was touched, moved or put back."""
        with self._record.writing() as record:
            known = self._known.get(path)
            same = record.photograph(known.id) if known else None
            if same and same.sha256 == content:
                record.restamp(same.id, stamp)
                same = self._follow(record, replace(same, stamp=stamp), tags)
            else:
                if same:
                    record.change(same, "replaced", file="replaced")
                lost = "sha256 = ? AND json_extract(state, '$.file') != 'present'"
                candidates = record.photographs(lost, content)
                same = max(candidates, key=lambda each: each.path == path, default=None)
                if same:
                    same = record.change(same, "found", file="present", path=path, stamp=stamp)
                    same = self._follow(record, same, tags)
        self._known.pop(path, None)
        if same:
            self._remember(same)
            if same.settings != self._grader.settings:
                self._outdated.append(same.id)
        return same is not None

    def _draw(self, record: Transaction, photograph: Photograph) -> bool:
        """By visit, and before anyone can have seen the model's answer."""
        if visit := record.visit_of(photograph.patient, photograph.date):
            return record.of_visit(visit)[0].sampled
        return random.SystemRandom().random() < self._settings.sample

    def _grade_again(self, number: int) -> None:
        """A reviewed photograph keeps the answer that its grader saw."""
        with self._record.reading() as record:
            photograph = record.photograph(number)
        if self._stop.is_set() or photograph.review or photograph.settings == self._grader.settings:
            return
        try:
            file = self._folder.locate(photograph)
            result = replace(Pipeline([self._grader]).grade(file)[0], path=None)
            self._folder.locate(photograph)
        except NotFoundError:
            return
        with self._record.writing() as record:
            if not (photograph := record.photograph(number)).review:
                record.change(photograph, "regraded", result=result, settings=self._grader.settings)

    def _tell(self, passed_over: list[str]) -> None:
        with self._record.reading() as record:
            mended = [number for number in self._disputed if record.photograph(number).named_by]
        self._disputed = {n: line for n, line in self._disputed.items() if n not in mended}
        lists = {
            "These were not taken in": [
                *passed_over,
                *(f"{path}: {why}" for path, why in self._failed.items()),
            ],
            "These reviewed photographs are now listed under another patient or eye. They stay as "
            "they were until a grader names them": list(self._disputed.values()),
            "These files are no pictures, and were skipped": sorted(self._clutter),
        }
        own = [f"{heading}:{listing(lines)}" for heading, lines in lists.items() if lines]
        self.notices = [*self._naming.notices, *own]

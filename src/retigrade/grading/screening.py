"""A day's work: folders in, a list of photographs, eyes or patients out."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.grading.grader import Grader
from retigrade.grading.identity import Identities, identify
from retigrade.grading.ledger import Ledger, ledger_file, open_ledger
from retigrade.grading.maps import MapFolder, is_map
from retigrade.grading.overlap import overlapped
from retigrade.grading.patients import By, Row, by_priority, summarise
from retigrade.grading.result import Result
from retigrade.grading.shards import Shard
from retigrade.photos import Tags, find_files, is_picture
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output, write_table


@dataclass(frozen=True)
class Screening:
    results: list[Result]  # one for each file and model
    rows: list[Row]  # as they are written
    pictures: int  # found, also in other shards


def screen(
    paths: str | Path | Sequence[str | Path],
    graders: Grader | Sequence[Grader],
    *,
    output: str | Path | None = None,
    by: By = "photo",
    roster: str | Path | None = None,
    pattern: str | None = None,
    maps: str | Path | None = None,
    shard: str | None = None,
    reporter: Reporter | None = None,
) -> Screening:
    """Grade files and folders. With an `output`, only what is new or changed since last time."""
    reporter = reporter or LogReporter()
    graders = [graders] if isinstance(graders, Grader) else graders
    graders = list({grader.settings: grader for grader in graders}.values())
    output = Path(output) if output else None
    if by not in ("photo", "eye", "patient"):
        raise RetigradeError(f"--by cannot be '{by}'. Choose photo, eye or patient.")
    share = None if shard is None else Shard(shard)
    if output:
        check_output(output, inputs=[Path(roster)] if roster else [])
    places = _files([paths] if isinstance(paths, str | Path) else paths, output, maps)
    files = list(places)
    atlas = MapFolder(Path(maps), places, graders) if maps else None
    identities = identify(files, Path(roster) if roster else None, pattern)
    _check_identities(identities, by, reporter)
    if share:
        files, identities = share.select(places, identities)
        reporter.note(f"Shard {shard} has {len(files)} of the {len(places)} files.")

    results: list[Result] = []
    written_before = bool(output and output.exists() and ledger_file(output).exists())

    def rows() -> list[Row]:
        listed = summarise(results, by, identities.expected)
        return by_priority(listed) if output and output.suffix.lower() == ".xlsx" else listed

    with open_ledger(output) if output else nullcontext() as ledger:
        if ledger and (gone := ledger.begin({g.settings: g.folder.identity for g in graders})):
            reporter.warn(
                f"{output} was made by another model or with other settings ({', '.join(gone)}). "
                "None of those rows is kept: every row will come from this run's models."
            )
        done: dict[str, list[Result]] = {}
        next_write = time.monotonic() + 1
        for file, own, new in _grade_all(files, graders, ledger, atlas, reporter):
            tags = identities.tags.get(file, Tags())
            done[file] = [result.with_tags(tags) for result in own]
            results += done[file]
            # A part of a list of patients could clear someone whose worse photograph is to come.
            if output and by == "photo" and new and (start := time.monotonic()) > next_write:
                write_table(output, rows())
                next_write = start + 1 + 30 * (time.monotonic() - start)
        results = [result for file in files for result in done[file]]
    screening = Screening(results, rows(), len(identities.tags))
    if output and (places or written_before):  # yesterday's list must not pass for today's
        write_table(output, screening.rows, [] if screening.rows else ["path"])
    return screening


def _files(
    paths: Sequence[str | Path], output: Path | None, maps: str | Path | None
) -> dict[str, Path]:
    """Each file once, with its place under the argument that led to it. Never the run's own."""
    own = {output.resolve(), ledger_file(output).resolve()} if output else set()
    files: dict[Path, tuple[str, Path]] = {}
    for path in paths:
        root = Path(path) if Path(path).is_dir() else Path(path).parent
        for file in find_files(str(path)):
            real = Path(file).parent.resolve() / Path(file).name
            if real not in own and not (maps and is_map(real, Path(maps))):
                files.setdefault(real, (file, Path(file).relative_to(root)))
    return dict(files.values())


def _check_identities(identities: Identities, by: By, reporter: Reporter) -> None:
    for note in identities.notes:
        reporter.note(note)
    for warning in identities.warnings:
        reporter.warn(warning)
    tags = identities.tags.values()
    if by != "photo" and tags and not any(each.patient for each in tags):
        raise RetigradeError(
            f"--by {by} needs to know whose each photograph is, and no file has a patient. Give a "
            "--roster that lists them, or a --pattern such as '{patient}_{eye}'."
        )


def _grade_all(
    files: Sequence[str],
    graders: Sequence[Grader],
    ledger: Ledger | None,
    atlas: MapFolder | None,
    reporter: Reporter,
) -> Iterator[tuple[str, list[Result], bool]]:
    """Each file's results, and whether they are new. Those on record come first."""
    pending = []
    for number, file in enumerate(files, start=1):
        content = ledger.content(file) if ledger and is_picture(Path(file)) else None
        known = [ledger.recall(content, g.settings, file) if ledger else None for g in graders]
        if atlas:
            known = [atlas.if_drawn(r, g) for r, g in zip(known, graders, strict=True)]
        if all(known):
            yield file, [result for result in known if result], False
        else:
            pending.append((file, content, known))
        reporter.progress("Looking for changes", number, len(files))
    if kept := len(files) - len(pending):
        reporter.note(
            f"{kept} files were graded already and have not changed; {len(pending)} to do."
        )

    def complete(job: tuple[str, str | None, list[Result | None]]) -> list[Result]:
        file, _, known = job
        return [r or _grade(file, g, atlas) for r, g in zip(known, graders, strict=True)]

    for number, own in enumerate(overlapped(complete, pending)):
        file, content, _ = pending[number]
        if ledger and content and ledger.content(file) == content:  # not still being copied
            for grader, result in zip(graders, own, strict=True):
                ledger.record(content, grader.settings, result)
        yield file, own, True
        reporter.progress("Grading", number + 1, len(pending))


def _grade(file: str, grader: Grader, atlas: MapFolder | None) -> Result:
    reading = grader.read(file, evidence=atlas is not None)
    if atlas:
        atlas.draw(reading, grader)
    return reading.result

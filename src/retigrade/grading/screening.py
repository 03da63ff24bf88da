"""A day's work: folders in, a list of photographs, eyes or patients out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.files import as_paths
from retigrade.grading.copies import mark_copies
from retigrade.grading.grader import Grader
from retigrade.grading.identity import Identities, identify
from retigrade.grading.ledger import Ledger, ledger_file, open_ledger
from retigrade.grading.lists import By, Row, by_priority, list_rows
from retigrade.grading.maps import MapFolder, is_map
from retigrade.grading.output import ListFile, check_list
from retigrade.grading.overlap import overlapped
from retigrade.grading.photograph import Photograph
from retigrade.grading.pipeline import Pipeline
from retigrade.grading.result import Result
from retigrade.grading.reuse import keep_patients
from retigrade.grading.shards import Shard, from_other_shards
from retigrade.photos import Tags, find_files
from retigrade.reporter import LogReporter, Reporter

Graded = dict[str, tuple[Result, ...]]  # by file, a result for each model


@dataclass(frozen=True)
class Screening:
    results: list[Result]  # one for each file and model
    rows: list[Row]  # as they are written
    pictures: int  # found, also in other shards
    # What reports are made of. The photographs include those that cast a doubt from other shards.
    photographs: list[Photograph] = field(repr=False)
    identities: Identities = field(repr=False)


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
    leave_out: Callable[[Path], bool] | None = None,
) -> Screening:
    """Grade files and folders. With an `output`, only what is new or changed since last time.

    `leave_out` tells files that the caller has itself written into those folders.
    """
    reporter = reporter or LogReporter()
    pipeline = Pipeline([graders] if isinstance(graders, Grader) else graders)
    output = Path(output) if output else None
    if by not in ("photo", "eye", "patient"):
        raise RetigradeError(f"--by cannot be '{by}'. Choose photo, eye or patient.")
    share = None if shard is None else Shard(shard)
    if output:
        check_list(output, inputs=as_paths(roster or []))
    places = _files([paths] if isinstance(paths, str | Path) else paths, output, maps)
    if leave_out:
        places = {file: place for file, place in places.items() if not leave_out(Path(file))}
    atlas = MapFolder(Path(maps), places, pipeline.models) if maps else None
    identities = identify(list(places), Path(roster) if roster else None, pattern)
    _check_patients(identities, by)
    files = share.files(places, identities) if share else list(places)
    if share:
        reporter.note(f"Shard {shard} has {len(files)} of the {len(places)} files.")
    written_before = bool(output and output.exists() and ledger_file(output).exists())

    def screening(graded: Graded) -> Screening:
        in_order = {file: graded[file] for file in files if file in graded}
        listed = _screening(in_order, identities, pipeline, by, share)
        if output and output.suffix.lower() == ".xlsx":
            return replace(listed, rows=by_priority(listed.rows))
        return listed

    with open_ledger(output) if output else nullcontext() as ledger:
        contents: dict[str, str] = {}
        if ledger:
            _begin(ledger, pipeline, reporter)
            contents = _contents([f for f in files if f in identities.tags], ledger, reporter)
            identities = keep_patients(identities, contents, ledger)
        for note in identities.notes:
            reporter.note(note)
        for warning in identities.warnings:
            reporter.warn(warning)
        graded: Graded = {}
        listing = ListFile(output, ledger, reporter) if output and ledger else None
        for file, results, new in _grade_all(files, contents, pipeline, ledger, atlas, reporter):
            graded[file] = results
            # A part of a list of patients could clear someone whose worse photograph is to come.
            if listing and new and by == "photo":
                listing.write_now_and_then(lambda: screening(graded).rows)
        finished = screening(graded)
        if ledger:
            ledger.keep_only(files)
        if listing and (places or written_before):  # yesterday's list must not pass for today's
            listing.write(finished.rows)
    return finished


def _screening(
    graded: Graded, identities: Identities, pipeline: Pipeline, by: By, share: Shard | None
) -> Screening:
    found = [
        Photograph(
            path=file,
            tags=identities.tags.get(file, Tags()),
            results=results,
            dispute=identities.disputes.get(file),
        )
        for file, results in graded.items()
    ]
    others = [Photograph(path=name, tags=tags) for name, tags in identities.missing]
    if share:
        others += from_other_shards(found, identities)
    photographs = mark_copies([*found, *others])
    own = photographs[: len(found)]
    models = [model.identity for model in pipeline.models]
    rows = list_rows(own if by == "photo" else photographs, by, models, identities)
    if share and by != "photo":
        present = {photograph.tags.patient for photograph in own} | {None}
        rows = [r for r in rows if r["patient"] in present or share.holds(str(r["patient"]))]
    results = [row for each in own for row in each.rows()]
    return Screening(results, rows, len(identities.tags), photographs, identities)


def _files(
    paths: Sequence[str | Path], output: Path | None, maps: str | Path | None
) -> dict[str, Path]:
    """Each file once, with its place under the argument that led to it. Never the run's own."""
    own = set()
    if output:
        ledger = ledger_file(output).resolve()
        own = {output.resolve(), ledger, ledger.with_name(f"{ledger.name}-journal")}
    files: dict[Path, tuple[str, Path]] = {}
    for path in paths:
        root = Path(path) if Path(path).is_dir() else Path(path).parent
        for file in find_files(str(path)):
            real = Path(file).parent.resolve() / Path(file).name
            if real not in own and not (maps and is_map(real, Path(maps))):
                files.setdefault(real, (file, Path(file).relative_to(root)))
    return dict(files.values())


def _check_patients(identities: Identities, by: By) -> None:
    tags = identities.tags.values()
    if by != "photo" and tags and not identities.missing and not any(t.patient for t in tags):
        raise RetigradeError(
            f"--by {by} needs to know whose each photograph is, and no file has a patient. Give a "
            "--roster that lists the files, or a --pattern such as '{patient}_{eye}'."
        )


def _begin(ledger: Ledger, pipeline: Pipeline, reporter: Reporter) -> None:
    if gone := ledger.begin({model.settings: model.identity for model in pipeline.models}):
        reporter.warn(
            f"The list was made by another model or with other settings ({', '.join(gone)}). "
            "None of those rows is kept: every row will come from this run's models."
        )


def _contents(pictures: Sequence[str], ledger: Ledger, reporter: Reporter) -> dict[str, str]:
    contents = {}
    for number, file in enumerate(pictures, start=1):
        if content := ledger.content(file):
            contents[file] = content
        reporter.progress("Looking for changes", number, len(pictures))
    return contents


def _grade_all(
    files: Sequence[str],
    contents: Mapping[str, str],
    pipeline: Pipeline,
    ledger: Ledger | None,
    atlas: MapFolder | None,
    reporter: Reporter,
) -> Iterator[tuple[str, tuple[Result, ...], bool]]:
    """Each file's results, and whether they are new. Those on record come first."""
    models, pending = pipeline.models, []
    for file in files:
        known = {}
        for model in models:
            result = ledger.recall(contents.get(file), model.settings, file) if ledger else None
            if result := atlas.if_drawn(result, model) if atlas else result:
                known[model] = result
        if len(known) == len(models):
            yield file, tuple(known.values()), False
        else:
            pending.append((file, known))
    if kept := len(files) - len(pending):
        reporter.note(
            f"{kept} files were graded already and have not changed; {len(pending)} to do."
        )

    def complete(number: int) -> tuple[Result, ...]:
        file, known = pending[number]
        lacking = [model for model in models if model not in known]
        readings = pipeline.read(file, evidence=atlas is not None, only=lacking)
        for model, reading in zip(lacking, readings, strict=True):
            known[model] = reading.result
            if atlas:
                atlas.draw(reading, model)
        return tuple(known[model] for model in models)

    for number, results in enumerate(overlapped(complete, range(len(pending)))):
        file, _ = pending[number]
        content = contents.get(file)
        if ledger and content and ledger.content(file) == content:  # not still being copied
            for model, result in zip(models, results, strict=True):
                ledger.record(content, model.settings, result)
        yield file, results, True
        reporter.progress("Grading", number + 1, len(pending))

"""`compare`: evaluations and training runs on the same cases, side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.comparison.folders import Folder, read_folders
from retigrade.evaluation.predictions import UNITS, Predictions
from retigrade.evaluation.reporting.folder import write_json
from retigrade.evaluation.reporting.report import write_page
from retigrade.evaluation.scales import referral_rule
from retigrade.evaluation.scoring.definitions import titles_for
from retigrade.evaluation.scoring.paired import SAME_LABELS, Comparison, compare_predictions
from retigrade.files import as_paths
from retigrade.models import Task
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output


def compare(
    folders: Sequence[str | Path],
    output: str | Path | None = None,
    *,
    split: str | None = None,
    reporter: Reporter | None = None,
) -> Comparison:
    """Compare each folder of `evaluate` or `train` with the first, and write into any `output`.

    `split` chooses the predictions of a run: `val` or `test`.
    """
    paths, reporter = as_paths(folders), reporter or LogReporter()
    if len(paths) < 2:
        raise RetigradeError(
            "There is nothing to compare. Name two or more folders of `evaluate` or `train`."
        )
    if output:
        check_output(Path(output) / "comparison.json")
    stored = dict(zip(_names(paths), read_folders(paths, split, reporter), strict=True))
    first = next(iter(stored.values()))
    places = {name: _places_in(each, first) for name, each in stored.items()}
    shared = [i for i in range(len(first.names)) if all(i in own for own in places.values())]
    if not shared:
        raise RetigradeError(f"These evaluations have none of their {UNITS[first.by]} in common.")
    tables = {
        name: _aligned(each, [places[name][i] for i in shared], first.task)
        for name, each in stored.items()
    }
    found = compare_predictions(tables, first.task, first.by)
    warnings = found.warnings + [
        f"{len(each.names) - len(shared)} {UNITS[first.by]} of {name} are left out, since another "
        "evaluation left them out as leaks."
        for name, each in stored.items()
        if len(each.names) > len(shared)
    ]
    for warning in warnings:
        reporter.warn(warning)
    found = replace(found, warnings=warnings, models={name: stored[name].model for name in stored})
    if output:
        write_json(Path(output) / "comparison.json", vars(found))
        titles = titles_for(first.task, next(iter(found.metrics.values())))
        shown = {"titles": titles, "unit": UNITS[first.by], **vars(found)}
        write_page(Path(output) / "comparison.html", "comparison.html", **shown)
    return found


def _names(paths: Sequence[Path]) -> list[str]:
    """As short as tells them apart."""
    for names in ([path.resolve().name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, start=1)]


def _places_in(other: Folder, first: Folder) -> dict[int, int]:
    """From each case's place in `first` to its place in `other`."""
    both = f"{first.path} and {other.path}"
    if first.by != other.by:
        raise RetigradeError(f"{both} are by {first.by} and by {other.by}. Give both one --by.")
    scales = [(t.multilabel, set(t.keys), t.refer_from) for t in (first.task, other.task)]
    if scales[0] != scales[1] or (first.task.keys != other.task.keys and not first.task.multilabel):
        one, two = (
            f"{', '.join(task.keys)}, referring {referral_rule(task)}"
            for task in (first.task, other.task)
        )
        raise RetigradeError(
            f"{both} read the labels differently: as {one}, and as {two}. Give both the same "
            "--target, --task and --refer-from."
        )
    ours, theirs = _numbered(first.names), _numbered(other.names)
    if ours.keys() != theirs.keys() and first.by == "photo":  # one table may give whole paths
        stems = [[PureWindowsPath(name).stem for name in each.names] for each in (first, other)]
        if all(len(set(own)) == len(own) for own in stems):
            ours, theirs = map(_numbered, stems)
    lone = [f"{first.names[ours[key]]}, in {first.path}" for key in ours if key not in theirs]
    extra = [f"{other.names[theirs[key]]}, in {other.path}" for key in theirs if key not in ours]
    if len(lone) > other.leaked or len(extra) > first.leaked:
        raise RetigradeError(
            f"{both} are not of the same {UNITS[first.by]}. {len(lone + extra)} are in only one:"
            f"{listing(lone + extra)}\n{SAME_LABELS}"
        )
    return {place: theirs[key] for key, place in ours.items() if key in theirs}


def _aligned(folder: Folder, places: list[int], task: Task) -> Predictions:
    """The cases at `places`, with any findings in the order of `task`."""
    table = folder.predictions.take(np.array(places))
    if task.multilabel:
        order = [folder.task.keys.index(key) for key in task.keys]
        table.truth, table.labels = table.truth[:, order], table.labels[:, order]
        table.probabilities = table.probabilities[:, order]
    return table


def _numbered(names: Sequence[str]) -> dict[tuple[str, int], int]:
    """Each case's place. Two sources may each have a patient 1, so a name may recur."""
    seen: Counter[str] = Counter()
    places = {}
    for place, name in enumerate(names):
        seen[name] += 1
        places[name, seen[name]] = place
    return places

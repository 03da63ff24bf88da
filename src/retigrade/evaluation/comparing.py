"""`compare`: evaluations of the same cases side by side, with paired differences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from retigrade.errors import RetigradeError, listing
from retigrade.evaluation.bootstrap import Bootstrap, interval
from retigrade.evaluation.cases import UNITS
from retigrade.evaluation.folder import Stored, read_folder, write_json
from retigrade.evaluation.predictions import Predictions
from retigrade.evaluation.report import write_page
from retigrade.evaluation.scales import referral_rule
from retigrade.evaluation.scorer import TITLES, titles_for
from retigrade.files import as_paths
from retigrade.models import Estimate, Task
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output

_REMEDY = "Evaluate both on the same labels and --split."


@dataclass(frozen=True)
class Comparison:
    """The dictionaries are by folder, and the last two then by metric."""

    by: str
    task: Task
    cases: int
    warnings: list[str]
    models: dict[str, str]
    metrics: dict[str, dict[str, Estimate]]
    differences: dict[str, dict[str, Estimate]]  # each later folder's figure less the first's


def compare(
    folders: Sequence[str | Path],
    output: str | Path | None = None,
    *,
    reporter: Reporter | None = None,
) -> Comparison:
    """Compare each folder of `evaluate` with the first, and write into `output` if it is given."""
    paths = as_paths(folders)
    if len(paths) < 2:
        raise RetigradeError("There is nothing to compare. Name two folders of `evaluate` or more.")
    if output:
        check_output(Path(output) / "comparison.json")
    stored = dict(zip(_names(paths), map(read_folder, paths), strict=True))
    base, first = next(iter(stored.items()))
    places = {name: _places_in(each, first) for name, each in stored.items()}
    shared = [i for i in range(len(first.names)) if all(i in own for own in places.values())]
    if not shared:
        raise RetigradeError(f"These evaluations have none of their {UNITS[first.by]} in common.")
    aligned = {
        name: _in_order_of(first, shared, each, [places[name][i] for i in shared])
        for name, each in stored.items()
    }
    # One may know of copies or patients that another, made from predictions, does not.
    groups = min((each.groups for each in aligned.values()), key=lambda own: len(np.unique(own)))
    runs = {
        name: Bootstrap(replace(own, groups=groups), first.task) for name, own in aligned.items()
    }
    warnings = [
        f"{base} and {name} differ on whether to grade {count} {UNITS[first.by]}. Figures of the "
        "label and the probabilities use what each one graded, so read them beside its coverage."
        for name, own in aligned.items()
        if (count := (own.graded != aligned[base].graded).sum())
    ]
    warnings += [
        f"{len(each.names) - len(shared)} {UNITS[first.by]} of {name} are left out, since another "
        "evaluation left them out as leaks."
        for name, each in stored.items()
        if len(each.names) > len(shared)
    ]
    for warning in warnings:
        (reporter or LogReporter()).warn(warning)
    comparison = Comparison(
        by=first.by,
        task=first.task,
        cases=len(shared),
        warnings=warnings,
        models={name: each.model for name, each in stored.items()},
        metrics={
            name: {metric: run.estimate((metric, None)) for metric in TITLES}
            for name, run in runs.items()
        },
        differences={
            name: {metric: _difference(run, runs[base], metric) for metric in TITLES}
            for name, run in runs.items()
            if name != base
        },
    )
    if output:
        write_json(Path(output) / "comparison.json", vars(comparison))
        shown = {"titles": titles_for(first.task), "unit": UNITS[first.by], **vars(comparison)}
        write_page(Path(output) / "comparison.html", "comparison.html", **shown)
    return comparison


def _difference(one: Bootstrap, other: Bootstrap, metric: str) -> Estimate:
    key = (metric, None)
    return interval(one.values[key] - other.values[key], one.samples[key] - other.samples[key])


def _names(paths: Sequence[Path]) -> list[str]:
    """As short as tells them apart."""
    for names in ([path.resolve().name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, start=1)]


def _places_in(other: Stored, first: Stored) -> dict[int, int]:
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
            f"{listing(lone + extra)}\n{_REMEDY}"
        )
    return {place: theirs[key] for key, place in ours.items() if key in theirs}


def _in_order_of(first: Stored, ours: list[int], other: Stored, theirs: list[int]) -> Predictions:
    own = other.predictions.take(np.array(theirs))
    if first.task.multilabel:
        order = [other.task.keys.index(key) for key in first.task.keys]
        own = replace(
            own,
            truth=own.truth[:, order],
            labels=own.labels[:, order],
            probabilities=own.probabilities[:, order],
        )
    differing = (own.truth != first.predictions.truth[ours]).reshape(len(ours), -1).any(axis=1)
    if names := [first.names[ours[i]] for i in np.flatnonzero(differing)]:
        raise RetigradeError(
            f"{first.path} and {other.path} have different true labels for:{listing(names)}\n"
            f"{_REMEDY}"
        )
    return own


def _numbered(names: Sequence[str]) -> dict[tuple[str, int], int]:
    """Each case's place. Two sources may each have a patient 1, so a name may recur."""
    seen: Counter[str] = Counter()
    places = {}
    for place, name in enumerate(names):
        seen[name] += 1
        places[name, seen[name]] = place
    return places

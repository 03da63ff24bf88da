"""Finding a data set under `--data`, as its publisher lays it out or as `labels.csv`."""

from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from retigrade.datasets import Labelling, LabelTable, read_labels
from retigrade.errors import RetigradeError
from retigrade.models import Kind
from retigrade.reporter import Reporter
from retigrade.tables import columns_named, header_key, read_table

_PLAIN = "labels.csv"
# Each publisher's tables, with the split of their rows. Only the first must be there.
_PUBLISHED = {
    "aptos": {"train.csv": ""},
    "eyepacs": {"trainLabels.csv": "train", "retinopathy_solution.csv": "test"},
    "rfmid": {
        "*RFMiD_Training_Labels.csv": "train",
        "*RFMiD_Validation_Labels.csv": "val",
        "*RFMiD_Testing_Labels.csv": "test",
    },
}


def read_source(data: Path, name: str, kind: Kind, alone: bool, reporter: Reporter) -> LabelTable:
    """All of the data set `name`, as one table. If it is `alone`, `data` may be its own folder."""
    folder = _folder_of(data, name, alone)
    splits = _tables_in(folder, name)
    targets: tuple[str, ...] = ()
    if kind == "binary":  # a table with grades too, such as ODIR's, would be read for those
        header = read_table(next(iter(splits)), lambda row: len(row) > 1).header
        targets = ("abnormal",) if columns_named(header, "abnormal") else ()
    tables = read_labels(list(splits), Labelling(targets, kind), folder, reporter)
    examples = tuple(
        replace(example, source=name, split=example.split or splits[table.path])
        for table in tables
        for example in table.examples
    )
    return replace(tables[0], source=name, examples=examples)


def _folder_of(data: Path, name: str, alone: bool) -> Path:
    if not data.is_dir():
        raise RetigradeError(f"--data {data} is not a folder. Check the path.")
    if (data / name).is_dir():
        return data / name
    alike = [
        each
        for each in sorted(data.iterdir())
        if each.is_dir() and header_key(name) in header_key(each.name)
    ]
    if len(alike) > 1:
        raise RetigradeError(
            f"{name} could be {alike[0]} or {alike[1]}. Call the right one {data / name}."
        )
    if alike:
        return alike[0]
    if (data / _PLAIN).is_file() and not alone:
        raise RetigradeError(
            f"{data / _PLAIN} is one data set, and the experiment has several. Choose one with "
            "--dataset, or give --data the folder that holds a folder for each."
        )
    return data


def _tables_in(folder: Path, name: str) -> dict[Path, str]:
    if (folder / _PLAIN).is_file():
        return {folder / _PLAIN: ""}
    patterns = _PUBLISHED.get(name, {})
    files = sorted(folder.rglob("*.csv"), key=lambda file: (len(file.parts), file))
    found = [
        next((f for f in files if fnmatch(f.name.lower(), pattern.lower()) and f.is_file()), None)
        for pattern in patterns
    ]
    if not found or found[0] is None:
        wanted = " or ".join([_PLAIN, *(pattern.lstrip("*") for pattern in list(patterns)[:1])])
        raise RetigradeError(
            f"{folder} does not hold {name}: there is no {wanted} for it. Unpack it into a folder "
            f"called {name} under --data, or let another set take its place with --stand-in."
        )
    return {file: split for file, split in zip(found, patterns.values(), strict=True) if file}

"""The page that `check` writes: one file that opens offline."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
from jinja2 import Environment, PackageLoader

from retigrade.datasets.example import Example, class_counts
from retigrade.datasets.labels import LabelTable
from retigrade.datasets.problems import ERRORS, WARNINGS, Problem, by_kind
from retigrade.datasets.splits import SPLITS
from retigrade.errors import UnreadablePhotoError
from retigrade.files import replacing
from retigrade.photos import read_photo

_SHOWN = 30  # problems of each kind
_SAMPLES = 6  # photographs of each class
_THUMBNAIL = 128


def write_report(
    file: Path,
    tables: Sequence[LabelTable],
    examples: Sequence[Example],
    splits: Sequence[str],
    problems: Sequence[Problem],
    cautions: Sequence[str],
) -> None:
    task, parts, samples = tables[0].task, defaultdict(list), defaultdict(list)
    for example, split in zip(examples, splits, strict=True):
        parts[example.source, split].append(example)
        for i in example.classes():
            samples[i].append(example.path)
    counts = [
        (table.source, split, len(own), class_counts(own, task))
        for table in tables
        for split in SPLITS
        if (own := parts[table.source, split])
    ]
    titles = [task.title(i) for i in range(len(task.classes))]
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    page = pages.get_template("report.html").render(
        tables=tables,
        usable=len(examples),
        titles=titles,
        counts=counts,
        totals=class_counts(examples, task),
        samples={titles[i]: samples[i][:_SAMPLES] for i in sorted(samples)},
        kinds=by_kind(problems),
        cautions=cautions,
        errors=ERRORS,
        headings=ERRORS | WARNINGS,
        shown=_SHOWN,
        thumbnail=cache(thumbnail),
    )
    with replacing(file) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def thumbnail(path: Path) -> str | None:
    """As a data URL."""
    try:
        photo = read_photo(path, shortest_side=_THUMBNAIL)
    except UnreadablePhotoError:
        return None
    shape = [max(1, round(side * _THUMBNAIL / max(photo.shape[:2]))) for side in photo.shape[1::-1]]
    small = cv2.resize(photo, shape, interpolation=cv2.INTER_AREA)
    _, content = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])
    return f"data:image/jpeg;base64,{base64.b64encode(content.tobytes()).decode()}"

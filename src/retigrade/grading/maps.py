"""The folder that `grade --maps` fills."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from retigrade.errors import RetigradeError
from retigrade.files import replacing, sha256
from retigrade.grading.evidence import evidence_map, lesion_map, overlay
from retigrade.grading.model import Model
from retigrade.grading.pipeline import Reading
from retigrade.grading.result import Result
from retigrade.models.lesions import LESIONS

_MAP, _OVERLAY = ".map.png", ".overlay.jpg"
_LESION_MAPS = tuple(f".{name}.png" for name in LESIONS)
_STAMP = "retigrade"  # the PNG text that says of which photograph and model a map is


def is_map(file: Path, folder: Path) -> bool:
    return file.name.endswith((_MAP, _OVERLAY, *_LESION_MAPS)) and file.is_relative_to(
        folder.resolve()
    )


class MapFolder:
    """`places` has each file's place under the input. A second model's maps get a subfolder."""

    def __init__(self, folder: Path, places: Mapping[str, Path], models: Sequence[Model]) -> None:
        existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise RetigradeError(f"--maps {folder} cannot be written. Choose another folder.")
        self._names = _distinct_names(places)
        names = [model.folder.description.name for model in models]
        self._folders = {
            model: folder / (name if names.count(name) == 1 else model.folder.identity)
            for model, name in zip(models, names, strict=True)
        } | {models[0]: folder}

    def _files(self, file: str, model: Model) -> tuple[Path, Path]:
        base = self._folders[model] / self._names[file]
        return base.with_name(base.name + _MAP), base.with_name(base.name + _OVERLAY)

    def _lesion_files(self, file: str, model: Model) -> list[Path]:
        base = self._folders[model] / self._names[file]
        return [base.with_name(base.name + ending) for ending in _LESION_MAPS]

    def if_drawn(self, result: Result | None, model: Model) -> Result | None:
        """A result from the record, unless the folder is not as that result would leave it."""
        if result is None or result.path is None:
            return None
        grey, tinted = self._files(result.path, model)
        stamp = cache(partial(_stamp, result.path, model))
        wanted = [result.status == "graded", *_counted(result)]
        for file, is_wanted in zip(
            [grey, *self._lesion_files(result.path, model)], wanted, strict=True
        ):
            if _stamp_on(file) != (stamp() if is_wanted else None):
                return None
        return result if tinted.exists() or result.status != "graded" else None

    def draw(self, reading: Reading, model: Model) -> None:
        """Write a graded photograph's files. Any other must not keep those of an older one."""
        file = str(reading.result.path)
        self._draw_lesions(file, reading, model)
        grey, tinted = self._files(file, model)
        if reading.result.status != "graded":
            grey.unlink(missing_ok=True)
            tinted.unlink(missing_ok=True)
            return
        assert reading.retina and reading.crop and reading.outputs  # noqa: PT018
        heat = evidence_map(reading.retina, reading.crop, reading.outputs, model.folder.description)
        with replacing(tinted) as draft:
            Image.fromarray(overlay(reading.retina.photo, heat)).save(draft, quality=92)
        _save(grey, heat, _stamp(file, model))

    def _draw_lesions(self, file: str, reading: Reading, model: Model) -> None:
        """A map for each kind that the row counts."""
        stamp = cache(partial(_stamp, file, model))
        for kind, (path, counted) in enumerate(
            zip(self._lesion_files(file, model), _counted(reading.result), strict=True)
        ):
            if counted:
                assert reading.retina and reading.lesion_maps is not None  # noqa: PT018
                _save(path, lesion_map(reading.retina, reading.lesion_maps[kind]), stamp())
            elif _stamp_on(path) is not None:
                path.unlink()


def _counted(result: Result) -> list[bool]:
    return [result.signs.get(name) is not None for name in LESIONS]


def _save(file: Path, levels: np.ndarray, stamp: str) -> None:
    text = PngImagePlugin.PngInfo()
    text.add_text(_STAMP, stamp)
    with replacing(file) as draft:
        Image.fromarray(levels).save(draft, pnginfo=text)


def _stamp_on(file: Path) -> str | None:
    try:
        with Image.open(file) as picture:
            return picture.info.get(_STAMP)
    except OSError:
        return None


def _stamp(file: str, model: Model) -> str:
    return f"{sha256(Path(file))} {model.settings}"


def _distinct_names(places: Mapping[str, Path]) -> dict[str, Path]:
    """Without the extension. Files that would then share a name keep it, and then their folders."""
    ladders = {}
    for file, place in places.items():
        parts = Path(os.path.abspath(file)).parts[1:]  # noqa: PTH100, as links must not be followed
        longer = (Path(*parts[-depth:]) for depth in range(len(place.parts), len(parts) + 1))
        ladders[file] = iter([place.parent / place.stem, *longer])
    names = {file: next(ladder) for file, ladder in ladders.items()}
    while True:
        # Some file systems ignore letter case.
        counts = Counter(str(name).casefold() for name in names.values())
        longer_names = {
            file: next(ladders[file], name.with_name(f"{name.name}.{number}"))
            for number, (file, name) in enumerate(names.items())
            if counts[str(name).casefold()] > 1
        }
        if not longer_names:
            return names
        names |= longer_names

"""The photographs of a run: cropped, and split so that none that is held out is learnt from."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retigrade.datasets import Problem, link_groups, raise_or_warn
from retigrade.datasets.marked import MarkedPhoto
from retigrade.errors import RetigradeError, UnreadablePhotoError, suggestion
from retigrade.reporter import Reporter
from retigrade.retina import NoFieldOfViewError, find_copies
from retigrade.training.outlines.cache import Cached, cache_masks, cache_photo
from retigrade.training.outlines.recipe import OutlineRecipe


@dataclass(frozen=True)
class Sample:
    photo: MarkedPhoto
    cached: Cached
    masks: Path | None = None
    coarse: bool = False  # its masks circle regions, and outline nothing
    split: str = ""
    group: int = 0

    @property
    def source(self) -> str:
        return self.photo.example.source

    @property
    def outlined(self) -> bool:
        return self.masks is not None and not self.coarse

    @property
    def landmarks(self) -> np.ndarray:
        """(landmarks, 2) in shares of the crop, and NaN where none is given."""
        points = np.array([point or (np.nan, np.nan) for point in self.photo.landmarks])
        return self.cached.frame.to_crop((points + 0.5) / self.cached.photo_size)

    def read_masks(self) -> np.ndarray:
        assert self.masks is not None
        return np.load(self.masks, mmap_mode="r")


def prepare_samples(
    photos: Sequence[MarkedPhoto], recipe: OutlineRecipe, folder: Path, reporter: Reporter
) -> list[Sample]:
    """Those of `train` and `val`. A `test` photograph is cropped only to know its copies."""
    sources = {photo.example.source for photo in photos}
    for name in set(recipe.coarse) - sources:
        raise RetigradeError(
            f"The recipe's coarse has '{name}', and no table is called so. Give that table, or "
            f"take the name out.{suggestion(name, sources)}"
        )
    samples, problems = [], []
    for done, photo in enumerate(photos, start=1):
        example, coarse = photo.example, photo.example.source in recipe.coarse
        try:
            cached = cache_photo(example.path, recipe.size, folder)
        except (UnreadablePhotoError, NoFieldOfViewError) as error:
            kind = "unreadable" if isinstance(error, UnreadablePhotoError) else "no_field_of_view"
            problems.append(Problem(kind, example.table, example.row, f"{example.path}: {error}"))
            continue
        if any(point and np.greater(point, cached.photo_size).any() for point in photo.landmarks):
            detail = f"a landmark lies outside {example.path}"
            remedy = "Give positions in the pixels of the photograph as it is shown."
            problems.append(Problem("bad_row", example.table, example.row, detail, remedy))
        has_masks = any(photo.masks) and example.split != "test"
        masks = cache_masks(photo.masks, cached, coarse) if has_masks else None
        samples.append(Sample(photo, cached, masks, coarse))
        reporter.progress("Cropping", done, len(photos))
    raise_or_warn(problems, reporter)
    return _split(samples, recipe, reporter)


def _split(samples: Sequence[Sample], recipe: OutlineRecipe, reporter: Reporter) -> list[Sample]:
    """A group that is held out anywhere is held out everywhere, and every source gets a `val`."""
    examples, prints = [s.photo.example for s in samples], [s.cached.fingerprint for s in samples]
    pairs = list(zip(examples, link_groups(examples, find_copies(prints, prints)), strict=True))
    val, test = ({group for e, group in pairs if e.split == split} for split in ("val", "test"))
    lacking = {e.source for e in examples} - {e.source for e in examples if e.split == "val"}
    for source in sorted(lacking):
        usable = {group for example, group in pairs if example.source == source} - test
        # By the photographs alone, so that other tables or another order change nothing.
        lots = {group: _lot(prints[group], recipe.seed) for group in usable - val}
        free = sorted(lots, key=lots.__getitem__)
        wanted = max(1, round(recipe.val_share * len(usable))) - len(usable & val)
        val.update(free[: max(0, min(wanted, len(free) - 1))])
    leaks = Counter(e.source for e, group in pairs if group in test and e.split != "test")
    for source, count in leaks.items():
        reporter.warn(
            f"{count} photographs of {source} are left out: their patient, group or copy is in a "
            "test split."
        )
    return [
        replace(sample, split="val" if group in val else "train", group=group)
        for sample, (_, group) in zip(samples, pairs, strict=True)
        if group not in test
    ]


def _lot(fingerprint: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {fingerprint}".encode()).digest()


def balanced(samples: Sequence[Sample]) -> np.ndarray:
    """Chances by which a source is drawn as the square root of its size: each camera counts."""
    sizes = Counter(sample.source for sample in samples)
    weights = np.array([sizes[sample.source] ** -0.5 for sample in samples])
    return weights / weights.sum()


def by_detail(samples: Sequence[Sample]) -> np.ndarray:
    """As `balanced`, but a small picture counts less, as it holds few of the fine false alarms."""
    weights = balanced(samples) * [sample.cached.side**1.5 for sample in samples]
    return weights / weights.sum()

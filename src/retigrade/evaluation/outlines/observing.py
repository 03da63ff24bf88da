"""A lesion model's answers beside the truth, in a form small enough to keep for every row."""

from dataclasses import dataclass

import numpy as np

from retigrade.datasets.marked import MarkedPhoto
from retigrade.datasets.masks import read_outline
from retigrade.evaluation.outlines.precision_recall import tally
from retigrade.grading.anatomy import Anatomy
from retigrade.grading.lesion_model import LesionNetworks
from retigrade.grading.outlines import Outline
from retigrade.photos import read_photo, shown_size
from retigrade.retina import find_retina, fingerprint


@dataclass(frozen=True)
class Observation:
    photo: MarkedPhoto
    fingerprint: str
    field_diameter: float  # in the photograph's pixels
    has: tuple[bool | None, ...]  # each kind of lesion, by the masks too
    outlines: tuple[Outline, ...] | None
    anatomy: Anatomy | None
    tallies: dict[int, np.ndarray]  # for each kind whose pixels are all known


def observe(networks: LesionNetworks, photo: MarkedPhoto, coarse: bool = False) -> Observation:
    """Maps are compared with masks at the masks' own size, and with coarse ones not at all."""
    retina = find_retina(read_photo(photo.example.path, networks.size))
    crop, size = retina.crop(networks.size), shown_size(photo.example.path, retina.photo)
    look = networks.look(retina, crop, size)
    has, tallies = list(photo.has), {}
    masks = {kind: read_outline(m, size) for kind, m in enumerate(photo.masks) if m}
    if masks and not coarse:
        blank = np.zeros_like(next(iter(masks.values())))
        masks = {kind: blank for kind, said in enumerate(has) if said is False} | masks
        for kind, marked in masks.items():
            has[kind] = bool(marked.any())
            if look.maps is not None:
                tallies[kind] = tally(retina.uncrop(look.maps[kind], *marked.shape[::-1]), marked)
    return Observation(
        photo,
        fingerprint(crop),
        retina.field.diameter * size[0] / retina.photo.shape[1],
        tuple(has),
        look.outlines,
        look.anatomy,
        tallies,
    )

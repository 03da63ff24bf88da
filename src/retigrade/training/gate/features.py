"""A table of photographs as the frozen network's features, each row with its targets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from retigrade.errors import RetigradeError
from retigrade.grading.overlap import overlapped
from retigrade.models import Preprocessing
from retigrade.nn.gate import QualityGate
from retigrade.reporter import Reporter
from retigrade.retina import fingerprint, network_image, read_crop
from retigrade.training.gate.examples import examples, train_photographs, wide_field_examples


@dataclass(frozen=True)
class TableFeatures:
    table: Path
    features: Tensor
    targets: Tensor  # a column for each of `TARGETS`; NaN is unknown
    photographs: list[Path]
    fingerprints: tuple[str, ...]


def extract_features(
    table: Path,
    wide_field: bool,
    per_table: int,
    network: QualityGate,
    preprocessing: Preprocessing,
    rng: np.random.Generator,
    reporter: Reporter,
) -> TableFeatures:
    listed = train_photographs(table)
    if not listed:
        raise RetigradeError(f"{table} has no row whose split is train. Add some, or leave it out.")
    # The sickest eyes come first: they are rare, and the least like a usual retina.
    shuffled = [listed[i] for i in rng.permutation(len(listed))]
    chosen = sorted(shuffled, key=lambda photograph: not photograph.very_sick)[:per_table]
    repeats = 2 if 2 * len(chosen) <= per_table else 1
    streams = rng.spawn(len(chosen))

    def extract(i: int) -> tuple[Tensor, Tensor, str]:
        crop, ungradable = read_crop(chosen[i].path, preprocessing.size), chosen[i].ungradable
        if wide_field:
            made = list(wide_field_examples(crop, streams[i]))
        else:
            made = [each for _ in range(repeats) for each in examples(crop, ungradable, streams[i])]
        images = np.stack([network_image(picture, preprocessing) for picture, _ in made])
        with torch.no_grad():
            features = network.forward_features(torch.from_numpy(images)).flatten(1)
        return features, torch.tensor([target for _, target in made]).float(), fingerprint(crop)

    parts = []
    for each in overlapped(extract, range(len(chosen))):
        parts.append(each)
        reporter.progress(f"Reading {table}", len(parts), len(chosen))
    features, targets, fingerprints = zip(*parts, strict=True)
    paths = [photograph.path for photograph in chosen]
    return TableFeatures(table, torch.cat(features), torch.cat(targets), paths, fingerprints)

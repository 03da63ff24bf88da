"""From label tables to the gate's model folder. docs/model-gate.md has the method."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from retigrade.errors import RetigradeError
from retigrade.files import sha256
from retigrade.grading.gate import OUTLIERS, UNGRADABLE
from retigrade.models import (
    DESCRIPTION_FILE,
    GRAPH_FILE,
    Calibration,
    Description,
    Network,
    Preprocessing,
    Provenance,
    Source,
    Task,
    Thresholds,
)
from retigrade.nn.backbones import weights_origin
from retigrade.nn.gate import STEM, QualityGate
from retigrade.nn.readout import Readout
from retigrade.reporter import Reporter
from retigrade.retina import read_crop
from retigrade.training.export import export
from retigrade.training.gate.examples import TAUGHT
from retigrade.training.gate.lessons import Lesson, read_lesson

_SIZE = 224
_EPOCHS = 30
_SEED = 0

# Chosen on val splits, with outer eyes for the last two. No weight is fitted to those.
_STRICTNESS = 1.7  # added to the logit of `ungradable`: real faults are subtler than drawn ones
_FOREIGN_FROM = 0.2
_UNFAMILIAR_FROM = 2.4  # in distance; the farthest fundus photograph lay at 2.24

_TASK = Task(
    kind="multilabel",
    names=(*TAUGHT, "unfamiliar"),
    classes=(
        *("ungradable", "too dark", "blurred", "washed out", "mostly hidden"),
        *("no picture of a retina", "a wide-field picture", "unlike its training photographs"),
    ),
    overall=UNGRADABLE,
)
_TERMS = (
    "Research use only; not for commercial use; not a medical device. The terms of its data and "
    "starting weights apply."
)


def make_gate(
    tables: Sequence[Path],
    output: Path,
    reporter: Reporter,
    pretrained: bool = True,
    wide_field: Sequence[Path] = (),
) -> None:
    """`tables` hold standard photographs, and those of `wide_field` pictures to refuse."""
    if output.exists():
        raise RetigradeError(f"{output} exists. Name a new folder.")
    torch.manual_seed(_SEED)
    network = QualityGate(len(_TASK.classes), _SIZE, pretrained).eval()
    statistics = {key: network.stem.pretrained_cfg[key] for key in ("mean", "std")}
    preprocessing = Preprocessing(size=_SIZE, even_light=False, mask_softness=0.02, **statistics)
    rng = np.random.default_rng(_SEED)
    lessons = [
        read_lesson(table, table in wide_field, network, preprocessing, rng, reporter)
        for table in (*tables, *wide_field)
    ]
    features = torch.cat([lesson.features for lesson in lessons])
    _fit(network, features, torch.cat([lesson.targets for lesson in lessons]))

    output.mkdir(parents=True)
    crops = [read_crop(photograph, _SIZE) for photograph in lessons[0].photographs[:5]]
    export(Readout(network), preprocessing, crops, output / GRAPH_FILE, half=True)
    offsets = {UNGRADABLE: _STRICTNESS, "unfamiliar": -math.log(_UNFAMILIAR_FROM)}
    fingerprints = sorted({mark for lesson in lessons for mark in lesson.fingerprints})
    description = Description(
        name="gate",
        task=_TASK,
        network=Network(arch="quality_gate"),
        preprocessing=preprocessing,
        calibration=Calibration(temperature=1, offsets=[offsets.get(k, 0) for k in _TASK.keys]),
        thresholds=Thresholds(findings=dict.fromkeys(OUTLIERS, 0.5) | {"foreign": _FOREIGN_FROM}),
        checksums={GRAPH_FILE: sha256(output / GRAPH_FILE)},
        provenance=Provenance(
            software=", ".join(f"{n} {version(n)}" for n in ("retigrade", "torch", "timm")),
            starting_weights=weights_origin(STEM) if pretrained else "random",
            data=tuple(map(_source, lessons)),
            recipe={"command": "python -m retigrade.training.gate"},
            seed=_SEED,
            epoch=_EPOCHS,
            figures=(),
            terms=_TERMS,
            fingerprints={"train": tuple(fingerprints)},
        ),
    )
    (output / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=1), encoding="utf-8")


def _source(lesson: Lesson) -> Source:
    return Source(
        name=lesson.table.parent.name,
        sha256=sha256(lesson.table),
        photographs={"train": len(lesson.photographs)},
        counts={"train": (*(lesson.targets >= 0.5).sum(dim=0).tolist(), 0)},
    )


def _fit(network: QualityGate, features: Tensor, targets: Tensor) -> None:
    """A target of NaN is unknown."""
    network.grow_familiar_with(features[~targets[:, TAUGHT.index(UNGRADABLE)].isnan()])
    embeddings = network.embed(features)
    batches = [b for _ in range(_EPOCHS) for b in torch.randperm(len(features)).split(256)]
    optimizer = torch.optim.AdamW(network.heads.train().parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=len(batches))
    for batch in batches:
        known = ~targets[batch].isnan()
        logits = network.judge(embeddings[batch])
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(logits[known], targets[batch][known]).backward()
        optimizer.step()
        schedule.step()

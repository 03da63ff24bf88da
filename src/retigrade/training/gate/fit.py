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
from retigrade.grading.gate import UNGRADABLE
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
from retigrade.retina import fingerprint, network_image, read_crop
from retigrade.training.export import export
from retigrade.training.gate.examples import TAUGHT, examples, train_photographs

_SIZE = 224
_PER_TABLE = 1300
_EPOCHS = 15
_SEED = 0

# Chosen on EyePACS val, with outer eyes for the last two. No weight is fitted to those.
_STRICTNESS = 0.85  # added to the logit of `ungradable`: real faults are subtler than drawn ones
_FOREIGN_FROM = 0.2
_UNFAMILIAR_FROM = 2.4  # in distance; that clinic's farthest photograph lay at 2.3

_TASK = Task(
    kind="multilabel",
    names=(*TAUGHT, "unfamiliar"),
    classes=(
        *("ungradable", "too dark", "blurred", "washed out", "mostly hidden"),
        *("a kind of picture that it was taught to refuse", "unlike its training photographs"),
    ),
    overall=UNGRADABLE,
)
_TERMS = (
    "Research use only; not for commercial use; not a medical device. The terms of its data and "
    "starting weights apply."
)


def make_gate(
    tables: Sequence[Path], output: Path, reporter: Reporter, pretrained: bool = True
) -> None:
    if output.exists():
        raise RetigradeError(f"{output} exists. Name a new folder.")
    rng = np.random.default_rng(_SEED)
    torch.manual_seed(_SEED)
    network = QualityGate(len(_TASK.classes), _SIZE, pretrained).eval()
    statistics = {key: network.stem.pretrained_cfg[key] for key in ("mean", "std")}
    preprocessing = Preprocessing(size=_SIZE, even_light=False, mask_softness=0.02, **statistics)
    features, targets, sources, fingerprints = [], [], [], set()
    for table in tables:
        listed = train_photographs(table)
        chosen = [listed[i] for i in rng.permutation(len(listed))[:_PER_TABLE]]
        own = []
        for done, photograph in enumerate(chosen, start=1):
            crop = read_crop(photograph.path, _SIZE)
            fingerprints.add(fingerprint(crop))
            for picture, target in examples(crop, photograph.ungradable, rng):
                image = torch.from_numpy(network_image(picture, preprocessing))[None]
                with torch.no_grad():
                    features.append(network.forward_features(image).flatten())
                own.append(target)
            reporter.progress(f"Reading {table}", done, len(chosen))
        targets += own
        counts = (*(np.array(own) >= 0.5).sum(axis=0).tolist(), 0)
        sources.append(
            Source(
                name=table.parent.name,
                sha256=sha256(table),
                photographs={"train": len(chosen)},
                counts={"train": counts},
            )
        )
    _fit(network, torch.stack(features), torch.tensor(targets))

    output.mkdir(parents=True)
    crops = [read_crop(photograph.path, _SIZE) for photograph in chosen[:5]]
    export(Readout(network), preprocessing, crops, output / GRAPH_FILE, half=True)
    offsets = {UNGRADABLE: _STRICTNESS, "unfamiliar": -math.log(_UNFAMILIAR_FROM)}
    description = Description(
        name="gate",
        task=_TASK,
        network=Network(arch="quality_gate"),
        preprocessing=preprocessing,
        calibration=Calibration(temperature=1, offsets=[offsets.get(k, 0) for k in _TASK.keys]),
        thresholds=Thresholds(findings={"foreign": _FOREIGN_FROM, "unfamiliar": 0.5}),
        checksums={GRAPH_FILE: sha256(output / GRAPH_FILE)},
        provenance=Provenance(
            software=", ".join(f"{n} {version(n)}" for n in ("retigrade", "torch", "timm")),
            starting_weights=weights_origin(STEM) if pretrained else "random",
            data=tuple(sources),
            recipe={"command": "python -m retigrade.training.gate"},
            seed=_SEED,
            epoch=_EPOCHS,
            figures=(),
            terms=_TERMS,
            fingerprints={"train": tuple(sorted(fingerprints))},
        ),
    )
    (output / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=1), encoding="utf-8")


def _fit(network: QualityGate, features: Tensor, targets: Tensor) -> None:
    """A target of NaN is unknown."""
    network.grow_familiar_with(features[targets[:, TAUGHT.index("foreign")] == 0])
    embeddings = network.embed(features)
    batches = [b for _ in range(_EPOCHS) for b in torch.randperm(len(features)).split(128)]
    optimizer = torch.optim.AdamW(network.judge.train().parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=len(batches))
    for batch in batches:
        known = ~targets[batch].isnan()
        logits = network.judge(embeddings[batch])
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(logits[known], targets[batch][known].float()).backward()
        optimizer.step()
        schedule.step()

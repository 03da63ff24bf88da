"""From label tables to the gate's model folder. docs/model-gate.md has the method."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from retigrade.datasets.labels import source_names
from retigrade.errors import RetigradeError, suggestion
from retigrade.files import as_paths, sha256
from retigrade.grading.gate import OUTLIERS, UNGRADABLE
from retigrade.models import (
    GRAPH_FILE,
    Calibration,
    Description,
    ModelFolder,
    Network,
    Preprocessing,
    Provenance,
    Source,
    Task,
    Thresholds,
    open_model,
    write_description,
)
from retigrade.nn.backbones import weights_origin
from retigrade.nn.gate import STEM, QualityGate
from retigrade.nn.readout import Readout
from retigrade.reporter import LogReporter, Reporter
from retigrade.retina import read_crop
from retigrade.training.export import export
from retigrade.training.gate.examples import TARGETS
from retigrade.training.gate.features import TableFeatures, extract_features
from retigrade.training.gate.recipe import GateRecipe, load_gate_recipe
from retigrade.training.provenance import software
from retigrade.training.run_folder import RunFolder

_SIZE = 224  # which the network divides into 7 x 7 cells
_TASK = Task(
    kind="multilabel",
    names=(*TARGETS, "unfamiliar"),
    classes=(
        *("ungradable", "too dark", "blurred", "washed out", "mostly hidden"),
        *("no picture of a retina", "a wide-field picture", "unlike its training photographs"),
    ),
    overall=UNGRADABLE,
)


def train_gate(
    labels: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    recipe: GateRecipe | None = None,
    reporter: Reporter | None = None,
) -> ModelFolder:
    """Train into the folder `output`. It takes minutes, so it keeps no checkpoint."""
    recipe, folder = recipe or load_gate_recipe(), RunFolder(Path(output))
    if folder.record.exists():
        raise RetigradeError(f"{folder.path} is a grader's run. Choose another folder with -o.")
    with folder.claimed():
        with folder.new_model() as draft:
            _write_gate(as_paths(labels), draft, recipe, reporter or LogReporter())
        folder.write_recipe(recipe)
    return open_model(folder.model)


def _write_gate(
    tables: Sequence[Path], draft: Path, recipe: GateRecipe, reporter: Reporter
) -> None:
    named = dict(zip(source_names(tables), tables, strict=True))
    _check_tables(named, recipe)
    torch.manual_seed(recipe.seed)
    network = QualityGate(len(_TASK.classes), _SIZE, recipe.pretrained).eval()
    statistics = {key: network.stem.pretrained_cfg[key] for key in ("mean", "std")}
    preprocessing = Preprocessing(size=_SIZE, even_light=False, mask_softness=0.02, **statistics)
    rng = np.random.default_rng(recipe.seed)
    extracted = {}
    for name, table in named.items():
        wide_field = name in recipe.wide_field
        extracted[name] = extract_features(
            table, wide_field, recipe.per_table, network, preprocessing, rng, reporter
        )
    parts = list(extracted.values())
    features = torch.cat([part.features for part in parts])
    _fit(network, features, torch.cat([part.targets for part in parts]), recipe)
    crops = [read_crop(photograph, _SIZE) for photograph in parts[0].photographs[:5]]
    export(Readout(network), preprocessing, crops, draft / GRAPH_FILE, half=True)
    description = _describe(recipe, preprocessing, extracted, sha256(draft / GRAPH_FILE))
    write_description(draft, description)


def _check_tables(names: Collection[str], recipe: GateRecipe) -> None:
    for name in recipe.wide_field:
        if name not in names:
            raise RetigradeError(
                f"The recipe's wide_field names '{name}', but the tables are "
                f"{', '.join(names)}.{suggestion(name, names)} Add that table or drop the key."
            )
    if set(names) == set(recipe.wide_field):
        raise RetigradeError("Every table is of wide-field pictures. Add one of standard ones.")


def _fit(network: QualityGate, features: Tensor, targets: Tensor, recipe: GateRecipe) -> None:
    """A target of NaN is unknown."""
    network.grow_familiar_with(features[~targets[:, TARGETS.index(UNGRADABLE)].isnan()])
    embeddings = network.embed(features)
    orders = [torch.randperm(len(features)) for _ in range(recipe.epochs)]
    batches = [batch for order in orders for batch in order.split(recipe.batch_size)]
    parameters = network.heads.train().parameters()
    optimiser = torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.learning_rate, len(batches))
    for batch in batches:
        known = ~targets[batch].isnan()
        logits = network.judge(embeddings[batch])
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(logits[known], targets[batch][known]).backward()
        optimiser.step()
        schedule.step()


def _describe(
    recipe: GateRecipe,
    preprocessing: Preprocessing,
    extracted: Mapping[str, TableFeatures],
    checksum: str,
) -> Description:
    offsets = {UNGRADABLE: recipe.strictness, "unfamiliar": -math.log(recipe.unfamiliar_from)}
    thresholds = dict.fromkeys(OUTLIERS, 0.5) | {"foreign": recipe.foreign_from}
    fingerprints = sorted({mark for part in extracted.values() for mark in part.fingerprints})
    return Description(
        name=recipe.name,
        task=_TASK,
        network=Network(arch=recipe.arch),
        preprocessing=preprocessing,
        calibration=Calibration(temperature=1, offsets=[offsets.get(k, 0) for k in _TASK.keys]),
        thresholds=Thresholds(findings=thresholds),
        checksums={GRAPH_FILE: checksum},
        provenance=Provenance(
            software=software(),
            starting_weights=weights_origin(STEM) if recipe.pretrained else "random",
            data=tuple(_source(name, part) for name, part in extracted.items()),
            recipe=recipe.model_dump(mode="json"),
            seed=recipe.seed,
            epoch=recipe.epochs,
            figures=(),
            terms=recipe.terms,
            fingerprints={"train": tuple(fingerprints)},
        ),
    )


def _source(name: str, part: TableFeatures) -> Source:
    return Source(
        name=name,
        sha256=sha256(part.table),
        photographs={"train": len(part.photographs)},
        counts={"train": (*(part.targets >= 0.5).sum(dim=0).tolist(), 0)},
    )

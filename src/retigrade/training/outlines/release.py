"""Trained networks as a model folder: exported, checked, given thresholds, scored and described."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from retigrade.evaluation.outlines.metrics import measure
from retigrade.evaluation.outlines.observing import Observation, observe
from retigrade.files import sha256
from retigrade.grading.lesion_model import LesionNetworks
from retigrade.grading.overlap import overlapped
from retigrade.models import GRAPH_FILE, write_description
from retigrade.models.lesions import INT8_FILE, LANDMARKS_FILE, LesionDescription, LesionProvenance
from retigrade.reporter import Reporter
from retigrade.retina.illumination import even_light
from retigrade.retina.overview import overview
from retigrade.training.outlines.export import export
from retigrade.training.outlines.quantisation import quantise
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.samples import Sample
from retigrade.training.outlines.start import Start
from retigrade.training.outlines.thresholds import choose_counting, healthy_reference
from retigrade.training.provenance import inherited_terms, software, with_ancestors
from retigrade.training.recipe import settings_of

_RANGE_PHOTOGRAPHS = 4  # of each source, to find the ranges of 8-bit integers


def write_model(
    draft: Path,
    name: str,
    start: Start,
    samples: Sequence[Sample],
    recipe: OutlineRecipe,
    reporter: Reporter,
) -> None:
    _export(start, next(sample for sample in samples if sample.outlined), recipe, draft)
    if recipe.int8:
        some = _drawn(samples, "train", _RANGE_PHOTOGRAPHS, recipe.seed)
        quantise(draft / GRAPH_FILE, (s.cached.crop(recipe.size) for s in some), draft / INT8_FILE)
    checksums = {file.name: sha256(file) for file in sorted(draft.iterdir())}
    scored = scored_samples(samples, recipe)
    networks = LesionNetworks(draft, checksums)
    observations = observe_all(networks, scored, "Choosing thresholds", reporter)
    learnt = [sample for sample in samples if sample.split == "train"]
    healthy = healthy_reference(observations, {sample.source for sample in learnt})
    if not healthy:
        reporter.warn(
            "No healthy eye is in val, so the thresholds for counting are 0.5, and noise may be "
            "counted. Add a table with photographs of grade 0."
        )
    kinds = {kind for s in learnt if s.outlined for kind, mask in enumerate(s.photo.masks) if mask}
    counting = choose_counting(healthy, observations, kinds, recipe)
    ancestors = [start.parent] if start.parent else []
    data: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        data[sample.source][sample.split] += 1
    provenance = LesionProvenance(
        software=software(),
        starting_weights=start.origin,
        data={source: dict(splits) for source, splits in data.items()},
        recipe=settings_of(recipe),
        thresholds_from=tuple(sorted({each.photo.example.source for each in healthy})),
        figures=tuple(measure(observations, np.array([s.group for s in scored]), counting, "val")),
        terms=recipe.terms or inherited_terms(ancestors),
        fingerprints={
            split: with_ancestors((s.cached.fingerprint for s in own), ancestors, split)
            for split, own in (("train", learnt), ("val", scored))
        },
    )
    write_description(
        draft,
        LesionDescription(name=name, counting=counting, checksums=checksums, provenance=provenance),
    )


def scored_samples(samples: Sequence[Sample], recipe: OutlineRecipe) -> list[Sample]:
    return _drawn(samples, "val", recipe.most_scored, recipe.seed)


def observe_all(
    networks: LesionNetworks, samples: Sequence[Sample], stage: str, reporter: Reporter
) -> list[Observation]:
    observations = []
    for seen in overlapped(lambda sample: observe(networks, sample.photo, sample.coarse), samples):
        observations.append(seen)
        reporter.progress(stage, len(observations), len(samples))
    return observations


def _export(start: Start, sample: Sample, recipe: OutlineRecipe, folder: Path) -> None:
    crop = sample.cached.crop(recipe.size)
    export(start.lesions, even_light(crop).transpose(2, 0, 1)[None], folder / GRAPH_FILE, ["maps"])
    if start.landmarks:
        image = overview(crop, recipe.landmarks.size).transpose(2, 0, 1)
        pair = np.stack([image, image[..., ::-1]])
        export(start.landmarks, pair, folder / LANDMARKS_FILE, ["places", "in_view", "right"])


def _drawn(samples: Sequence[Sample], split: str, most: int, seed: int) -> list[Sample]:
    """Those of `split`, or of a large source's a random part."""
    by_source = defaultdict(list)
    for sample in samples:
        if sample.split == split:
            by_source[sample.source].append(sample)
    rng = np.random.default_rng(seed)
    return [own[i] for own in by_source.values() for i in rng.permutation(len(own))[:most]]

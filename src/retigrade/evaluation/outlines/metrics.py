"""The figures of a lesion model, each with an interval from resampling the patients."""

from collections.abc import Iterator, Sequence

import numpy as np

from retigrade.evaluation.outlines.observing import Observation
from retigrade.evaluation.outlines.precision_recall import LEVELS, area_under_curve
from retigrade.evaluation.scoring.intervals import metric_interval, proportion, resamples
from retigrade.evaluation.scoring.statistics import auc
from retigrade.grading.anatomy import DISCS_TO_FOVEA, USUAL_DISC
from retigrade.grading.outlines import Signs, signs_of
from retigrade.models import Estimate
from retigrade.models.lesions import LANDMARKS, LESIONS, Counting, Measure

_Figure = tuple[str, int, Estimate]  # with the photographs that it rests on


def measure(
    observations: Sequence[Observation], groups: np.ndarray, counting: Counting, split: str
) -> list[Measure]:
    """For each source, every figure that its labels allow."""
    sources = np.array([each.photo.example.source for each in observations])
    measures = []
    for source in dict.fromkeys(sources.tolist()):
        own = [each for each in observations if each.photo.example.source == source]
        signs = [signs_of(each.outlines, each.anatomy, counting) for each in own]
        patients = groups[sources == source]
        figures = [
            *_areas(own, patients, counting),
            *(_proportion(name, hits, patients) for name, hits in _hits(own, signs)),
            *_oedema_auc(own, signs, patients),
        ]
        measures += [
            Measure(source=source, split=split, name=name, photographs=count, estimate=estimate)
            for name, count, estimate in figures
            if count
        ]
    return measures


def _areas(own: Sequence[Observation], groups: np.ndarray, counting: Counting) -> Iterator[_Figure]:
    """Over the pixels of all marked photographs together, as the IDRiD challenge does."""
    marked = [i for i, each in enumerate(own) if each.tallies]
    known = {kind for i in marked for kind in own[i].tallies}
    kinds = [kind for kind in sorted(known) if counting.lesions[kind] is not None]
    if not kinds:
        return
    nothing = np.zeros((2, LEVELS))
    tallies = np.array([[own[i].tallies.get(kind, nothing) for kind in kinds] for i in marked])
    values = area_under_curve(tallies.sum(axis=0))
    draws = np.hstack(list(resamples(groups[marked]))).T
    samples = np.array([area_under_curve(np.tensordot(times, tallies, 1)) for times in draws])
    for kind, value, own_samples in zip(kinds, values, samples.T, strict=True):
        yield f"aupr_{LESIONS[kind]}", len(marked), metric_interval(value, own_samples)
    if len(kinds) == len(LESIONS):
        yield "aupr_mean", len(marked), metric_interval(values.mean(), samples.mean(axis=1))


def _hits(
    own: Sequence[Observation], signs: Sequence[Signs]
) -> Iterator[tuple[str, list[bool | None]]]:
    """For each proportion, whether each photograph is a hit, or None if it has no part in it."""
    pairs = list(zip(own, signs, strict=True))
    healthy = [set(each.has) == {False} and each.outlines is not None for each in own]
    yield (
        "healthy_with_a_lesion",
        [any(s.counts) if h else None for s, h in zip(signs, healthy, strict=True)],
    )
    for kind, name in enumerate(LESIONS):
        counts = [(each.has[kind], found.counts[kind]) for each, found in pairs]
        yield f"sensitivity_{name}", [n > 0 if has and n is not None else None for has, n in counts]
        yield (
            f"specificity_{name}",
            [n == 0 if has is False and n is not None else None for has, n in counts],
        )
    if all(each.anatomy is None for each in own):
        return
    risks = [(each.photo.oedema, found.oedema) for each, found in pairs]
    yield "oedema_accuracy", [None if true is None else true == risk for true, risk in risks]
    yield "oedema_sensitivity", [risk == 2 if true == 2 else None for true, risk in risks]
    yield "oedema_specificity", [risk != 2 if true in (0, 1) else None for true, risk in risks]
    for landmark, name in enumerate(LANDMARKS):
        yield f"{name}_within_a_disc_radius", [_is_near(each, landmark) for each in own]
    sides = [(each.photo.eye, each.anatomy and each.anatomy.eye) for each in own]
    yield "side_right", [seen == eye if eye else None for eye, seen in sides]
    yield "side_wrong", [seen not in (eye, None) if eye else None for eye, seen in sides]


def _proportion(name: str, hits: Sequence[bool | None], groups: np.ndarray) -> _Figure:
    among = np.array([hit is not None for hit in hits])
    return name, int(among.sum()), proportion(np.array(list(map(bool, hits))), among, groups)


def _is_near(observation: Observation, landmark: int) -> bool | None:
    disc, fovea = marked = observation.photo.landmarks
    if marked[landmark] is None or observation.anatomy is None:
        return None
    found = (observation.anatomy.disc, observation.anatomy.fovea)[landmark]
    if found is None:
        return False
    diameter = USUAL_DISC * observation.field_diameter
    if disc and fovea:
        diameter = float(np.linalg.norm(np.subtract(disc, fovea))) / DISCS_TO_FOVEA
    error = np.array(found) - 0.5 - np.array(marked[landmark])
    return bool(np.linalg.norm(error) <= diameter / 2)


def _oedema_auc(
    own: Sequence[Observation], signs: Sequence[Signs], groups: np.ndarray
) -> Iterator[_Figure]:
    """A photograph that got no probability ranks below all the others."""
    known = [i for i, each in enumerate(own) if each.photo.oedema is not None and each.anatomy]
    if known:
        truth = np.array([own[i].photo.oedema == 2 for i in known], int)
        statistic = auc(truth, np.array([signs[i].p_oedema or 0.0 for i in known]))
        with np.errstate(invalid="ignore"):
            value = float(statistic(np.ones((len(known), 1)))[0])
            samples = np.concatenate(list(map(statistic, resamples(groups[known]))))
        yield "oedema_auc", len(known), metric_interval(value, samples)

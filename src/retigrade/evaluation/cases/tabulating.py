"""A sample's results as a table of predictions, with a row for each photograph, eye or visit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from retigrade.datasets.covariates import OEDEMA_RISK
from retigrade.datasets.vocabulary import label_key
from retigrade.evaluation.cases.visits import Case, find_cases
from retigrade.evaluation.cohort.sample import Labelled, Sample
from retigrade.evaluation.predictions import Predictions, any_of, counts_as_referred
from retigrade.evaluation.scales import on_scale, only_referral
from retigrade.models import UNKNOWN

_OEDEMA = {"0": 0, "1": 0, "2": 1}  # by its risk


def tabulate(sample: Sample, cases: Sequence[Case] | None = None) -> Predictions:
    """On the scale of the labels. The decision is all the models', the rest the scored one's."""
    cases = cases or find_cases(sample)
    rows, found = [*sample.found, *sample.missing], [case.found for case in cases]
    labels, probabilities, p_refer = _outputs(sample)
    if sample.task.multilabel:
        labels, probabilities = _highest(labels, found), _highest(probabilities, found)
    else:  # those of the photograph with the highest label
        rank = np.lexsort((p_refer, labels, ~np.isnan(p_refer))).argsort()
        worst = [max(own, key=rank.__getitem__) for own in found]
        labels, probabilities = labels[worst], probabilities[worst]
    graded = np.array([case.graded for case in cases])
    decisions = np.array([case.decision.kind for case in cases])
    truth = np.array([row.example.label for row in rows])
    worst_of = any_of if sample.task.multilabel else np.max
    table = Predictions(
        truth=np.array([worst_of(truth[case.rows]) for case in cases]),
        labels=labels,
        probabilities=np.where(graded[:, None], probabilities, np.nan),
        p_refer=np.where(graded, _highest(p_refer, found), np.nan),
        refer=counts_as_referred(decisions, graded),
        groups=np.array([rows[own[0]].group for own in found]),
        names=np.array([case.name for case in cases], object),
        decisions=decisions,
    )
    if any(result.urgent is not None for row in rows for result in row.photograph.results):
        table.urgent = np.array([case.decision.urgent for case in cases], int)
    return _with_oedema(table, rows, cases)


def true_oedema(row: Labelled) -> int:
    """Whether the labels give a risk of 2."""
    return _OEDEMA.get(label_key(row.example.covariates.get(OEDEMA_RISK, "")), UNKNOWN)


def _outputs(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each photograph's label, probabilities and p_refer. They are 0 and NaN without a grade."""
    task, model, results = sample.task, sample.model_task, [row.result for row in sample.found]
    kinds = np.array([row.photograph.decision.kind for row in sample.found])
    graded = np.array([row.gradable for row in sample.found])
    p_refer = np.where(graded, np.array([result.p_refer for result in results], float), np.nan)
    cells = [[result.probabilities.get(key) for key in model.keys] for result in results]
    probabilities = np.where(graded[:, None], np.array(cells, float), np.nan)
    if model.overall:
        probabilities[:, model.keys.index(model.overall)] = p_refer
    probabilities = on_scale(probabilities, p_refer, task, model)
    if task.multilabel:
        named = [str(result.label).split(";") for result in results]
        labels = np.array([[key in own for key in task.keys] for own in named], int)
        if task.overall:
            labels[:, task.keys.index(task.overall)] = [r.decision != "no_refer" for r in results]
    elif only_referral(task, model):
        labels = counts_as_referred(kinds, graded).astype(int)
    else:
        places = {key: i for i, key in enumerate(model.keys)}
        labels = np.array([0 if r.label is None else places[str(r.label)] for r in results])
        if task.refer_from != model.refer_from:
            p_refer = probabilities[:, task.refer_from :].sum(axis=1)
    labels[~graded] = 0
    return labels, probabilities, p_refer


def _with_oedema(
    table: Predictions, rows: Sequence[Labelled], cases: Sequence[Case]
) -> Predictions:
    """A case has oedema if any of its photographs has, in truth and by the models."""
    truth = np.array([true_oedema(row) for row in rows])
    signs = [[result.signs for result in row.photograph.results] for row in rows]
    risks = [{each.get("oedema") for each in own} - {None} for own in signs]
    if (truth == UNKNOWN).all() or not any(risks):
        return table
    chances = [max(map(_p_oedema, own), default=0.0) for own in signs]
    members = [case.rows for case in cases]
    return replace(
        table,
        true_oedema=np.array([any_of(truth[own]) for own in members]),
        oedema=_highest(np.array([2 in own for own in risks], int), members),
        p_oedema=_highest(np.array(chances), members),
    )


def _p_oedema(signs: Mapping[str, Any]) -> float:
    """A file may give the risk without a probability."""
    return signs.get("p_oedema") or float(signs.get("oedema") == 2)


def _highest(values: np.ndarray, members: Sequence[list[int]]) -> np.ndarray:
    """Each case's highest value that is not NaN."""
    starts = np.cumsum([0, *map(len, members[:-1])])
    return np.fmax.reduceat(values[[i for own in members for i in own]], starts)

"""What the commands share for a lesion model."""

from collections.abc import Sequence

from retigrade.cli.labels import refuse_options
from retigrade.cli.terminal import show_rows, with_interval
from retigrade.errors import RetigradeError
from retigrade.models import LesionFolder, open_any_model
from retigrade.models.lesions import LESIONS, Measure


def refuse_for_lesions(**options: object) -> None:
    refuse_options("A lesion model", options)


def lesion_model_to_score(models: Sequence[str], masks: bool, predictions: bool) -> str | None:
    """The one that `evaluate` is to measure alone, if it is not to measure a grader."""
    if masks and len(models) > 1:
        raise RetigradeError("--masks measures one lesion model. Name it alone with --model.")
    if masks:
        return models[0] if models else "lesions"
    alone = len(models) == 1 and not predictions
    return models[0] if alone and isinstance(open_any_model(models[0]), LesionFolder) else None


def lesion_facts(folder: LesionFolder) -> dict[str, str]:
    """For `retigrade models`."""
    counting, provenance = folder.description.counting, folder.description.provenance
    facts = {"model": folder.identity, "folder": str(folder.path), "task": "lesions"}
    for name, threshold in zip(LESIONS, counting.lesions, strict=True):
        facts[name] = f"the count of outlines whose probability reaches {threshold}"
        if threshold is None:
            facts[name] = "empty: it was shown no outline of this kind"
    if folder.has_landmarks:
        facts |= {
            "disc_x, disc_y": "the centre of the optic disc in pixels, if it is in view",
            "fovea_x, fovea_y": "the same for the fovea",
            "field": "what the photograph is centred on: macula, disc or other",
            "eye_seen": "left or right as the anatomy says, or empty if that is unsure",
            "oedema": "0 no hard exudates; 1 some; 2 one within a disc's diameter of the fovea, "
            f"whose probability reaches {counting.oedema}",
            "p_oedema": "probability that oedema is 2",
        }
    data = [
        f"{source}: " + ", ".join(f"{count} {split}" for split, count in splits.items())
        for source, splits in provenance.data.items()
    ]
    return facts | {
        "started from": provenance.starting_weights,
        "data": "\n".join(data),
        "thresholds from": ", ".join(provenance.thresholds_from) or "no healthy eye",
        "training": provenance.software,
        "terms": provenance.terms,
    }


def show_measures(measures: Sequence[Measure]) -> None:
    for source, split in dict.fromkeys((each.source, each.split) for each in measures):
        own = [each for each in measures if (each.source, each.split) == (source, split)]
        rows = [[each.name, each.photographs, with_interval(each.estimate)] for each in own]
        show_rows([f"{source}, {split}", "n", "95% interval"], rows)

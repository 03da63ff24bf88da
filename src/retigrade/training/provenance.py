"""What every kind of model records of its making, and what that tells of a later run."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version

from retigrade.models import LesionFolder, ModelFolder
from retigrade.reporter import Reporter
from retigrade.retina import find_copies

TERMS = "Research use; not a medical device. The terms of its data and starting weights apply."

Ancestor = ModelFolder | LesionFolder


def software() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("retigrade", "torch", "timm"))


def inherited_terms(ancestors: Sequence[Ancestor]) -> str:
    return " ".join(dict.fromkeys(each.description.provenance.terms for each in ancestors)) or TERMS


def with_ancestors(
    fingerprints: Iterable[str], ancestors: Sequence[Ancestor], split: str
) -> tuple[str, ...]:
    """Of all that a model and its ancestors saw. Sorted, so that no order points to a row."""
    earlier = (each.description.provenance.fingerprints.get(split, ()) for each in ancestors)
    return tuple(sorted(set(fingerprints).union(*earlier)))


def trained_on(model: Ancestor, fingerprints: Sequence[str]) -> list[bool]:
    seen = model.description.provenance.fingerprints.get("train", ())
    return [len(copies) > 0 for copies in find_copies(fingerprints, seen)]


def warn_of_overlap(model: Ancestor, held_out: Sequence[str], reporter: Reporter) -> None:
    if count := sum(trained_on(model, held_out)):
        reporter.warn(
            f"{model.identity} seems to have been trained on {count} of the photographs in val or "
            "in the folds, which flatters their figures."
        )

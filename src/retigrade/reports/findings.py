"""From a visit to what its report says."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from retigrade.grading import Decision, Photograph, Result, Visit
from retigrade.grading.details import Details
from retigrade.grading.lists import highest_p_refer, worst_label
from retigrade.grading.model import Model
from retigrade.grading.policy import KINDS, in_words, keys_in
from retigrade.models import RETINOPATHY, Task
from retigrade.models.lesions import LESIONS
from retigrade.photos.study import Study, read_study, spoken_name
from retigrade.reports.report import EyeReport, Finding, Outcome, Report, sentence


@dataclass(frozen=True)
class Source:
    """One of a visit's photographs, with what `Photograph` leaves out."""

    photograph: Photograph
    file: Path | None  # None if it is gone
    sha256: str
    oedema: int | None = None  # the risk that a grader gave
    overruled: bool = False  # a grader has withdrawn the models' referral for it

    @property
    def outlined(self) -> Result | None:
        """The result that has a lesion model's columns."""
        return next((result for result in self.photograph.results if result.signs), None)

    @property
    def signs(self) -> dict[str, Any]:
        return self.outlined.signs if self.outlined else {}

    @property
    def standing_oedema(self) -> int | None:
        """The grader's, or else the model's. A risk of 2 stands for as long as its referral."""
        said = self.signs.get("oedema")
        if said == 2:
            return self.oedema if self.overruled else said
        return said if self.oedema is None else self.oedema


def report_of(
    visit: Visit,
    sources: Sequence[Source],
    details: Details,
    models: Sequence[Model],
    graders: Sequence[str] = (),
    final: bool = False,
) -> Report:
    """`details` are the roster's. The photographs' DICOM tags fill them in."""
    tags = [each.tags for each in visit.photographs]
    patient = visit.patient.id if visit.patient else None
    found = (read_study(source.file) for source in sources if source.file)
    studies = [each for each in found if each and each.patient in (patient, None)]
    named = [each for each in studies if each.patient == patient]
    details = _with_other_name(details.filled_in(tags, named), named)
    if patient is None:
        details = replace(details, other={"File": sources[0].photograph.path})
    # A model that was added after the review has not seen these photographs.
    first, *others = models
    models = [first, *(m for m in others if any(_result_of(s.photograph, m) for s in sources))]
    sides = [side for side in ("right", "left", None) if side in visit.eyes]
    eyes = tuple(_eye(visit, side, sources, models) for side in sides)
    results = [result for source in sources for result in source.photograph.results]
    return Report(
        patient=visit.patient,
        issuer=next(filter(None, (each.issuer for each in tags)), None),
        details=details,
        date=visit.date,
        last_date=max(filter(None, (each.date for each in tags)), default=None),
        date_guessed=visit.photographs[0].date_guessed,
        outcome=_outcome(visit.decision),
        reason=visit.decision.reason and sentence(visit.decision.reason),
        eyes=eyes,
        not_assessed=tuple(_not_assessed(eyes, models)),
        models=tuple(dict.fromkeys(result.model for result in results)),
        graders=tuple(graders),
        final=final,
        photographs=tuple(sorted(source.sha256 for source in sources)),
        study=_first_study(studies, patient),
        instances=tuple(sorted({each.instance for each in studies})),
    )


def _first_study(studies: Sequence[Study], patient: str | None) -> dict[str, str]:
    """A retake has a study of its own, and the report stays in the first."""
    if not studies:
        return {}
    first = next((each for each in studies if "StudyInstanceUID" in each.attributes), studies[0])
    if first.patient == patient:
        return first.attributes
    return {key: text for key, text in first.attributes.items() if not key.startswith("Patient")}


def _with_other_name(details: Details, studies: Sequence[Study]) -> Details:
    """Where the roster and the camera name different people, the doctor sees both."""

    def words(name: str) -> set[str]:
        return set(name.casefold().replace(",", " ").split())

    tagged = (spoken_name(each.attributes.get("PatientName", "")) for each in studies)
    others = [name for name in tagged if name and words(name) != words(details.name or "")]
    if not others:
        return details
    return replace(details, other={"Name in the photographs": others[0]} | details.other)


def _eye(
    visit: Visit, side: str | None, sources: Sequence[Source], models: Sequence[Model]
) -> EyeReport:
    eye, decision = visit.eyes[side], visit.decision_for(side)
    own = [source for source in sources if source.photograph in eye.photographs]
    # An eye that is still owed has no grade to tell, whatever one photograph got.
    owed = decision.kind in ("retake", "incomplete") or decision.for_examination
    graded = [] if owed else [source.photograph for source in own if source.photograph.graded]
    oedema = _highest(each.standing_oedema for each in own)
    if not graded and oedema != 2:
        oedema = None
    pictured = min(reversed(own), key=_priority, default=None)
    signs = pictured.signs if pictured else {}
    return EyeReport(
        side=side,
        outcome=_outcome(decision),
        absent=eye.absent,
        findings=tuple(_finding(graded, model, model is models[0]) for model in models),
        oedema=oedema,
        oedema_remark=None if oedema is None else _oedema_remark(own, oedema),
        quality=_quality(pictured.photograph, len(own)) if pictured else "No photograph",
        pictured=pictured.sha256 if pictured else None,
        lesions={kind: signs[kind] for kind in LESIONS if signs.get(kind) is not None},
    )


def _highest(risks: Iterable[int | None]) -> int | None:
    return max((risk for risk in risks if risk is not None), default=None)


def _oedema_remark(own: Sequence[Source], standing: int) -> str | None:
    """Where a review leaves it open whose word the risk is."""
    if not any(each.photograph.review for each in own):
        return None
    graders = _highest(each.oedema for each in own)
    models = _highest(each.signs.get("oedema") for each in own)
    if graders is None:
        return "By the model alone"
    if graders != standing:
        return f"By the model. The grader said risk {graders}"
    return None if models in (None, standing) else f"The model said risk {models}"


def _priority(source: Source) -> tuple[object, ...]:
    """The photograph that refers, or else one that was graded."""
    each = source.photograph
    refers, urgent = each.decision.kind == "refer", each.decision.urgent
    label = each.review.label if each.review else each.results[0].label
    grade = label if isinstance(label, int) else 0
    clearing = -KINDS.index(each.decision.kind)
    return not refers, not urgent, clearing, -grade, -(highest_p_refer([each]) or 0)


def _finding(graded: Sequence[Photograph], model: Model, is_first: bool) -> Finding:
    """Graders label on the first model's scale. A reviewed photograph may have an older model's."""
    described = model.folder.description
    task, is_retinopathy = described.task, _is_retinopathy(model)
    said, standing = [], []
    for each in graded:
        result = each.results[0] if is_first else _result_of(each, model)
        if result and result.status == "graded":
            said.append(result)
        if result and each.review and is_first:
            label, kind = each.review.label, each.review.decision.kind
            standing.append(replace(result, label=label, decision=kind))
        elif result and result.status == "graded":
            standing.append(result)
    label, models_label = worst_label(standing), worst_label(said)
    title = "Retinopathy" if is_retinopathy else f"Findings ({described.name})"
    if not is_first and any(each.review for each in graded):
        title += ", by the model alone"
    return Finding(
        title=title,
        text=_in_words(label, task),
        is_retinopathy=is_retinopathy,
        retinopathy=label if is_retinopathy and isinstance(label, int) else None,
        overruled=None if label == models_label else _in_words(models_label, task),
    )


def _result_of(photograph: Photograph, model: Model) -> Result | None:
    others = photograph.results[1:]
    alike = [r for r in others if r.model.partition("@")[0] == model.folder.description.name]
    return min(alike, key=lambda result: result.model != model.identity, default=None)


def _in_words(label: int | str | None, task: Task) -> str | None:
    if label is None:
        return None
    if not set(keys_in(label, task)) <= task.columns.keys():  # of a model that has since changed
        return str(label)
    words = in_words(label, task) or "none of the diseases looked for"
    is_numbered = task.kind == "ordinal" and not task.names and words != f"grade {label}"
    return f"Grade {label}: {words}" if is_numbered else sentence(words)


def _quality(pictured: Photograph, count: int) -> str:
    result = pictured.results[0]
    words = "Gradable" if pictured.graded else "Not gradable"
    if pictured.graded and pictured.decision.kind == "retake":
        words = "Gradable in part"
    if result.quality is not None:
        words += f" (score {result.quality:.2f} of 1)"
    elif result.status == "graded" and not pictured.review:
        words = "Not checked"
    return words if count == 1 else f"{words}; one of {count} photographs"


def _not_assessed(eyes: Sequence[EyeReport], models: Sequence[Model]) -> Iterator[str]:
    sides = [eye for eye in eyes if eye.side]
    graded = [eye for eye in sides if eye.findings[0].text]
    if ungraded := [eye for eye in sides if eye not in graded]:
        yield f"The grade of {_named(ungraded)}."
    if without := [eye for eye in sides if eye.oedema is None]:
        yield f"The risk of macular oedema in {_named(without)}."
    if len(without) < len(sides):
        yield "Thickening of the macula. The risk of oedema goes by hard exudates; OCT confirms it."
    if all(map(_is_retinopathy, models)):
        yield "Diseases other than diabetic retinopathy, such as glaucoma and macular degeneration."
    else:
        yield "Diseases that the models do not look for."
    for described in (model.folder.description for model in models):
        if names := ", ".join(described.not_assessed):
            yield f"What the model '{described.name}' often misses, unless named above: {names}."
    yield "The retina outside the photographs, the front of the eye, its pressure and its sight."


def _named(eyes: Sequence[EyeReport]) -> str:
    return "both eyes" if len(eyes) > 1 else f"the {eyes[0].side} eye"


def _is_retinopathy(model: Model) -> bool:
    return model.folder.description.task.classes == RETINOPATHY.classes


def _outcome(decision: Decision) -> Outcome:
    return "urgent" if decision.urgent else decision.kind

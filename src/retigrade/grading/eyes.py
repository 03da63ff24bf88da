"""The decision for one eye, from all its photographs of a visit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from retigrade.grading.photograph import Photograph
from retigrade.grading.policy import Decision

SIDES = ("left", "right")


@dataclass(frozen=True)
class Eye:
    photographs: tuple[Photograph, ...]  # those that count
    decision: Decision
    seen: bool  # nothing more is asked of it: it was graded, or it is absent
    absent: bool = False
    mistaken: bool = False  # its photographs show the other eye

    @property
    def failed_on(self) -> set[str | None]:
        """The days on which it was photographed in vain, unless it has been seen."""
        if self.seen:
            return set()
        return {each.tags.date for each in self.photographs if each.ungradable}


def decide_eye(photographs: Sequence[Photograph], absent: bool = False) -> Eye:
    """Any referral stands. One sound photograph clears, unless a grader has asked for another.

    One that was graded and still needs a retake, as without the macula, is not sound.
    """
    graded = [each for each in photographs if each.graded and not each.doubt]
    sound = [each for each in graded if each.decision.kind != "retake"]
    counted = tuple(each for each in photographs if not (sound and each.decision.provisional))
    asked = [each for each in counted if awaits_retake(each, sound)]
    seen = bool(sound) and not asked
    if referrals := [each.decision for each in counted if each.decision.kind == "refer"]:
        return Eye(counted, _referral(referrals, counted), seen)
    if absent and not sound:
        return Eye(counted, Decision("no_refer", "recorded as absent"), seen=True, absent=True)
    if seen:
        lost = [str(each.decision.reason) for each in counted if not each.results]
        return Eye(counted, Decision("no_refer", "; ".join(lost) or None), seen)
    failed = asked or [each for each in counted if each.decision.kind == "retake"]
    if failed or counted:
        return Eye(counted, (failed or counted)[-1].decision, seen)
    return Eye((), Decision("incomplete"), seen)


def unless_one_side(eyes: Mapping[str, Eye]) -> dict[str, Eye]:
    """Where the anatomy says that both are the same eye, the other has not been seen.

    Two eyes that are both the wrong way round are a mirrored export, and both have been seen.
    """
    shown = [{each.eye_seen for each in eyes[side].photographs} - {None} for side in SIDES]
    if shown[0] != shown[1] or len(shown[0]) != 1:
        return dict(eyes)
    (side,) = shown[0]
    (other,) = set(SIDES) - {side}
    eye = eyes[other]
    if not eye.seen:
        return dict(eyes)
    reason = f"the photographs of both eyes seem to show the {side} eye"
    decision = Decision("retake", reason)
    if eye.decision.kind == "refer":
        decision = replace(eye.decision, reason=f"{eye.decision.reason}; {reason}")
    return {**eyes, other: replace(eye, decision=decision, seen=False, mistaken=True)}


def awaits_retake(photograph: Photograph, sound: Sequence[Photograph]) -> bool:
    """Only another picture that came after the request, or is of a later day, answers it."""
    asked = photograph.review.retake_asked if photograph.review else None
    if asked is None:
        return False
    request = (photograph.tags.date or "", asked)
    later = [each for each in sound if (each.tags.date or "", each.arrival) > request]
    return all(each.fingerprint and each.fingerprint == photograph.fingerprint for each in later)


def _referral(referrals: Sequence[Decision], photographs: Sequence[Photograph]) -> Decision:
    urgent_first = sorted(referrals, key=lambda decision: not decision.urgent)
    reasons = [decision.reason for decision in urgent_first]
    reasons += [each.doubt for each in photographs if each.decision.kind == "refer"]
    reason = "; ".join(dict.fromkeys(filter(None, reasons))) or None
    for_examination = all(decision.for_examination for decision in referrals)
    return Decision("refer", reason, urgent_first[0].urgent, for_examination=for_examination)

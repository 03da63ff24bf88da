"""A roster's rows as appointments: whose they are, and who did not come."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from retigrade.grading.details import Details, joined
from retigrade.photos import Patient, Tags, lookalike_key


@dataclass(frozen=True)
class Appointment:
    patient: str
    date: str | None = None
    birth_date: str | None = None
    cells: dict[str, str] = field(default_factory=dict)  # the row's other columns, by header

    @property
    def details(self) -> Details:
        return Details.of(self.cells)

    def is_of(self, tags: Tags) -> bool:
        """By the rule for photographs: the same text, and no other birth date."""
        births = {self.birth_date, tags.birth_date} - {None}
        return self.patient == tags.patient and len(births) < 2

    def is_kept_by(self, tags: Tags) -> bool:
        """Somebody who comes late has come. An earlier photograph is of another examination."""
        return self.is_of(tags) and not (self.date and tags.date and tags.date < self.date)


@dataclass(frozen=True)
class Missed:
    appointment: Appointment
    reason: str


class AppointmentList:
    def __init__(self, appointments: Iterable[Appointment] = ()) -> None:
        self._by_patient: dict[str | None, list[Appointment]] = defaultdict(list)
        for appointment in appointments:
            self._by_patient[appointment.patient].append(appointment)

    def cells_for(self, tags: Tags, patient: Patient | None = None) -> dict[str, str]:
        """Of the day's rows, or else the nearest day's. None where they may be a namesake's."""
        own = [each for each in self._by_patient.get(tags.patient, ()) if each.is_of(tags)]
        if patient and (patient.issuer or patient.birth_date):
            own = [each for each in own if each.birth_date and patient.birth_date]
        if len({each.birth_date for each in own} - {None}) > 1:
            return {}
        apart = [days_apart(each.date, tags.date) for each in own]
        nearest = min(apart, default=0)
        return joined(each.cells for each, days in zip(own, apart, strict=True) if days == nearest)

    def missed(self, photographs: Iterable[Tags]) -> list[Missed]:
        """One for each patient and day. An appointment that lies ahead is not missed yet."""
        alike = defaultdict(list)
        last_day = datetime.date.today().isoformat()
        for tags in photographs:
            alike[lookalike_key(tags.patient or "")].append(tags)
            last_day = max(last_day, tags.date or "")
        missed: dict[object, Missed] = {}
        for each in (each for own in self._by_patient.values() for each in own):
            near = alike.get(lookalike_key(each.patient), [])
            if (each.date or "") <= last_day and not any(map(each.is_kept_by, near)):
                key = (each.patient, each.date, each.birth_date)
                missed.setdefault(key, Missed(each, _reason(each, near)))
        return list(missed.values())


def days_apart(one: str | None, other: str | None) -> int:
    """0 if either is not known."""
    if not one or not other:
        return 0
    return abs((datetime.date.fromisoformat(one) - datetime.date.fromisoformat(other)).days)


def _reason(appointment: Appointment, alike: Sequence[Tags]) -> str:
    reasons = ["did not come"]
    for tags in alike:
        if tags.patient != appointment.patient:
            reasons.append(f"if {tags.patient} is the same patient, spell the ids alike")
        elif not appointment.is_of(tags):
            reasons.append(f"a patient with this id and the birth date {tags.birth_date} came")
    return "; ".join(dict.fromkeys(reasons))

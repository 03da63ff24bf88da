"""The rules of a visit, on results that are written by hand."""

import datetime
import hashlib
import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retigrade import Result
from retigrade.grading import Decision, Dispute, Photograph, Review, find_visits, mark_copies
from retigrade.grading.lists import list_rows
from retigrade.photos import Tags

GRADED = {"status": "graded", "decision": "refer"}
OUTCOMES = {
    "clear": GRADED | {"label": 1, "p_refer": 0.1, "decision": "no_refer"},
    "ill": GRADED | {"label": 2, "p_refer": 0.9, "reason": "moderate (dr)"},
    "urgent": GRADED | {"label": 4, "p_refer": 0.8, "reason": "proliferative (dr)", "urgent": True},
    "failed": {"status": "ungradable", "reason": "too dark", "decision": "retake"},
    "damaged": {"status": "unreadable", "reason": "cut short", "decision": "retake"},
    "no macula": GRADED | {"label": 0, "decision": "retake", "reason": "the macula is out of view"},
    "poor and ill": {"status": "ungradable", "p_refer": 0.99, "decision": "refer", "reason": "x"},
}
NUMBERS = itertools.count()


def result(outcome, picture, **fields):
    mark = hashlib.sha256(str(picture).encode()).hexdigest()
    fields = {"path": None, "model": "dr@1", "probabilities": {}, "fingerprint": mark} | fields
    return Result(**OUTCOMES[outcome] | fields)


def on(day):
    return None if day is None else str(datetime.date(2026, 1, 1) + datetime.timedelta(day))


def shot(outcome, eye, day=None, patient="A", picture=None, tags=None, **fields):
    path = f"{next(NUMBERS):06d}.jpg"
    results = () if outcome == "missing" else (result(outcome, picture or path),)
    own = Tags(patient, eye, on(day), **tags or {})
    return Photograph(path=path, tags=own, results=results, **fields)


def rows(photographs, by="patient", models=("dr@1",)):
    return list_rows(mark_copies(photographs), by, models)


def by_date(photographs):
    return {row["date"]: row["decision"] for row in rows(photographs)}


@pytest.mark.parametrize(
    ("left", "right", "unknown", "decision", "grades"),
    [
        ("clear", "clear", "", "no_refer", (1, 1)),
        ("clear failed", "clear", "", "no_refer", (1, 1)),
        ("clear ill", "failed", "", "refer", (2, None)),
        ("clear", "failed", "", "retake", (1, None)),
        ("failed", "", "", "retake", (None, None)),
        ("clear clear", "", "", "incomplete", (1, None)),
        ("", "ill", "", "refer", (None, 2)),
        ("clear", "", "clear", "incomplete", (1, None)),
        ("clear", "", "failed", "retake", (1, None)),
        ("clear", "clear", "failed", "no_refer", (1, 1)),
        ("clear", "clear", "ill", "refer", (1, 1)),
    ],
)
def test_the_worse_eye_decides(left, right, unknown, decision, grades):
    eyes = {"left": left, "right": right, None: unknown}
    shots = [shot(outcome, eye) for eye, own in eyes.items() for outcome in own.split()]
    (row,) = rows(shots)
    assert (row["decision"], (row["left"], row["right"])) == (decision, grades)
    assert row["photographs"] == len(shots)
    assert bool(row["reason"]) == (decision != "no_refer")


def test_the_list_starts_with_the_urgent_and_loses_nobody():
    outcomes = {"1": "clear", "2": "failed", "3": "ill", "4": "urgent"}
    shots = [shot(o, eye, patient=p) for p, o in outcomes.items() for eye in ("left", "right")]
    shots += [shot("clear", eye, patient=None) for eye in ("left", "right")]
    shots += [shot("missing", "left", patient=patient) for patient in "51"]
    assert [(row["patient"], row["decision"]) for row in rows(shots)] == [
        *(("4", "refer"), ("3", "refer"), ("2", "retake")),
        *((None, "incomplete"), (None, "incomplete"), ("5", "incomplete"), ("1", "no_refer")),
    ]
    assert "was not found" in rows(shots)[-1]["reason"]
    assert len(rows(shots, "eye")) == 11


def test_either_model_refers_and_the_reason_names_eye_finding_and_model():
    def both(eye, outcome, label):
        first = shot("clear", eye)
        fields = {"model": "diseases@2", "probabilities": {"amd": 0.5, "rvo": 0.5}, "label": label}
        if outcome == "ill":
            fields["reason"] = f"{label} (diseases)"
        return replace(first, results=(*first.results, result(outcome, first.path, **fields)))

    shots = [both("left", "ill", "rvo"), both("left", "ill", "amd"), both("right", "clear", "none")]
    (row,) = rows(shots, models=["dr@1", "diseases@2"])
    assert (row["decision"], row["left"], row["model"]) == ("refer", 1, "dr@1;diseases@2")
    assert (row["left_diseases"], row["right_diseases"]) == ("amd;rvo", "none")
    assert row["reason"] == "left eye: rvo (diseases); amd (diseases)"
    assert rows(shots, "eye")[0]["reason"] == row["reason"]
    assert rows(shots, "photo")[1]["reason"] == "left eye: rvo (diseases)"


@pytest.mark.parametrize("days_later", [1, 7, 365])
def test_an_earlier_examination_does_not_clear_a_failed_one(days_later):
    shots = [shot("clear", "left", 0), shot("clear", "right", 0)]
    shots += [shot("failed", "left", days_later), shot("clear", "right", days_later)]
    assert by_date(shots) == {on(0): "no_refer", on(days_later): "retake"}


def test_an_undated_photograph_is_not_cleared_by_a_dated_one():
    shots = [shot("clear", "left", 0), shot("clear", "right", 0), shot("failed", "left")]
    assert by_date(shots) == {on(0): "no_refer", None: "retake"}


def test_guessed_dates_make_visits_of_their_own():
    dated = [shot("clear", "left", 0), shot("failed", "right", 0)]
    guessed = [shot("clear", "right", 1, date_guessed=True)]
    assert by_date(dated + guessed) == {on(0): "retake", on(1): "incomplete"}
    guessed.append(shot("clear", "left", 8, date_guessed=True))
    assert by_date(dated + guessed) == {on(0): "retake", on(1): "no_refer"}


@pytest.mark.parametrize("first", ["failed", "missing", "damaged"])
def test_a_retake_completes_the_visit_that_asked_for_it(first):
    shots = [shot("urgent", "left", 0), shot(first, "right", 0), shot("clear", "right", 7)]
    (row,) = rows(shots)
    assert (row["date"], row["decision"], row["urgent"], row["right"]) == (on(0), "refer", True, 1)
    assert by_date([shot("clear", "left", 0), *shots[1:]]) == {on(0): "no_refer"}


def test_a_retake_that_comes_too_late_is_another_visit():
    shots = [shot("clear", "left", 0), shot("failed", "right", 0)]
    assert by_date([*shots, shot("clear", "right", 42)]) == {on(0): "no_refer"}
    assert by_date([*shots, shot("clear", "right", 43)]) == {on(0): "retake", on(43): "incomplete"}


def test_one_more_photograph_of_a_referred_patient_stays_with_the_referral():
    shots = [shot("urgent", "left", 0), shot("clear", "right", 0), shot("clear", "right", 7)]
    assert by_date(shots) == {on(0): "refer"}


@pytest.mark.parametrize(
    "later",
    [
        [("failed", "right", 7)],
        [("failed", "right", 365), ("clear", "left", 365)],
    ],
)
def test_an_eye_that_fails_on_two_days_is_referred_for_examination(later):
    shots = [shot("clear", "left", 0), shot("failed", "right", 0), shot("failed", "right", 0)]
    assert by_date(shots) == {on(0): "retake"}
    decision = find_visits(shots + [shot(*each) for each in later])[-1].decision
    assert (decision.kind, decision.for_examination, decision.urgent) == ("refer", True, False)
    assert "right eye: it could not be graded on two days" in decision.reason


def test_a_damaged_file_is_no_failure_of_the_eye():
    shots = [shot("clear", "left", 0), shot("failed", "right", 0), shot("damaged", "right", 7)]
    assert by_date(shots) == {on(0): "retake"}


def test_a_patient_with_one_eye_is_not_recalled_for_ever():
    twice = [shot("clear", "left", 0), shot("clear", "left", 7)]
    assert find_visits(twice)[0].decision.for_examination
    assert [row["decision"] for row in rows(twice, "eye")] == ["refer", "no_refer"]
    recorded = [shot("clear", "left", 0, other_eye_absent=True), shot("clear", "left", 365)]
    assert by_date(recorded) == {on(0): "no_refer", on(365): "no_refer"}
    assert by_date([shot("failed", "left", 0, other_eye_absent=True)]) == {on(0): "retake"}
    both = [shot("failed", side, 0, other_eye_absent=True) for side in ("left", "right")]
    assert by_date(both) == {on(0): "retake"}
    assert (
        by_date([recorded[0], shot("failed", "right", 99, other_eye_absent=True)])[on(99)]
        == "retake"
    )


@pytest.mark.parametrize("side", ["left", None])
def test_a_grader_s_request_holds_until_a_newer_photograph_is_graded(side):
    request = Review(label=None, decision=Decision("retake", "asked for"), retake_asked=5)
    shots = [shot("clear", "left", 0, arrival=1), shot("clear", "right", 0, arrival=2)]
    shots.append(shot("clear", side, 0, arrival=3, review=request))
    assert by_date(shots) == {on(0): "retake"}
    assert by_date([*shots, shot("failed", "left", 0, arrival=6)]) == {on(0): "retake"}
    assert by_date([*shots, shot("clear", "left", 0, arrival=6)]) == {on(0): "no_refer"}
    assert by_date([*shots, shot("clear", "left", 3, arrival=4)]) == {on(0): "no_refer"}


@pytest.mark.parametrize(("provisional", "decision"), [(True, "no_refer"), (False, "refer")])
def test_a_good_retake_overrules_only_a_model_that_poor_pictures_mislead(provisional, decision):
    poor = shot("poor and ill", "left")
    poor = replace(poor, results=(replace(poor.results[0], provisional=provisional),))
    assert by_date([poor, shot("clear", "right")]) == {None: "refer"}
    (row,) = rows([poor, shot("clear", "left"), shot("clear", "right")])
    assert (row["decision"], row["p_refer"]) == (decision, 0.1 if provisional else 0.99)


@pytest.mark.parametrize(
    ("left", "right", "patients"),
    [
        ({"issuer": "North"}, {"issuer": "South"}, 2),
        ({"birth_date": "1950-01-01"}, {"birth_date": "1961-05-05"}, 2),
        ({"issuer": "North", "birth_date": "1950-01-01"}, {}, 1),
    ],
)
def test_one_id_is_two_patients_where_the_tags_say_so(left, right, patients):
    found = rows([shot("clear", "left", tags=left), shot("clear", "right", tags=right)])
    if patients == 1:
        assert [row["decision"] for row in found] == ["no_refer"]
    else:
        assert [row["decision"] for row in found] == ["incomplete"] * 2
        for row, own in zip(found, (left, right), strict=True):
            assert next(iter(own.values())) in row["reason"]


@pytest.mark.parametrize("other", ["7", "p007"])
def test_ids_that_look_alike_are_two_patients_who_are_pointed_out(other):
    one = "007" if other == "7" else "P007"
    first, second = rows(
        [shot("clear", "left", patient=one), shot("clear", "right", patient=other)]
    )
    assert (first["decision"], second["decision"]) == ("incomplete", "incomplete")
    assert f"if {other} is the same patient" in first["reason"]


def test_a_dispute_holds_both_patients_and_still_refers():
    dispute = Dispute("the roster gives A, but the tags give B", "B")
    shots = [shot("clear", eye, patient=p) for p in "AB" for eye in ("left", "right")]
    for outcome, decision in (("clear", "incomplete"), ("ill", "refer")):
        found = rows([*shots, shot(outcome, "left", dispute=dispute)])
        assert [row["decision"] for row in found] == [decision, "incomplete"]
        assert all(row["reason"].count(dispute.reason) == 1 for row in found)


@pytest.mark.parametrize(
    ("again", "held"),
    [
        (("right", 0, "A"), 2),
        (("left", 0, "B"), 2),
        (("left", 365, "A"), 1),
        (("left", 0, "A"), 0),
        ((None, None, None), 0),
    ],
)
def test_a_picture_that_is_filed_in_two_ways_clears_neither(again, held):
    shots = [shot("clear", "left", 0, picture="same"), shot("clear", *again, picture="same")]
    for by in ("photo", "eye"):
        found = [row for row in rows(shots, by) if row["decision"] == "incomplete"]
        assert len(found) == held
        assert all("the same picture" in row["reason"] for row in found)


def test_a_copy_still_refers_and_sound_photographs_still_clear():
    ill = [shot("ill", eye, picture="ill") for eye in ("left", "right")]
    assert by_date(ill) == {None: "refer"}
    copies = [shot("clear", eye, picture="same") for eye in ("left", "right")]
    assert by_date([*copies, shot("clear", "left")]) == {None: "incomplete"}
    assert by_date([*copies, shot("clear", "left"), shot("clear", "right")]) == {None: "no_refer"}


SHOTS = st.lists(
    st.builds(
        shot,
        st.sampled_from(["clear"] * 5 + [*OUTCOMES, "missing"]),
        st.sampled_from(["left", "right", "left", "right", None]),
        st.sampled_from([0, 0, 7, 40, 45, 365, None]),
        st.sampled_from(["A", "A", "A", "B", None]),
    ),
    min_size=1,
    max_size=10,
)


def visits_of(photographs):
    return {(v.patient, v.date): v for v in find_visits(photographs) if v.patient}


@settings(max_examples=200)
@given(SHOTS, st.randoms(use_true_random=False), st.sampled_from(["eye", "patient"]))
def test_the_order_of_files_changes_nothing(shots, random, by):
    shots.append(replace(shots[0], path="copy.jpg", tags=shots[-1].tags))
    assert rows(random.sample(shots, len(shots)), by) == rows(shots, by)


@settings(max_examples=300)
@given(SHOTS)
def test_removing_or_spoiling_a_photograph_never_clears_a_visit_that_owed_one(shots):
    owing = [key for key, visit in visits_of(shots).items() if visit.owes_photographs]
    for i, photograph in enumerate(shots):
        spoilt = [
            [replace(photograph, results=(result(outcome, i),))]
            for outcome in ("failed", "damaged")
        ]
        untagged = replace(spoilt[1][0], tags=replace(photograph.tags, date=None))
        for instead in ([], *spoilt, [untagged], [replace(photograph, results=())]):
            after = visits_of([*shots[:i], *instead, *shots[i + 1 :]])
            assert all(after[key].decision.kind != "no_refer" for key in owing if key in after)


@settings(max_examples=300)
@given(SHOTS)
def test_only_a_visit_with_a_recent_clear_photograph_of_each_eye_is_cleared(shots):
    visits = find_visits(shots)
    assert sorted(p.path for v in visits for p in v.photographs) == sorted(p.path for p in shots)
    for visit in visits:
        said = [(p.tags, r) for p in visit.photographs for r in p.results]
        assert visit.decision.urgent == any(r.urgent for _, r in said)
        if any(r.decision == "refer" for _, r in said):
            assert visit.decision.kind == "refer"
        if visit.decision.kind == "no_refer":
            assert {tags.eye for tags, r in said if r.decision == "no_refer"} >= {"left", "right"}
            assert len({tags.patient for tags, _ in said}) == 1
        else:
            assert visit.decision.reason
        if days := [datetime.date.fromisoformat(tags.date) for tags, _ in said if tags.date]:
            assert len(days) == len(said)
            assert (max(days) - min(days)).days <= 42


def looking(side, eye, outcome="clear", day=None, **fields):
    """A photograph that is filed as `eye`, and whose anatomy says `side`."""
    photograph = shot(outcome, eye, day, **fields)
    return replace(photograph, results=(replace(photograph.results[0], signs={"eye_seen": side}),))


def test_an_eye_is_cleared_only_by_a_photograph_of_its_macula():
    photographs = [shot("clear", "left"), shot("no macula", "right")]
    (visit,) = find_visits(photographs)
    assert visit.decision == Decision("retake", "right eye: the macula is out of view")
    for second, kind in (("clear", "no_refer"), ("ill", "refer"), ("no macula", "retake")):
        (visit,) = find_visits([*photographs, shot(second, "right")])
        assert visit.decision.kind == kind


@pytest.mark.parametrize(
    ("left", "right", "kind"),
    [
        (["left"], ["right"], "no_refer"),
        (["right"], ["left"], "no_refer"),  # a mirrored export
        ([None], ["left"], "no_refer"),
        (["left"], ["left"], "retake"),
        (["right", None], ["right"], "retake"),
        (["left"], ["left", "right"], "no_refer"),
    ],
)
def test_a_visit_is_not_cleared_if_both_eyes_look_like_one(left, right, kind):
    photographs = [looking(side, "left") for side in left]
    (visit,) = find_visits(photographs + [looking(side, "right") for side in right])
    assert visit.decision.kind == kind
    assert visit.owes_photographs == (kind == "retake")


def test_one_eye_twice_still_refers_and_is_never_recalled_for_ever():
    (visit,) = find_visits([looking("left", "left"), looking("left", "right", "urgent")])
    assert visit.decision.urgent
    assert "both eyes seem to show the left eye" in visit.decision.reason
    twice = [looking("left", "left", day=0), *(looking("left", "right", day=d) for d in (0, 7))]
    assert find_visits(twice)[0].decision.for_examination


@pytest.mark.parametrize(("side_checked", "kind"), [(False, "retake"), (True, "no_refer")])
def test_only_a_grader_s_word_on_the_side_overrules_the_anatomy(side_checked, kind):
    graded = Review(label=0, decision=Decision("no_refer"))
    second = looking("left", "right", review=graded, side_checked=side_checked)
    assert find_visits([looking("left", "left"), second])[0].decision.kind == kind

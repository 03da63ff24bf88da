"""What a report says, and its three forms. The models' answers are given by hand."""

import base64
import io
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pypdf
import pytest
from peers import errors_of_dciodvfy, program, replaced_by, resources_of, text_of
from PIL import Image
from synthetic import dicom_of, draw_retina

import retigrade
from retigrade.files import sha256
from retigrade.grading import Decision, Dispute, Photograph, Result, Review, find_visits, load_all
from retigrade.grading.details import Details
from retigrade.photos import read_tags
from retigrade.reports import ReportFolder, Source, issue, name_of, next_edition, report_of
from retigrade.reports.pictures import COLOURS

TAGS = {
    "SpecificCharacterSet": "ISO_IR 192",
    "PatientID": "00417",
    "IssuerOfPatientID": "North",
    "PatientName": "Müller^Jörg",
    "PatientBirthDate": "19600131",
    "PatientSex": "M",
    "StudyInstanceUID": "2.25.1",
    "StudyDate": "20260302",
    "AccessionNumber": "A7",
}
SEVERE = {"label": 3, "decision": "refer", "urgent": True, "reason": "severe disease (dr)"}
FAILED = {"status": "ungradable", "label": None, "decision": "retake", "reason": "it is blurred"}
NAMES = [
    *("王秀英", "𠮷田 さくら", "김민준", "محمد عبد الله", "عائشہ ٹیپو", "שָׂרָה כהן", "श्रीकृष्ण द्विवेदी"),
    *("கோவிந்தன்", "রবীন্দ্রনাথ", "สมศักดิ์ น้ำใจ", "Ґалина Їжак", "Nguyễn Ọlá Ἀθηνᾶ ኃይሌ သန်း សុខា"),
]


@pytest.fixture
def shot(dr, tmp_path):
    def make(eye, answer=(), review=None, oedema=None, dispute=None, **tags):
        seed = len(list(tmp_path.glob("*.dcm")))
        file = tmp_path / f"{seed}.dcm"
        dataset = dicom_of(draw_retina(seed), **TAGS | tags, ImageLaterality=eye)
        dataset.save_as(file, enforce_file_format=True)
        said = {"status": "graded", "label": 0, "decision": "no_refer", "quality": 0.9}
        result = Result(path=str(file), probabilities={}, model=dr.identity, **said | dict(answer))
        photograph = Photograph(
            path=str(file), tags=read_tags(file), results=(result,), review=review, dispute=dispute
        )
        return Source(photograph, file, sha256(file), oedema)

    return make


@pytest.fixture
def issued(dr):
    def make(*sources, details=None, former=None, **review):
        (visit,) = find_visits(source.photograph for source in sources)
        report = report_of(visit, sources, details or Details(), [dr], **review)
        return issue(report, next_edition(report, former), sources, [dr])

    return make


def dataset_of(issued):
    return pydicom.dcmread(io.BytesIO(issued.content("dcm")))


def observed(issued):
    observations = resources_of(issued.content("fhir.json"))["Observation"]
    return {(each["bodySite"]["text"], each["code"]["text"]): each for each in observations}


def test_the_page_has_all_that_the_doctor_needs(dr, shot, issued):
    signs = {"microaneurysms": 0, "hard_exudates": 4, "oedema": 2}
    sources = shot("R"), shot("L", SEVERE | {"signs": signs})
    made = issued(*sources, details=Details(doctor="Dr A", other={"Ward": "7"}))
    text = text_of(made.pdf)
    for words in (
        *("Müller, Jörg", "00417", "1960-01-31", "2026-03-02", "Dr A", "Ward 7"),
        *("Refer urgently Left eye: severe disease (dr)", "Gradable (score 0.90 of 1)"),
        *("4 hard exudates", "Risk 2", "The risk of macular oedema in the right eye", "glaucoma"),
        *(dr.identity, "Nobody has reviewed this report", made.edition.instance.uid),
    ):
        assert words in text
    right, left = text.split("Right eye No referral")[1].split("Left eye Refer urgently")
    assert "Grade 0: no retinopathy" in right
    assert "Grade 3: severe" in left
    assert text.count("research software, not a medical device") == 1
    assert len(pypdf.PdfReader(io.BytesIO(made.pdf)).pages[0].images) == 2


def test_the_dicom_form_joins_the_photographs_study(shot, issued, tmp_path):
    sources = shot("R"), shot("L")
    made = issued(*sources)
    dataset = dataset_of(made)
    assert dataset.SOPClassUID == pydicom.uid.EncapsulatedPDFStorage
    assert {keyword: str(dataset.get(keyword)) for keyword in TAGS} == TAGS
    assert dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength] == made.pdf
    assert dataset.VerificationFlag == "UNVERIFIED"
    assert {each.ReferencedSOPInstanceUID for each in dataset.SourceInstanceSequence} == {
        pydicom.dcmread(source.file).SOPInstanceUID for source in sources
    }
    dataset.save_as(tmp_path / "report")
    assert errors_of_dciodvfy(tmp_path / "report") == []


def test_the_bundle_codes_each_eye_s_grade(shot, issued):
    made = issued(shot("R", FAILED), shot("L", SEVERE))
    found = resources_of(made.content("fhir.json"))
    (report,), (patient,) = found["DiagnosticReport"], found["Patient"]
    assert (report["status"], len(report["result"])) == ("preliminary", len(found["Observation"]))
    assert report["conclusion"].startswith("Refer urgently.")
    assert base64.b64decode(report["presentedForm"][0]["data"]) == made.pdf
    assert patient["identifier"] == [{"value": "00417", "assigner": {"display": "North"}}]
    assert patient["name"] == [{"text": "Müller, Jörg", "family": "Müller", "given": ["Jörg"]}]
    assert (patient["birthDate"], patient["gender"]) == ("1960-01-31", "male")
    left, right = (observed(made)[eye, "Retinopathy"] for eye in ("Left eye", "Right eye"))
    assert left["valueCodeableConcept"]["coding"][0]["code"] == "LA18646-2"
    assert left["bodySite"]["coding"][0]["code"] == "1290031003"
    assert "dataAbsentReason" in right
    assert "valueCodeableConcept" not in right


def test_a_grader_s_word_stands_and_a_correction_names_what_it_replaces(shot, issued, tmp_path):
    right = shot("R", review=Review(label=0, decision=Decision("no_refer")), oedema=0)
    first = issued(right, shot("L"))
    review = Review(label=2, decision=Decision("refer", "moderate (grader)"))
    left = shot("L", {"signs": {"oedema": 0}}, review=review, oedema=1)
    second = issued(right, left, former=first.edition, graders=["Grader A"], final=True)
    text = text_of(second.pdf)
    for words in ("Grade 2: moderate", "The model said Grade 0", "Risk 1", "Reviewed by Grader A"):
        assert words in text
    assert f"Replaces {first.edition.instance.uid}" in text
    one, other = dataset_of(first), dataset_of(second)
    assert replaced_by(other) == one.SOPInstanceUID != other.SOPInstanceUID
    assert (other.SeriesInstanceUID, other.InstanceNumber) == (one.SeriesInstanceUID, 2)
    other.save_as(tmp_path / "report")
    assert errors_of_dciodvfy(tmp_path / "report") == []
    before, after = (
        resources_of(each.content("fhir.json"))["DiagnosticReport"][0] for each in (first, second)
    )
    assert (after["status"], after["identifier"]) == ("corrected", before["identifier"])


@pytest.mark.parametrize(
    ("models", "graders", "overruled", "words"),
    [
        (0, None, False, "Risk 0: no hard exudates. By the model alone."),
        (0, 0, False, "Risk 0: no hard exudates Quality"),
        (1, 0, False, "Risk 0: no hard exudates. The model said risk 1."),
        (2, None, False, "of the fovea. By the model alone."),
        (2, 0, False, "of the fovea. By the model. The grader said risk 0."),
        (2, 0, True, "Risk 0: no hard exudates. The model said risk 2."),
        (2, None, True, "Oedema Not assessed"),
    ],
)
def test_the_risk_of_oedema_says_whose_word_it_is(shot, issued, models, graders, overruled, words):
    review = Review(label=2, decision=Decision("refer", "moderate (grader)"))
    left = shot("L", {"signs": {"oedema": models}}, review=review, oedema=graders)
    assert words in text_of(issued(replace(left, overruled=overruled)).pdf)


def test_an_eye_in_doubt_has_no_grade_and_another_patient_s_tags_stay_out(shot, issued):
    other = {"PatientID": "9", "PatientName": "Other^One", "StudyInstanceUID": "2.25.9"}
    stray = shot("R", dispute=Dispute("whose is it", "9"), **other)
    tags = replace(stray.photograph.tags, patient="00417")
    made = issued(replace(stray, photograph=replace(stray.photograph, tags=tags)), shot("L"))
    text = text_of(made.pdf)
    assert "No result: incomplete" in text
    assert "The grade of both eyes" in text
    assert not [words for words in ("Grade 0", "No referral", "Other") if words in text]
    assert dataset_of(made).StudyInstanceUID == "2.25.1"


def test_the_picture_is_the_one_that_decides(shot, issued):
    worst, good = shot("L", SEVERE), shot("R")
    made = issued(shot("L"), worst, shot("L"), good, shot("R", FAILED), shot("", FAILED))
    assert [eye.pictured for eye in made.report.eyes[:2]] == [good.sha256, worst.sha256]
    assert "Side not recorded" in text_of(made.pdf)


def test_a_roster_s_name_does_not_hide_the_camera_s(shot, issued):
    assert "Name in the" not in text_of(issued(shot("L"), details=Details(name="Jörg Müller")).pdf)
    text = text_of(issued(shot("L"), details=Details(name="Ann Lee")).pdf)
    assert "Ann Lee" in text
    assert "Müller, Jörg" in text


def test_names_in_any_script_have_their_glyphs(shot, issued):
    def glyphs(name):
        """The numbers of all glyphs on the page. 0 is the box for a character that no font has."""
        other = {str(number): each for number, each in enumerate(name)}
        page = pypdf.PdfReader(io.BytesIO(issued(shot("L"), details=Details(other=other)).pdf))
        shown = [
            part.original_bytes
            for operands, operator in page.pages[0].get_contents().operations
            if operator in (b"Tj", b"TJ")
            for part in (operands[0] if operator == b"TJ" else operands)
            if hasattr(part, "original_bytes")
        ]
        return set(np.frombuffer(b"".join(shown), ">u2"))

    assert 0 in glyphs(["\N{EGYPTIAN HIEROGLYPH A001}"])
    assert 0 not in glyphs(NAMES)


def test_poppler_reads_names_in_their_order(shot, issued):
    names = ["王秀英", "김민준", "محمد", "שרה", "Ґалина", "สมชาย"]
    made = issued(shot("L"), details=Details(other={str(n): name for n, name in enumerate(names)}))
    command = [program("pdftotext", "poppler-utils"), "-enc", "UTF-8", "-", "-"]
    text = subprocess.run(command, input=made.pdf, capture_output=True).stdout.decode()
    assert [name for name in names if name not in text] == []


@pytest.mark.parametrize(
    "text",
    [
        '#read("x") *a* $b$ <c> ^=\\ "',
        "\u202e\x00\x1b(B\r\n<script>\udcff",
        "王" * 5000,
    ],
    ids=["markup", "controls", "long"],
)
def test_text_stays_text_on_one_page(shot, issued, tmp_path, text):
    source = shot("L", SEVERE | {"reason": text}, PatientID="", PatientName="")
    tags = replace(source.photograph.tags, patient=text, issuer=text)
    source = replace(source, photograph=replace(source.photograph, tags=tags))
    other = {f"{number}{text}": text for number in range(30)}
    made = issued(source, details=Details(text, text, text, text, other), graders=[text])
    page = text_of(made.pdf)
    assert "18 more of the roster's columns" in page
    assert "not a medical device" in page
    dataset = dataset_of(made)
    assert [each.keyword for each in dataset if each.VM > 1] == []
    (tmp_path / "report").write_bytes(made.content("dcm"))
    assert errors_of_dciodvfy(tmp_path / "report") == []
    (patient,) = resources_of(made.content("fhir.json"))["Patient"]
    assert name_of(made.report).replace("-", "").isidentifier()
    if text.startswith("#"):
        assert text in page
        assert patient["name"][0]["text"] == text


def test_lesions_are_outlined_where_they_lie(colours, tmp_path):
    from colour_lesions import FAR, NEAR, draw

    Image.fromarray(draw(exudates=[NEAR, FAR])).save(tmp_path / "eye.png")
    graders = load_all(["dr", colours], gate=False)
    screening = retigrade.screen(tmp_path / "eye.png", graders)
    (pdf,) = ReportFolder(tmp_path / "reports").write(screening, graders)
    assert "2 hard exudates" in text_of(pdf.read_bytes())
    command = [program("pdftoppm", "poppler-utils"), "-r", "200", pdf]
    page = np.array(Image.open(io.BytesIO(subprocess.check_output(command))), int)
    exudates, outlines = (
        np.argwhere(np.abs(page - list(colour)).max(axis=2) < 45)
        for colour in ((250, 70, 40), bytes.fromhex(COLOURS["hard_exudates"][1:]))
    )
    assert np.ptp(exudates, axis=0).min() > 50  # there are two
    offsets = outlines[None] - exudates[:, None]
    near = np.abs(offsets).max(axis=2) < 20
    for side in (
        offsets[..., 0] > 0,
        offsets[..., 0] < 0,
        offsets[..., 1] > 0,
        offsets[..., 1] < 0,
    ):
        assert (near & side).any(axis=1).all()

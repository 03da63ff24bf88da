import pydicom
import pytest
from peers import errors_of_dciodvfy, replaced_by, resources_of, text_of
from synthetic import draw_retina, save, write_csv

import retigrade
from retigrade import RetigradeError
from retigrade.reports import ReportFolder


@pytest.fixture
def day(tmp_path):
    for number in (1, 2):
        save(tmp_path / "day" / f"{number}.png", draw_retina(number))
    return tmp_path / "day"


@pytest.fixture
def run(dr, day, tmp_path):
    """With the reports inside the folder that is graded. Returns the PDFs."""

    def grade(*rows):
        roster = write_csv(tmp_path / "day.csv", [("file", "patient", "eye", "name"), *rows])
        folder = ReportFolder(day / "reports")
        screening = retigrade.screen(day, dr, roster=roster, leave_out=folder.holds)
        assert len(screening.results) == 2
        return folder.write(screening, [dr])

    return grade


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def test_each_visit_gets_three_files_of_one_name(cli, day, tmp_path):
    (day / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    (day / "Thumbs.db").write_bytes(b"no picture")
    rows = [("1", "../A", "Ann"), ("2", "../a", "Bo"), ("gone", "C", "Cy")]
    roster = write_csv(tmp_path / "day.csv", [("file", "patient", "name"), *rows])
    options = ["--roster", roster, "--no-lesions", "--model", "dr", "--model", "diseases"]
    assert cli("grade", day, *options, "--no-gate", "--reports", tmp_path / "out").status == 1
    pdfs = sorted((tmp_path / "out").glob("*.pdf"))
    assert len({pdf.name.casefold() for pdf in pdfs}) == 3
    assert set(contents(tmp_path / "out")) == {
        f"{pdf.stem}.{ending}" for pdf in pdfs for ending in ("pdf", "dcm", "fhir.json")
    }
    for pdf, words in zip(pdfs, ["Ann", "Bo", "broken.jpg"], strict=True):
        assert words in text_of(pdf.read_bytes()).replace(" ", "").replace("\u200b", "")
        assert len(resources_of(pdf.with_suffix(".fhir.json").read_bytes())["Patient"]) == 1
        assert errors_of_dciodvfy(pdf.with_suffix(".dcm")) == []
    assert "Findings (diseases)" in text_of(pdfs[0].read_bytes())


def test_a_second_run_changes_only_what_has_changed(run):
    (pdf,) = run(("1", "A", "L", "Ann"), ("2", "A", "R", "Ann"))
    before = contents(pdf.parent)
    pdf.unlink()
    assert run(("1", "A", "L", "Ann"), ("2", "A", "R", "Ann")) == [pdf]
    assert contents(pdf.parent) == before
    assert run(("1", "A", "L", "Anne"), ("2", "A", "R", "Anne")) == [pdf]
    assert "Anne" in text_of(pdf.read_bytes())
    (old,) = (pdf.parent / "superseded").glob("*.dcm")
    assert set(contents(old.parent).values()) == set(before.values())
    first, second = map(pydicom.dcmread, (old, pdf.with_suffix(".dcm")))
    assert replaced_by(second) == first.SOPInstanceUID
    assert second.StudyInstanceUID == first.StudyInstanceUID


def test_a_report_under_the_wrong_patient_is_set_aside_and_another_day_s_stays(run, day, caplog):
    run(("1", "A", "L", ""), ("2", "A", "R", ""))
    (corrected,) = run(("1", "B", "L", ""), ("2", "B", "R", ""))
    assert list(corrected.parent.glob("*.pdf")) == [corrected]
    assert "moved to" in caplog.text
    assert [file.name[0] for file in (corrected.parent / "superseded").iterdir()] == ["A"] * 3
    for number in (1, 2):
        save(day / f"{number}.png", draw_retina(number + 2))
    (later,) = run(("1", "B", "L", ""), ("2", "B", "R", ""))
    assert sorted(later.parent.glob("*.pdf")) == sorted([corrected, later])


def test_a_folder_that_cannot_be_written_is_refused_first(day):
    with pytest.raises(RetigradeError, match=r"--reports .* cannot be written"):
        ReportFolder(day / "1.png" / "reports")

import pytest
from synthetic import draw_retina, read_csv, save, write_csv

from retigrade import RetigradeError
from retigrade.evaluation import evaluate
from retigrade.grading import load_all, screen
from retigrade.models import open_model


@pytest.fixture(scope="module")
def photos(tmp_path_factory, run):
    """A folder, and what `grade` says of it with two models."""
    folder = tmp_path_factory.mktemp("several")
    for i, grade in enumerate([0, 0, 0, 0, 4, 3]):
        save(folder / "images" / f"p{i // 2}_{'LR'[i % 2]}.png", draw_retina(800 + i, grade))
    graders, named = load_all(["diseases", run], gate=False), {"pattern": "{patient}_{eye}"}
    screen(folder / "images", graders, output=folder / "list.csv", **named)
    return folder


def table_of(folder, **columns):
    names = sorted(path.name for path in (folder / "images").iterdir())
    rows = zip(names, *columns.values(), strict=True)
    return write_csv(folder / "t.csv", [("image", *columns), *rows])


@pytest.mark.parametrize(
    ("column", "labels"), [("grade", [0, 0, 0, 1, 4, 3]), ("glaucoma", [0, 1, 0, 0, 1, 0])]
)
def test_all_models_decide_and_the_one_that_fits_gives_the_label(
    run, photos, tmp_path, column, labels
):
    table, rows = table_of(photos, **{column: labels}), read_csv(photos / "list.csv")
    own = open_model(run if column == "grade" else "diseases").identity
    refer = {row["path"] for row in rows if row["decision"] == "refer"}
    assert any(row["decision"] == "no_refer" and row["path"] in refer for row in rows)
    scored = [row for row in rows if row["model"].startswith(own)]
    key = "p_2" if column == "grade" else "p_glaucoma"
    ways = [
        {"model": [run, "diseases"], "gate": False},
        {"model": ["diseases", run], "gate": False},
        {"predictions": photos / "list.csv"},
        {"predictions": tmp_path / "0" / "predictions.csv"},
    ]
    for i, way in enumerate(ways):
        found = evaluate(table, tmp_path / str(i), **way)
        cases = read_csv(tmp_path / str(i) / "cases.csv")
        assert [c["decision"] == "refer" for c in cases] == [r["path"] in refer for r in scored]
        assert [float(c[key]) for c in cases] == pytest.approx([float(r[key]) for r in scored])
        assert found.model["scored"].startswith(own)
        page = (tmp_path / str(i) / "report.html").read_text()
        assert all(open_model(model).identity in page for model in (run, "diseases"))


def test_labels_that_fit_no_model_are_refused_with_each_one_s_reason(run, photos, tmp_path):
    table = table_of(photos, drusen=[0, 1] * 3, scar=[1, 0] * 3)
    with pytest.raises(RetigradeError, match=r"(?s)fit none of the models.*not 'drusen'") as error:
        evaluate(table, tmp_path, model=[run, "diseases"], target=["drusen", "scar"])
    assert "one class for each photograph" in str(error.value)


def test_a_photograph_without_one_model_s_row_is_refused(photos, scored):
    rows = read_csv(photos / "list.csv")
    done = scored([{"image": "p0_L.png", "grade": 0}], rows[1:])
    assert done.status == 2
    assert "p0_L.png: none of diseases@" in done.err


def test_a_good_photograph_overrules_a_finding_in_a_poor_one(scored):
    dr = {"model": "dr", "label": 0} | {f"p_{i}": float(i == 0) for i in range(5)}
    other = {"model": "diseases", "label": "none", "p_amd": 0.1, "p_cataract": 0.1}
    good = {"path": "good", "status": "graded", "decision": "no_refer"}
    poor = {"path": "poor", "status": "ungradable", "decision": "retake"}
    labels = [{"image": name, "patient": 1, "eye": "L", "grade": 0} for name in ("good", "poor")]
    for referrer, decision in [("diseases", "no_refer"), ("dr", "refer")]:
        rows = [good | dr, good | other, poor | {"model": "dr"}, poor | {"model": "diseases"}]
        rows[2 + (referrer == "diseases")]["decision"] = "refer"
        assert scored(labels, rows, "--by", "eye").json["counts"][decision] == 1

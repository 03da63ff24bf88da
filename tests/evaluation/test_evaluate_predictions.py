import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as reference
from synthetic import draw_retina, read_csv, save

from retigrade.evaluation import evaluate, read_predictions
from retigrade.tables import write_table


def ungraded(row, decision="retake"):
    return {"path": row["path"], "status": "ungradable", "decision": decision}


def ece(outcomes, chances):
    bins = [(chances > low / 10) & (chances <= (low + 1) / 10) for low in range(10)]
    return sum(b.mean() * abs(outcomes[b].mean() - chances[b].mean()) for b in bins if b.any())


def of_decision(ill, refer, suffix=""):
    return {
        f"sensitivity{suffix}": reference.recall_score(ill, refer),
        f"specificity{suffix}": reference.recall_score(~ill, ~refer),
        f"ppv{suffix}": reference.precision_score(ill, refer),
        f"npv{suffix}": reference.precision_score(~ill, ~refer),
    }


def averages(truth, labels):
    return {
        "accuracy": reference.accuracy_score(truth, labels),
        "precision": reference.precision_score(truth, labels, average="macro", zero_division=0),
        "recall": reference.recall_score(truth, labels, average="macro"),
        "f1": reference.f1_score(truth, labels, average="macro"),
        "f1_weighted": reference.f1_score(truth, labels, average="weighted"),
    }


def assert_has(done, expected):
    assert done.status == 0, done.err
    assert {name: done.values[name] for name in expected} == pytest.approx(expected)


def test_every_ordinal_metric_is_scikit_learn_s(study, scored):
    s = study()
    graded = np.arange(200) % 7 > 0
    rows = [row if ok else ungraded(row) for row, ok in zip(s.rows, graded, strict=True)]
    truth, p = s.truth[graded], s.p[graded]
    labels, ill, p_refer = p.argmax(1), truth >= 2, p[:, 2:].sum(1)
    expected = {
        **averages(truth, labels),
        **of_decision(s.truth >= 2, s.refer | ~graded),
        **of_decision(ill, s.refer[graded], "_graded"),
        "coverage": graded.mean(),
        "qwk": reference.cohen_kappa_score(truth, labels, weights="quadratic"),
        "kappa": reference.cohen_kappa_score(truth, labels),
        "auc": reference.roc_auc_score(truth, p, multi_class="ovr"),
        "referable_auc": reference.roc_auc_score(ill, p_refer),
        "mae": reference.mean_absolute_error(truth, labels),
        "off_by_two": (abs(truth - labels) >= 2).mean(),
        "brier": reference.brier_score_loss(truth, p),
        "referable_brier": reference.brier_score_loss(ill, p_refer.clip(0, 1)),
        "ece": ece(labels == truth, p.max(1)),
        "referable_ece": ece(ill, p_refer),
    }
    done = scored(s.labels, rows[::-1], drawn=True)
    assert done.values == pytest.approx(expected)
    assert done.json["confusion"] == reference.confusion_matrix(truth, labels).tolist()
    recalls = [own["recall"]["value"] for own in done.json["classes"].values()]
    assert recalls == pytest.approx(reference.recall_score(truth, labels, average=None))
    assert done.page.count("not a medical device") == 1
    assert not re.search(r"https?:|<script", done.page)


@pytest.mark.parametrize("names", [("glaucoma", "normal"), ("_a<b>", "normal", "$\\x$ & co")])
def test_named_classes_are_matched_by_name_and_stay_text(study, scored, names):
    s, count = study(), len(names)
    truth, p = s.truth % count, s.p[:, :count] / s.p[:, :count].sum(1, keepdims=True)
    labels = [{"image": i, "diagnosis": names[own]} for i, own in enumerate(truth)]
    rows = [
        {"path": f"{i}.png", "status": "graded", "label": names[own.argmax()]}
        | {f"p_{name}": float(chance) for name, chance in zip(names, own, strict=True)}
        | {"decision": "refer" if own[1] < 0.5 else "no_refer"}
        for i, own in enumerate(p)
    ]
    area = reference.roc_auc_score(truth, p[:, 1] if count == 2 else p, multi_class="ovr")
    done = scored(labels, rows, drawn=True)
    assert_has(done, averages(truth, p.argmax(1)) | of_decision(truth != 1, p[:, 1] < 0.5))
    assert done.values["auc"] == pytest.approx(area)
    assert "<b>" not in done.page
    drawn = base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', done.page)[1])
    assert names[-1] in "".join(ElementTree.fromstring(drawn).itertext())


def test_findings_are_scored_and_a_patient_has_those_of_either_eye(scored):
    rng, names = np.random.default_rng(0), np.array(["dr", "amd"])
    truth = rng.binomial(1, 0.3, (120, 2))
    p = expit(2 * truth - 1.5 + rng.normal(size=truth.shape))
    labels = [
        {"image": i, "patient": i // 2, "AMD": amd, "dr": dr} for i, (dr, amd) in enumerate(truth)
    ]
    rows = [
        {"path": i, "status": "graded", "label": ";".join(names[own > 0.5]) or "none"}
        | {"p_dr": own[0], "p_amd": own[1], "decision": "refer" if max(own) > 0.5 else "no_refer"}
        for i, own in enumerate(p)
    ]
    worst = [each.reshape(60, 2, 2).max(axis=1) for each in (truth, p)]
    for by, (true, chances) in {"photo": (truth, p), "patient": worst}.items():
        expected = averages(true, chances > 0.5) | of_decision(true.any(1), chances.max(1) > 0.5)
        expected |= {"auc": reference.roc_auc_score(true, chances), "qwk": None}
        assert_has(scored(labels, rows, "--by", by, drawn=True), expected)


def test_with_one_class_left_metrics_are_null_and_undefined(study, scored):
    s = study(40)
    done = scored([{"image": row["image"], "diagnosis": 0} for row in s.labels], s.rows, drawn=True)
    for name in ("qwk", "auc", "referable_auc", "sensitivity", "f1"):
        assert done.json[name] == {"value": None, "low": None, "high": None}
        assert re.search(rf"^{name} +undefined", done.out, re.MULTILINE)
    assert_has(done, {"specificity": (~s.refer).mean(), "accuracy": (s.p.argmax(1) == 0).mean()})
    assert "<td>undefined" in done.page


def test_with_nothing_graded_only_the_decisions_count(study, scored):
    s = study(20)
    rows = [dict.fromkeys(row) | ungraded(row) for row in s.rows]
    expected = {"coverage": 0, "sensitivity": 1, "npv": None, "accuracy": None, "ece": None}
    assert_has(scored(s.labels, rows, "--by", "eye", drawn=True), expected)


def test_a_collapsed_model_is_called_that(study, scored):
    s = study(60)
    done = scored(s.labels, [row | {"label": 0} for row in s.rows])
    assert "collapsed to one class" in done.err
    assert_has(done, averages(s.truth, 0 * s.truth))
    assert [own["recall"]["value"] for own in done.json["classes"].values()] == [1, 0, 0, 0, 0]
    assert done.json["classes"]["3"]["precision"]["value"] is None


def test_the_unmatched_are_named_and_the_counts_add_up(study, scored):
    s = study(60)
    labels = [row | {"split": "test" if i < 50 else "train"} for i, row in enumerate(s.labels)]
    labels[3]["grade"] = None
    rows = [
        *s.rows[2:50],
        {"path": "Thumbs.db", "status": "skipped"},
        s.rows[0] | {"path": "x.jpg"},
    ]
    done = scored([*labels, labels[9]], rows, "--split", "test")
    expected = {"rows": 61, "other_splits": 10, "unlabelled": 1, "repeated": 1, "missing": 2}
    expected |= {"photographs": 47, "predictions": 50, "skipped": 1, "predictions_without_label": 2}
    assert expected.items() <= done.json["counts"].items()
    assert done.json["left_out"]["predictions_without_label"] == ["C:\\exports\\3.JPG", "x.jpg"]
    for name in ("'0'", "'1'", "x.jpg", "3.JPG"):
        assert name in done.err
    assert len(read_csv(done.folder / "predictions.csv")) == 47


def test_a_folder_without_predictions_is_no_tie_but_a_bare_name_is(study, scored):
    s = study(6)
    rows = [row | {"path": f"day/{i}/left.jpg"} for i, row in enumerate(s.rows)]
    labels = [{"image": f"{i}/left.jpg", "grade": i % 5} for i in range(7)]
    assert scored(labels, rows).json["counts"]["missing"] == 1
    tied = scored([{"image": "left.jpg", "grade": 1}], rows)
    assert tied.status == 2
    assert "could be" in tied.err


def test_both_rules_are_printed_where_they_differ(study, scored):
    s = study()
    rows = [row | {"p_refer": min(1.0, p[2:].sum())} for row, p in zip(s.rows, s.p, strict=True)]
    done = scored(s.labels, rows, "--refer-from", 1, suffix=".json")
    for text in (done.out, done.page):
        assert "grade 1 or worse" in text
        assert "grade 2 or worse" in text
    area = reference.roc_auc_score(s.truth >= 1, s.p[:, 1:].sum(1))
    assert_has(done, of_decision(s.truth >= 1, s.refer) | {"referable_auc": area})


def test_labels_of_yes_and_no_score_the_decision_of_a_grader(study, scored):
    s = study()
    labels = [{"image": i, "sent": "yes" if g > 1 else "no"} for i, g in enumerate(s.truth)]
    done = scored(labels, s.rows, "--target", "sent")
    area = reference.roc_auc_score(s.truth > 1, s.p[:, 2:].sum(1))
    assert_has(done, averages(s.truth > 1, s.refer) | {"auc": area})
    assert "whether to refer" in done.err


def test_a_patient_goes_by_the_worse_eye_and_an_ungradable_eye_is_never_cleared(study, scored):
    s = study()
    s.rows[::10] = map(ungraded, s.rows[::10])
    truth, labels = (each.reshape(-1, 2).max(1) for each in (s.truth, s.p.argmax(1)))
    whole = np.arange(100) % 5 > 0
    expected = of_decision(truth >= 2, s.refer.reshape(-1, 2).any(1) | ~whole) | {
        "coverage": 0.8,
        "qwk": reference.cohen_kappa_score(truth[whole], labels[whole], weights="quadratic"),
    }
    assert_has(scored(s.labels, s.rows, "--by", "patient"), expected)
    without_eyes = [{key: row[key] for key in ("image", "grade", "patient")} for row in s.labels]
    assert_has(scored(without_eyes, s.rows, "--by", "patient"), expected)
    # As two shots of one eye, the one that was graded is enough.
    one_eye = scored([row | {"eye": "L"} for row in s.labels], s.rows, "--by", "eye")
    assert (one_eye.json["cases"], one_eye.values["coverage"]) == (100, 1)


def test_subgroups_add_up_and_ages_fall_into_quartiles(study, scored):
    s = study()
    labels = [
        row | {"camera": ("<i>A</i>", "B", "")[i % 3], "age": 20 + i // 5}
        for i, row in enumerate(s.labels)
    ]
    done = scored(labels, s.rows, "--subgroup", "camera", "--subgroup", "Age")
    cameras, ages = done.json["subgroups"].values()
    assert list(cameras) == ["<i>A</i>", "B", "(blank)"]
    assert "<i>" not in done.page
    expected = reference.accuracy_score(s.truth[1::3], s.p[1::3].argmax(1))
    assert cameras["B"]["accuracy"]["value"] == pytest.approx(expected)
    assert {band: own["cases"] for band, own in ages.items()} == dict.fromkeys(
        ["20 to 29", "30 to 39", "40 to 49", "50 to 59"], 50
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p_0": "nan"}, "row 3: p_0 is 'nan'"),
        ({"p_0": 1, "p_1": 1}, "row 3: its probabilities add up to"),
        ({"label": 5}, "row 3: it is graded, but its label '5'"),
        ({"label": None}, "row 3: it is graded, but its label ''"),
        ({"status": "ok"}, "row 3: the status 'ok'"),
        ({"patient": "1.23E+17"}, "row 3: a spreadsheet has put '1.23E+17'"),
        ({"decision": None}, "row 3: the decision ''"),
        ({"path": "C:/exports/0.JPG"}, "is in row 2 too"),
    ],
)
def test_a_bad_row_is_named(study, scored, change, message):
    s = study(10)
    s.rows[1] |= change
    done = scored(s.labels, s.rows)
    assert done.status == 2
    assert message in done.err
    assert not done.folder.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shifts"], "--shifts cannot apply"),
        (["--model", "dr"], "--model cannot apply"),
        (["--split", "test"], "gives no splits"),
        (["--goal", "0.9"], "--goal cannot use '0.9'"),
        (["--goal", "sensitivity=90"], "--goal sensitivity cannot be 90"),
        (["--goal", "sensitivty=0.9"], "Did you mean 'sensitivity'"),
        (["--subgroup", "patiant"], "Did you mean 'patient'"),
    ],
)
def test_a_wrong_call_names_its_option(study, scored, options, message):
    s = study(10)
    done = scored(s.labels, s.rows, *options)
    assert done.status == 2
    assert message in done.err


def test_compare_pairs_the_cases_whatever_their_order(cli, study, scored, tmp_path):
    a, b = study(), study()
    wrong = np.flatnonzero(a.p.argmax(1) != a.truth)[:10]
    for i in wrong:
        b.rows[i]["label"] = int(a.truth[i])
    first, second = scored(a.labels, a.rows, name="a"), scored(b.labels[::-1], b.rows, name="b")
    done = cli("compare", first.folder, second.folder, first.folder, "-o", tmp_path / "both")
    found = json.loads((tmp_path / "both" / "comparison.json").read_text())
    (own, *_), (gain, nothing) = found["metrics"].values(), found["differences"].values()
    assert own["qwk"] == first.json["qwk"]
    assert gain["accuracy"]["value"] == pytest.approx(0.05)
    # The two intervals overlap, and only pairing shows the gain.
    assert first.json["accuracy"]["high"] > second.json["accuracy"]["low"]
    assert 0 < gain["accuracy"]["low"] < 0.05 < gain["accuracy"]["high"] < 0.1
    assert nothing["qwk"] == {"value": 0, "low": 0, "high": 0}
    assert "+0.050" in done.out
    assert "+0.050" in (tmp_path / "both" / "comparison.html").read_text()


def test_compare_refuses_what_cannot_be_paired(cli, study, scored, tmp_path):
    s = study(20)
    first = scored(s.labels, s.rows, name="a").folder
    regraded = [s.labels[0] | {"grade": int(s.truth[0] + 1) % 5}, *s.labels[1:]]
    others = {
        "are in only one": scored(s.labels[1:], s.rows, name="b").folder,
        "different true labels": scored(regraded, s.rows, name="c").folder,
        "one --by": scored(s.labels, s.rows, "--by", "patient", name="d").folder,
        "cannot be opened": tmp_path,
    }
    for message, other in others.items():
        done = cli("compare", first, other)
        assert done.status == 2
        assert message in done.err


def test_class_folders_are_matched_to_predictions(study, tmp_path):
    s, folders = study(12), ("No_DR", "Mild", "Moderate", "Severe", "Proliferate_DR")
    for i, grade in enumerate(s.truth):
        save(tmp_path / "tree" / folders[grade] / f"{i}.jpg", draw_retina(i))
    write_table(tmp_path / "rows.xlsx", s.rows)
    found = evaluate(tmp_path / "tree", tmp_path / "out", predictions=tmp_path / "rows.xlsx")
    assert found.metrics["accuracy"].value == pytest.approx((s.p.argmax(1) == s.truth).mean())


def test_a_row_for_each_patient_keeps_its_subgroup_and_abnormal_is_p_refer(scored):
    labels = [
        {"patient": i, "sex": "FM"[i % 2], "left abnormal": i % 2, "right abnormal": 0}
        for i in range(8)
    ]
    rows = [
        {"path": f"{i}_{eye}.jpg", "status": "graded", "label": "none", "p_dr": 0.05, "p_amd": 0.05}
        | {"p_refer": 0.1 + 0.1 * i * (eye == "left"), "decision": "no_refer"}
        for i in range(8)
        for eye in ("left", "right")
    ]
    done = scored(labels, rows, "--subgroup", "sex", "--by", "patient", drawn=True)
    area = reference.roc_auc_score(np.arange(8) % 2, np.arange(8))
    assert_has(done, {"referable_auc": area, "auc": area, "sensitivity": 0, "accuracy": 0.5})
    assert [own["referable"] for own in done.json["subgroups"]["sex"].values()] == [0, 4]


@pytest.mark.parametrize("decimals", [1, 2])
def test_rounded_probabilities_and_labels_such_as_2_0_are_read(study, scored, decimals):
    s = study()
    p = s.p.round(decimals)
    p[0] = [0, 0, 0.3, 0.3, 0.4]
    p_refer = p[:, 2:].sum(1).clip(max=1)
    rows = [
        row | {f"p_{i}": own[i] for i in range(5)} | {"label": f"{row['label']}.0", "p_refer": sums}
        for row, own, sums in zip(s.rows, p.tolist(), p_refer.tolist(), strict=True)
    ]
    rows[0] |= {"p_0": -1e-17, "p_refer": 1.01}
    assert abs(p.sum(1) - 1).max() > 0.9 * 10**-decimals
    area = reference.roc_auc_score(s.truth >= 2, p_refer)
    assert_has(scored(s.labels, rows), averages(s.truth, s.p.argmax(1)) | {"referable_auc": area})


def test_a_table_of_two_nameless_models_is_refused_and_one_model_s_rows_of_it_are_read(
    study, scored
):
    s = study(20)
    other = {"status": "graded", "label": "none", "p_amd": 0.1, "decision": "no_refer"}
    both = scored(s.labels, [*s.rows, *(other | {"path": row["path"]} for row in s.rows)])
    assert both.status == 2
    assert "name the model in a 'model' column" in both.err
    own = scored(s.labels, [row | {"p_amd": None, "p_refer": None} for row in s.rows])
    assert_has(own, {"referable_auc": reference.roc_auc_score(s.truth >= 2, s.p[:, 2:].sum(1))})


def test_a_total_and_a_row_of_units_are_named_and_change_nothing(study, scored):
    s = study(20)
    units = {"path": "(file)", "label": "0-4"} | {f"p_{i}": "0-1" for i in range(5)}
    total = {"path": "Total", "label": 31, "p_0": 7.5}
    done = scored(s.labels, [dict.fromkeys(s.rows[0]) | units, *s.rows, total])
    assert done.values == scored(s.labels, s.rows, name="clean").values
    assert "row 2 was left out as a row of units" in done.err
    assert "row 23 was left out as a total" in done.err


def test_text_that_a_spreadsheet_would_run_comes_back_as_it_went_in(study, scored):
    s, names = study(4), ["=a", "-b", "'c", "'=d"]
    labels = [{"image": name, "patient": name, "grade": 2} for name in names]
    rows = [row | {"path": n, "patient": n} for row, n in zip(s.rows, names, strict=True)]
    first = scored(labels, rows, "--by", "patient", suffix=".json")
    again = evaluate(
        first.folder.with_name("out-labels.csv"),
        first.folder.with_name("again"),
        predictions=first.folder / "predictions.csv",
        by="patient",
    )
    assert again.counts == first.json["counts"]
    assert read_predictions(first.folder / "cases.csv", again.task).names.tolist() == names


def test_a_target_among_the_columns_is_a_finding_though_each_row_names_just_one(scored):
    p = np.random.default_rng(0).uniform(0.6, 1, (20, 2))
    truth = np.arange(20) % 2
    rows = [
        {"path": i, "status": "graded", "label": "amd", "decision": "refer"}
        | {"p_dr": dr, "p_amd": amd}
        for i, (dr, amd) in enumerate(p)
    ]
    labels = [{"image": i, "amd": own} for i, own in enumerate(truth)]
    area = reference.roc_auc_score(truth, p[:, 1])
    assert_has(scored(labels, rows, "--target", "amd"), {"auc": area})
    retakes = [dict.fromkeys(row) | ungraded(row) for row in rows]
    assert_has(scored(labels, retakes, "--target", "amd"), {"coverage": 0, "auc": None})

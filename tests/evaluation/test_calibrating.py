from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss, recall_score
from synthetic import draw_retina, read_csv, save, write_csv

import retigrade
from retigrade.datasets import Example
from retigrade.evaluation import Predictions, calibrate, evaluate, score
from retigrade.evaluation.calibration.cautions import of_prevalence
from retigrade.evaluation.calibration.fitting import fit, regraded
from retigrade.evaluation.calibration.held_out import cross_validate
from retigrade.evaluation.cohort.sample import Labelled, Sample
from retigrade.grading import Findings, Photograph, Pipeline, Verdict, calibrated, decide
from retigrade.models import Description, Task, Thresholds, open_model
from retigrade.photos import Tags

YES_OR_NO = Task(kind="binary", classes=("no", "yes"), refer_from=1)
BLANK = retigrade.Result(path=None, status="graded", probabilities={}, model="")


@pytest.fixture(scope="module")
def other_clinic(tmp_path_factory):
    """Two photographs for each of 40 patients whom no model has seen."""
    folder, rows = tmp_path_factory.mktemp("other"), [("image", "grade", "patient")]
    for i in range(80):
        save(folder / f"photo{i}.png", draw_retina(500 + i, i // 2 % 5))
        rows.append((f"photo{i}.png", i // 2 % 5, f"MRN-{i // 2}"))
    return write_csv(folder / "clinic.csv", rows)


def sample_of(described, logits, labels, task=None):
    rows = [
        Labelled(
            Example(Path(str(i)), label, "", i),
            Photograph(path=str(i), tags=Tags(), results=(BLANK,)),
            group=i,
            findings=Findings(Verdict("graded"), np.zeros(len(own))),
            logits=own,
        )
        for i, (own, label) in enumerate(zip(logits, labels, strict=True))
    ]
    return regraded(Sample(task or described.task, described.task, "photo", rows), described)


def graded_eyes(counts, bias=0.0, seed=0):
    """Grades, and the logits of a model that sees `bias` grades more than there are."""
    truth = np.repeat(np.arange(5), counts)
    seen = truth + bias + np.random.default_rng(seed).normal(0, 0.7, len(truth))
    return truth, -((np.arange(5) - seen[:, None]) ** 2) / 2


def chances(described, logits):
    return calibrated(logits, described.task, described.calibration)


@pytest.mark.parametrize("bias", [-0.7, 0.7])
@pytest.mark.parametrize(
    ("counts", "binary", "kept"),
    [
        ([120, 0, 60, 0, 0], False, [1, 3, 4]),
        ([120, 30, 60, 2, 1], False, [3, 4]),
        ([120, 30, 60, 40, 0], False, [3, 4]),
        ([120, 30, 60, 0, 0], True, [3, 4]),
    ],
)
def test_grades_that_the_sample_lacks_keep_their_probability_and_urgency(
    counts, binary, kept, bias
):
    parent = open_model("dr").description.model_copy(update={"thresholds": Thresholds()})
    truth, logits = graded_eyes(counts, bias)
    labels = (truth >= 2).astype(int) if binary else truth
    sample = sample_of(parent, logits, labels.tolist(), YES_OR_NO if binary else None)
    fitted = fit(parent, sample, 0.9)
    new = Description.model_validate_json(fitted.described.model_dump_json())
    assert fitted.kept == kept

    _, everyone = graded_eyes([100] * 5, bias, seed=1)
    before, after = chances(parent, everyone), chances(new, everyone)
    assert after[:, kept] == pytest.approx(before[:, kept])
    assert after.sum(axis=1) == pytest.approx(1)
    was, now = (
        decide(before, parent.task, parent.thresholds),
        decide(after, new.task, new.thresholds),
    )
    assert (now.urgent == was.urgent).all()
    assert now.refer[now.urgent].all()
    assert ((now.labels >= 2) == now.refer).all()

    losses = [log_loss(truth >= 2, chances(d, logits)[:, 2:].sum(axis=1)) for d in (parent, new)]
    assert losses[1] < losses[0]
    refer = decide(chances(new, logits), new.task, new.thresholds).refer
    assert 0.9 <= recall_score(truth >= 2, refer) < 0.93


def test_a_second_calibration_leaves_alone_what_the_first_fitted():
    described, (_, everyone) = open_model("dr").description, graded_eyes([20] * 5, seed=1)
    for counts, kept in [([100, 50, 50, 0, 0], [3, 4]), ([100, 0, 50, 0, 0], [1, 3, 4])]:
        truth, logits = graded_eyes(counts, bias=0.5)
        before, sample = chances(described, everyone), sample_of(described, logits, truth.tolist())
        described = fit(described, sample, 0.9).described
        assert chances(described, everyone)[:, kept] == pytest.approx(before[:, kept])


def test_a_sample_of_every_grade_fits_them_all():
    parent, (truth, logits) = open_model("dr").description, graded_eyes([200, 60, 60, 30, 30], 0.7)
    fitted = fit(parent, sample_of(parent, logits, truth.tolist()), 0.9)
    assert not fitted.kept
    shares = np.bincount(truth) / len(truth)
    assert chances(fitted.described, logits).mean(axis=0) == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize("share", [0.5, 1])
def test_what_another_model_refers_counts_towards_the_sensitivity(share):
    parent, (truth, logits) = open_model("dr").description, graded_eyes([100, 0, 200, 0, 0], -0.7)
    sample = sample_of(parent, logits, truth.tolist())
    alone = fit(parent, sample, 0.9)
    theirs = np.random.default_rng(0).random(len(truth)) < share * (truth == 2)
    for i, row in enumerate(sample.found):
        other = retigrade.Result(**vars(BLANK) | {"decision": "refer" if theirs[i] else "no_refer"})
        sample.found[i] = row.with_results([*row.photograph.results, other])
    new = fit(parent, sample, 0.9).described
    ours = decide(chances(new, logits), new.task, new.thresholds).refer
    if share == 1:  # which is no reason for this model to stop referring
        assert new.thresholds.refer == parent.thresholds.refer
    else:
        assert new.thresholds.refer > alone.described.thresholds.refer
        assert 0.9 <= recall_score(truth == 2, ours | theirs) < 0.91


def test_held_out_cases_are_decided_by_fits_that_saw_none_of_their_group(monkeypatch):
    parent, (truth, logits) = open_model("dr").description, graded_eyes([60, 0, 40, 0, 0])
    sample = sample_of(parent, logits, truth.tolist())
    sample.found[:] = [replace(row, group=row.group // 2) for row in sample.found]
    fits = []

    def recorded(parent, part, sensitivity):
        fits.append(({row.group for row in part.found}, fit(parent, part, sensitivity)))
        return fits[-1][1]

    monkeypatch.setattr("retigrade.evaluation.calibration.held_out.fit", recorded)
    table = cross_validate(parent, sample, 0.9)
    assert sorted(table.groups) == [row.group for row in sample.found]
    assert [len(fitted.scores) for _, fitted in fits] == [32] * 5
    for group in range(50):
        (new,) = [fitted.described for seen, fitted in fits if group not in seen]
        expected = decide(chances(new, logits[2 * group : 2 * group + 2]), new.task, new.thresholds)
        assert table.p_refer[table.groups == group] == pytest.approx(expected.p_refer)
        assert table.refer[table.groups == group].tolist() == expected.refer.tolist()


@pytest.mark.parametrize(("referable", "warnings"), [(20, 0), (50, 1)])
def test_only_a_sample_rich_in_disease_is_warned_of(referable, warnings):
    parent = open_model("dr").description
    truth, logits = graded_eyes([100 - referable, 0, referable, 0, 0])
    table = Predictions.from_probabilities(
        chances(parent, logits), truth, np.arange(100), parent.task, parent.thresholds
    )
    assert len([*of_prevalence(score(table, parent.task, intervals=False), "photo")]) == warnings


def test_findings_that_the_sample_lacks_stay_as_they_were():
    parent, rng = open_model("diseases").description, np.random.default_rng(0)
    keys, place = parent.task.keys, parent.task.keys.index("glaucoma")
    logits = rng.normal(-4, 1, (400, len(keys)))
    logits[:, place] = rng.normal(-3, 2, 400)
    glaucoma = rng.random(400) < 1 / (1 + np.exp(-logits[:, place] - 2))
    names = ("glaucoma", "amd", "rvo")
    truth = [(int(flag), 0, int(i < 2)) for i, flag in enumerate(glaucoma)]
    sample = sample_of(parent, logits, truth, Task(kind="multilabel", classes=names, names=names))
    strict, lax = (fit(parent, sample, asked).described for asked in (0.95, 0.5))
    before, after = chances(parent, logits), chances(strict, logits)
    assert after[:, place].mean() == pytest.approx(glaucoma.mean(), abs=0.01)
    assert np.delete(after, place, 1) == pytest.approx(np.delete(before, place, 1))
    assert strict.thresholds.findings["rvo"] == parent.thresholds.findings["rvo"]
    refer = decide(after, strict.task, strict.thresholds).refer
    assert 0.95 <= recall_score(np.any(truth, axis=1), refer) < 0.97
    assert lax.thresholds.refer == parent.thresholds.refer

    coarse = sample_of(parent, logits, glaucoma.astype(int).tolist(), YES_OR_NO)
    after = chances(fit(parent, coarse, 0.9).described, logits)
    assert after[:, 1:] == pytest.approx(before[:, 1:])


@pytest.mark.parametrize(("by", "refer_from"), [("photo", 1), ("patient", 2)])
def test_calibrate_writes_a_whole_model_that_reaches_the_sensitivity(
    cli, run, other_clinic, tmp_path, by, refer_from
):
    options = ("--by", by, "--refer-from", refer_from, "--urgent-from", 4, "--sensitivity", 0.8)
    done = cli(
        "calibrate", other_clinic, "--model", run, *options, "--no-gate", "-o", tmp_path / "new"
    )
    assert done.status == 0, done.err
    old, new = (retigrade.load(model, gate=False) for model in (run, tmp_path / "new"))
    labels = read_csv(other_clinic)
    photos = [other_clinic.parent / row["image"] for row in labels]
    truth, before, after = (
        [int(row["grade"]) for row in labels],
        old.grade(photos),
        new.grade(photos),
    )
    losses = [
        log_loss(truth, [list(r.probabilities.values()) for r in own]) for own in (before, after)
    ]
    assert losses[1] < losses[0]
    assert after[0].model != before[0].model
    assert [r.urgent for r in after] == [r.p_4 >= 0.5 for r in after]

    size = 2 if by == "patient" else 1
    ill = np.reshape(truth, (-1, size)).max(axis=1) >= refer_from
    refer = np.reshape([r.decision == "refer" for r in after], (-1, size)).any(axis=1)
    record = new.folder.description.provenance.calibrated
    assert 0.8 <= recall_score(ill, refer) < 0.8 + 1 / ill.sum()
    assert record.sensitivity.value == pytest.approx(recall_score(ill, refer))
    assert record.threshold.low < new.folder.description.thresholds.refer < record.threshold.high
    assert f"({record.threshold.low:.3f} to" in done.out
    assert record.held_out["sensitivity"].text() in done.out
    assert "held-out specificity" in cli("models", tmp_path / "new").out
    assert f"{ill.mean():.0%} of the graded" in done.err
    assert new.folder.verified("weights.safetensors")
    text = (tmp_path / "new" / "model.json").read_text()
    assert not any(mark in text for mark in ("MRN-", "photo1", str(other_clinic.parent)))
    with pytest.raises(retigrade.RetigradeError, match=r"the 80 rows.*\n.*was calibrated on it"):
        evaluate(other_clinic, tmp_path / "out", model=tmp_path / "new", gate=False)


def test_of_two_models_the_one_that_fits_the_labels_is_fitted(cli, run, other_clinic, tmp_path):
    rows = [(r["image"], r["grade"]) for r in read_csv(other_clinic) if r["grade"] in "023"]
    table = write_csv(tmp_path / "t.csv", [("image", "grade"), *rows[:34]])
    options = ("--images", other_clinic.parent, "--no-gate", "--model", "diseases", "--model", run)
    done = cli("calibrate", table, *options, "-o", tmp_path / "new")
    record = open_model(tmp_path / "new").description.provenance.calibrated
    assert record.parent == open_model(run).identity
    assert record.alongside == (open_model("diseases").identity,)
    assert f"--model {tmp_path / 'new'} --model diseases" in done.err
    assert "too little of grade 1, grade 3, grade 4" in done.err
    assert "together with diseases@" in cli("models", tmp_path / "new").out
    alike = cli("calibrate", table, *options, "--model", "dr", "-o", tmp_path / "other")
    assert alike.status == 2
    assert "only one can be fitted" in alike.err


def test_too_few_cases_are_refused_before_any_grading(
    run, clinic, other_clinic, tmp_path, monkeypatch
):
    monkeypatch.delattr(Pipeline, "read")
    val = sum(row["split"] == "val" for row in read_csv(run / "split.csv"))
    refusals = [
        (run / "split.csv", {}, rf"Too few positives: \d+ of the {val} "),
        (other_clinic, {"by": "patient", "refer_from": 3}, "16 of the 40 labelled visits"),
        (clinic, {}, "Too few positives"),  # once the training rows are left out
        (clinic, {"sensitivity": 90}, "--sensitivity cannot be 90"),
    ]
    for table, options, message in refusals:
        with pytest.raises(retigrade.RetigradeError, match=message):
            calibrate(table, tmp_path / "new", model=run, gate=False, **options)
    assert not list(tmp_path.iterdir())
    with pytest.raises(retigrade.RetigradeError, match="not empty"):
        calibrate(run / "split.csv", run / "model", model=run)

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from marked_retinas import draw_marked, draw_marked_set
from synthetic import read_csv, write_csv

from retigrade.errors import RetigradeError
from retigrade.grading.lesion_model import LesionModel
from retigrade.models import open_lesion_model, open_model
from retigrade.models.lesions import HAEMORRHAGES, HARD_EXUDATES
from retigrade.reporter import LogReporter
from retigrade.retina import find_retina
from retigrade.training import load_outline_recipe, train_outlines, worse_than_parent


def train(marked, output, recipe=None, **options):
    recipe = recipe or load_outline_recipe(marked / "quick.toml")
    return train_outlines(
        marked / "labels.csv", output, masks=marked / "masks", recipe=recipe, **options
    )


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    draw_marked_set(folder)
    return folder


@pytest.fixture(scope="module")
def trained(marked, tmp_path_factory):
    return train(marked, tmp_path_factory.mktemp("runs") / "spots")


def maps_of(model, photo):
    networks = LesionModel(model)
    retina = find_retina(photo)
    maps = networks.look(retina, retina.crop(networks.size), photo.shape[1::-1]).maps
    return np.stack([retina.uncrop(layer, *photo.shape[1::-1]) for layer in maps])


def test_it_learns_to_outline_each_kind_where_it_was_drawn(trained):
    photo, masks, *_ = draw_marked(100, diseased=True)
    maps = maps_of(trained, photo) > 0.5
    for kind, name in ((HAEMORRHAGES, "HE"), (HARD_EXUDATES, "EX")):
        drawn = masks[name] > 0
        assert (maps[kind] & drawn).sum() / (maps[kind] | drawn).sum() > 0.5


def test_a_kind_that_was_never_outlined_is_not_counted(trained):
    thresholds = trained.description.counting.lesions
    assert [threshold is None for threshold in thresholds] == [True, False, False, True]


def test_the_folder_tells_its_origin_and_no_path(trained, marked):
    provenance = trained.description.provenance
    assert provenance.data == {marked.name: {"train": 15, "val": 3}}
    assert {figure.split for figure in provenance.figures} == {"val"}
    for file in trained.path.iterdir():
        assert str(marked.parent).encode() not in file.read_bytes()


def test_evaluate_gives_the_figures_that_training_reported(trained, marked, cli, tmp_path):
    common = ("--masks", marked / "masks", "--model", trained.path, "-o", tmp_path)
    done = cli("evaluate", marked / "labels.csv", "--split", "val", *common)
    assert done.status == 0
    found = {row["name"]: row["value"] for row in read_csv(tmp_path / "lesion_metrics.csv")}
    for figure in trained.description.provenance.figures:
        assert float(found[figure.name]) == pytest.approx(figure.estimate.value, abs=1e-4)


def test_evaluate_leaves_out_what_the_model_learnt_from(trained, marked, cli, tmp_path):
    common = ("--masks", marked / "masks", "--model", trained.path, "-o", tmp_path)
    done = cli("evaluate", marked / "labels.csv", *common)
    assert "15 photographs are left out" in done.err
    assert len(read_csv(tmp_path / "lesion_findings.csv")) == 9


def test_evaluate_leaves_out_the_other_eye_of_a_patient_it_learnt(trained, marked, cli, tmp_path):
    rows = [("eye0", "a", 2), ("eye21", "a", 2), ("eye22", "b", 0), ("eye23", "c", 2)]
    table = write_csv(tmp_path / "own.csv", [("image", "patient", "grade"), *rows])
    cli("evaluate", table, "--images", marked / "images", "--model", trained.path, "-o", tmp_path)
    found = [Path(row["path"]).name for row in read_csv(tmp_path / "lesion_findings.csv")]
    assert found == ["eye22.png", "eye23.png"]


def test_models_describes_it_and_it_is_never_taken_for_a_grader(trained, cli):
    assert "hard_exudates" in cli("models", trained.path).out
    with pytest.raises(RetigradeError, match="gives no grade"):
        open_model(trained.path)
    with pytest.raises(RetigradeError, match="outlines no lesions"):
        open_lesion_model("dr")


def test_an_interrupted_run_ends_with_the_same_weights(trained, marked, tmp_path, caplog):
    class Interrupting(LogReporter):
        def progress(self, stage, done, total):
            if stage == "Training lesions" and done > total // 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(marked, tmp_path, reporter=Interrupting())
    assert len(read_csv(tmp_path / "lesions.csv")) == 1
    with caplog.at_level("INFO", "retigrade"):
        assert train(marked, tmp_path).description.checksums == trained.description.checksums
    assert "Epoch 2 of 2 (lesions)" in caplog.text


def test_init_carries_both_networks_over(trained, marked, tmp_path):
    child = train(
        marked, tmp_path, load_outline_recipe(marked / "quick.toml", epochs=0), init=trained.path
    )
    assert child.description.checksums == trained.description.checksums
    assert trained.identity in child.description.provenance.starting_weights
    assert worse_than_parent(tmp_path) == []
    file = tmp_path / "parent-metrics.json"
    file.write_text(file.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(RetigradeError, match=r"parent-metrics\.json is damaged or from a newer"):
        worse_than_parent(tmp_path)


def test_a_child_that_forgets_a_kind_of_lesion_is_not_recommended(trained, marked, cli, tmp_path):
    fewer = shutil.copytree(marked, tmp_path / marked.name)
    for mask in (fewer / "masks" / "HE").iterdir():
        if mask.name != "eye15.png":  # the one in val
            mask.unlink()
    options = ("--masks", fewer / "masks", "--recipe", fewer / "quick.toml", "--epochs", 0)
    done = cli(
        "train", fewer / "labels.csv", *options, "--init", trained.path, "-o", tmp_path / "run"
    )
    assert done.status == 0
    assert f"worse than {trained.path} in aupr_haemorrhages" in done.err
    assert "Use it with" not in done.err


def test_int8_adds_a_graph_that_outlines_alike_and_is_checked(trained, marked, tmp_path):
    recipe = load_outline_recipe(marked / "quick.toml", epochs=0).model_copy(update={"int8": True})
    quick = train(marked, tmp_path, recipe, init=trained.path)
    photo = draw_marked(100, diseased=True)[0]
    exact, rounded = (maps_of(model, photo) for model in (trained, quick))
    assert 0 < np.abs(rounded - exact)[exact > 0.3].mean() < 0.05
    assert str(tmp_path.parent).encode() not in (quick.path / "int8.onnx").read_bytes()
    (quick.path / "int8.onnx").write_bytes(b"")
    with pytest.raises(RetigradeError, match=r"int8\.onnx is damaged"):
        open_lesion_model(quick.path)


def test_a_run_refuses_other_settings_and_other_masks(trained, marked, tmp_path):
    with pytest.raises(RetigradeError, match=r"lesions\.epochs: 2 before, 3 now"):
        train(marked, trained.path.parent, load_outline_recipe(marked / "quick.toml", epochs=3))
    changed = shutil.copytree(marked, tmp_path / marked.name)
    (changed / "masks" / "EX" / "eye0.png").unlink()
    with pytest.raises(RetigradeError, match="have changed"):
        train(changed, trained.path.parent)


def test_a_damaged_landmark_network_is_named(trained, tmp_path):
    copy = shutil.copytree(trained.path, tmp_path / "copy")
    (copy / "landmarks.onnx").write_bytes(b"cut short")
    with pytest.raises(RetigradeError, match=r"landmarks\.onnx is damaged"):
        open_lesion_model(copy)
    described = json.loads((copy / "model.json").read_text()) | {"format_version": 99}
    (copy / "model.json").write_text(json.dumps(described))
    with pytest.raises(RetigradeError, match="Upgrade retigrade"):
        open_lesion_model(copy)


def test_options_of_graders_are_refused_by_name(marked, cli, tmp_path):
    arguments = ("--masks", marked / "masks", "--arch", "resnet18", "-o", tmp_path)
    done = cli("train", marked / "labels.csv", *arguments)
    assert done.status == 2
    assert "--arch" in done.err

import json
import shutil

import pytest
from synthetic import ROOT

from retigrade import RetigradeError, load
from retigrade.models import bundled_names, open_any_model, write_description


@pytest.fixture
def copy(dr, tmp_path):
    return shutil.copytree(dr.folder.path, tmp_path / "copy")


@pytest.mark.parametrize("name", ["model.onnx", "model.json", "fingerprints.bin"])
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "changed"])
def test_a_damaged_file_is_named(copy, name, damage):
    file = copy / name
    content = file.read_bytes()
    file.unlink()
    if damage != "missing":
        changed = content[:40] + b"\xff" + content[41:]
        file.write_bytes({"empty": b"", "cut": content[:-100], "changed": changed}[damage])
    with pytest.raises(RetigradeError, match=name):
        load(copy)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(format_version=99), "format version 99.*Upgrade"),
        (lambda d: d.update(treshold=d.pop("thresholds")), "thresholds: Field required"),
        (lambda d: d["thresholds"].update(refer=7), "thresholds.refer"),
        (lambda d: d["calibration"]["offsets"].pop(), "calibration.offsets"),
        (lambda d: d["preprocessing"].update(size=512), "gives a size"),
        (lambda d: d["checksums"].clear(), "checksum"),
        (lambda d: d["provenance"]["fingerprints"].update(train=1), "provenance.fingerprints"),
    ],
)
def test_a_wrong_key_is_named(copy, edit, message):
    description = json.loads((copy / "model.json").read_text())
    edit(description)
    (copy / "model.json").write_text(json.dumps(description))
    with pytest.raises(RetigradeError, match=message) as error:
        load(copy)
    assert "model.json" in str(error.value)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(RetigradeError, match="Did you mean 'dr'"):
        load("drr")


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_model_holds_its_weights_once_and_no_path_of_its_maker(name):
    files = sorted(open_any_model(name).path.iterdir())
    names = {"model.json", "fingerprints.bin", "model.onnx"}
    if name == "lesions":  # `nn.load` and `--init` need the float network beside the rounded one
        names |= {"landmarks.onnx", "int8.onnx"}
    assert {file.name for file in files} == names
    for file in files:
        assert b"site-packages" not in file.read_bytes()


@pytest.mark.parametrize("released", ["evaluation/calibrated", "run/finished/model"])
def test_version_1_is_written_anew_with_its_identity_and_every_fingerprint(released, tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "released" / released, tmp_path / "model")
    listed = json.loads((folder / "model.json").read_text())["provenance"]["fingerprints"]
    before = open_any_model(folder)
    write_description(folder, before.description)
    after, stored = open_any_model(folder), json.loads((folder / "model.json").read_text())
    assert (after.identity, stored["format_version"]) == (before.identity, 2)
    assert after.description.provenance == before.description.provenance
    assert stored["provenance"]["fingerprints"] == {key: len(own) for key, own in listed.items()}
    in_order = [each for split in sorted(listed) for each in listed[split]]
    assert (folder / "fingerprints.bin").read_bytes().hex() == "".join(in_order) != ""

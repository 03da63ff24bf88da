import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from synthetic import DEMO, draw_retina, ellipse, read_csv, save

import retigrade
from retigrade.grading.evidence import evidence_map
from retigrade.grading.runtime import Outputs
from retigrade.retina import find_retina


def hottest(heat):
    y, x = np.nonzero(heat == heat.max())
    return np.array([x.mean(), y.mean()]) + 0.5


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("exported", [True, False], ids=["evidence", "class map"])
def test_a_hot_token_lands_on_its_place_in_the_photograph(dr, seed, exported):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(500, 1600, 2))
    radii = min(shape) * rng.uniform(0.28, 0.4, 2)
    centre = np.array(shape[::-1]) / 2 + rng.uniform(-0.08, 0.08, 2) * min(shape)
    retina = find_retina(draw_retina(seed, 0, shape, tuple(centre), tuple(radii)))
    column, row = rng.integers(3, 11, 2)
    class_map = np.zeros((1, 5, 14, 14), np.float32)
    class_map[0, 3, row, column] = 9
    class_map[0, 0, 6, column // 7 * -7 + 10] = 30  # speaks for health, so it stays dark
    evidence = class_map[:, 3:4] - class_map[:, :1] if exported else None
    logits = np.log([[0.1, 0.1, 0.2, 0.5, 0.1]])
    plain = dr.folder.description.calibration.model_copy(
        update={"temperature": 1, "offsets": (0,) * 5}
    )
    described = dr.folder.description.model_copy(update={"calibration": plain})
    outputs = Outputs(logits, np.zeros((1, 1)), class_map, evidence)
    heat = evidence_map(retina, retina.crop(224), outputs, described)

    zoom = min(1, 1024 / max(shape))
    assert heat.shape == pytest.approx(np.array(shape) * zoom, abs=0.5)
    expected = centre + radii * ((np.array([column, row]) + 0.5) / 7 - 1)
    assert hottest(heat) / zoom == pytest.approx(expected, abs=0.02 * radii.max())
    assert heat.max() == round(0.8**2 * 255)
    assert not heat[~ellipse(heat.shape, centre * zoom, radii * zoom * 1.01)].any()


def test_a_trained_model_s_map_is_hottest_on_the_spots_and_dark_without_any(run):
    model = retigrade.load(run, gate=False)
    on_spots = []
    for seed in range(1000, 1006):
        healthy, ill = draw_retina(seed, 0), draw_retina(seed, 3)
        spots, heat = (healthy != ill).any(axis=2), model.evidence_map(ill)
        on_spots.append(heat[spots].mean() / heat[~spots & healthy.any(axis=2)].mean())
        assert model.evidence_map(healthy).max() < heat.max() / 2
    assert np.median(on_spots) > 1.5


def test_each_graded_photograph_gets_its_own_pair_of_files_for_each_model(cli, demo, tmp_path):
    day, maps = tmp_path / "day", tmp_path / "day" / "maps"
    small = cv2.resize(demo, (600, 600), interpolation=cv2.INTER_AREA)
    wide = np.pad(small, ((0, 0), (40, 260), (0, 0)))
    exif = Image.Exif()
    exif[0x0112] = 6
    save(day / "ward" / "turned.jpg", np.rot90(wide), exif=exif, quality=95)
    save(day / "twin.jpg", small, quality=95)
    save(day / "twin.png", small)
    save(day / "black.png", small * 0)
    call = ("grade", day, "--model", "dr", "--model", "diseases", "--maps", maps)
    assert cli(*call, "--no-lesions", "-o", tmp_path / "rows.csv").status == 0

    written = {file.relative_to(maps).as_posix() for file in maps.rglob("*.*")}
    assert written == {
        folder + name + ending
        for folder in ("", "diseases/")
        for name in ("ward/turned", "twin.jpg", "twin.png")
        for ending in (".map.png", ".overlay.jpg")
    }
    rows = [row for row in read_csv(tmp_path / "rows.csv") if "turned" in row["path"]]
    for folder, row in zip((maps, maps / "diseases"), rows, strict=True):
        grey = Image.open(folder / "ward" / "turned.map.png")
        assert (grey.mode, grey.size) == ("L", (900, 600))
        assert Image.open(folder / "ward" / "turned.overlay.jpg").size == (900, 600)
        assert np.max(grey) == pytest.approx(255 * float(row["p_refer"]) ** 2, abs=1)
        assert not np.asarray(grey)[:, 640:].any()


def test_a_second_run_draws_what_is_missing_and_removes_what_is_stale(cli, run, tmp_path):
    day, maps = tmp_path / "day", tmp_path / "day" / "maps"
    for seed, name in enumerate("abc"):
        save(day / f"{name}.png", draw_retina(seed, 4))
    call = ("grade", day, "--model", run, "--no-gate", "-o", tmp_path / "rows.csv")
    assert cli(*call).status == 0
    assert cli(*call, "--maps", maps).status == 0
    kept = (maps / "a.map.png").stat().st_mtime_ns
    (maps / "b.overlay.jpg").unlink()
    save(day / "c.png", np.zeros((128, 128, 3), np.uint8))
    assert cli(*call, "--maps", maps).status == 0

    assert len(read_csv(tmp_path / "rows.csv")) == 3  # maps are not taken for photographs
    assert (maps / "a.map.png").stat().st_mtime_ns == kept
    assert sorted(file.name[0] for file in maps.iterdir()) == list("aabb")


def test_a_file_in_place_of_the_folder_is_named_before_grading(cli, tmp_path):
    shutil.copy(DEMO, tmp_path / "maps")
    answer = cli("grade", DEMO, "--maps", tmp_path / "maps" / "today")
    assert answer.status == 2
    assert "--maps" in answer.err

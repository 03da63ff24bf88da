"""The experiments as data, their data sets as published, and which photographs they take."""

import re
from collections import Counter

import pytest
from synthetic import SHARED, draw_retina, save, write_csv

from retigrade.errors import RetigradeError
from retigrade.experiments import Scale, plan
from retigrade.experiments.definition import load_experiment
from retigrade.experiments.scale import recipe_for

NAMES = ["pytsord-baselines", "pytsord-ablation", "pytsord-shifts"]
NAMES += ["satformer-baselines", "satformer-ablation", "satformer-pretrained"]


def publish(table, header, rows, folder, suffix):
    picture = save(folder / f"{rows[0][0]}{suffix}", draw_retina(shape=(32, 32)))
    for name, *_ in rows[1:]:
        (folder / f"{name}{suffix}").hardlink_to(picture)
    table.parent.mkdir(parents=True, exist_ok=True)
    write_csv(table, [header, *rows])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    aptos = root / "aptos2019-blindness-detection"
    rows = [(f"a{i:011x}", i % 5 if i < 800 else 0) for i in range(1000)]
    publish(aptos / "train.csv", ("id_code", "diagnosis"), rows, aptos / "train_images", ".png")
    eyepacs = root / "EyePACS"
    for table, part, first in (("trainLabels", "train", 0), ("retinopathy_solution", "test", 50)):
        rows = [(f"{first + i}_{eye}", i % 5) for i in range(50) for eye in ("left", "right")]
        publish(eyepacs / f"{table}.csv", ("image", "level"), rows, eyepacs / part, ".jpeg")
    parts = ("Training_Set", "Training"), ("Evaluation_Set", "Validation"), ("Test_Set", "Test")
    for count, (outer, inner) in zip((30, 12, 10), parts, strict=True):
        folder = root / "RFMiD" / outer
        table = folder / f"RFMiD_{inner.replace('Test', 'Testing')}_Labels.csv"
        rows = [(i, i % 2, i % 2, 0) for i in range(1, count + 1)]
        publish(table, ("ID", "Disease_Risk", "DR", "ARMD"), rows, folder / inner, ".png")
    return root


@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_every_row_names_a_network_and_options_that_exist(name, small):
    experiment, scale = load_experiment(name), Scale(small=small)
    recipes = [
        recipe_for(experiment, row, "ordinal", scale) for row in experiment.rows if not row.quoted
    ]
    designs = {(r.design.model_dump_json(), r.loss.model_dump_json()) for r in recipes}
    assert len(designs) > 1 if small else len(designs) == len(recipes)


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the papers")
@pytest.mark.parametrize("name", NAMES[:2] + NAMES[3:5])
def test_each_quoted_figure_stands_in_its_paper(name):
    text = (SHARED.parent / "papers" / f"{name.partition('-')[0]}.txt").read_text(encoding="utf-8")
    printed = {float(number) for number in re.findall(r"\d+\.\d+", text)}
    for row in load_experiment(name).rows:
        for figure in (value for own in row.paper.values() for value in own.values()):
            assert printed & {figure, round(100 * figure, 1)}, row.name


def test_the_balanced_subset_has_120_and_30_of_each_grade(data, tmp_path):
    examples = plan("pytsord-ablation", data, tmp_path).draws["aptos"].table.examples
    tally = Counter((each.split, each.label) for each in examples if each.split)
    assert tally == {(s, grade): n for s, n in (("train", 120), ("val", 30)) for grade in range(5)}


def test_the_whole_set_is_split_80_to_20_and_kept_apart_from_the_paper_s_figures(data, tmp_path):
    planned = plan("pytsord-ablation", data, tmp_path, protocol="whole")
    assert planned.draws["aptos"].counts == {"train": 800, "val": 200}
    assert not planned.as_in_paper


def test_publishers_splits_are_obeyed(data, tmp_path):
    draws = plan("satformer-baselines", data, tmp_path).draws
    assert draws["eyepacs"].counts == {"train": 90, "val": 10, "test": 100}
    assert draws["rfmid"].counts == {"train": 30, "val": 12, "test": 10}
    folders = {"train": "Training", "val": "Validation", "test": "Test"}
    for example in draws["rfmid"].table.examples:
        assert example.path.parent.name == folders[example.split]
        assert example.label == int(example.path.stem) % 2


def test_a_plan_shows_the_size_that_a_recipe_leaves_open(cli, data, tmp_path):
    file = tmp_path / "own.toml"
    file.write_text(
        'format_version = 1\ntitle = "t"\nrecipe = "default"\nprotocols = ["whole"]\n'
        'datasets.aptos = { task = "ordinal", metrics = ["qwk"] }\n'
        'rows = [{ name = "a", title = "A", recipe.arch = "resnet18" }]\n'
    )
    shown = cli("reproduce", file, "--data", data, "-o", tmp_path / "out", "--plan").out
    assert re.search(r"\b0 +224 +10 +16 +to do", shown)


def test_experiments_share_the_runs_that_coincide(data, tmp_path):
    ablation, shifts = (
        {run.path for run in plan(name, data, tmp_path).to_train} for name in NAMES[1:3]
    )
    assert (len(ablation), len(shifts - ablation)) == (11, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pytsord-ablations", "pytsord-ablation'?"),
        ("pytsord-ablation --row no-fsb", "no-fbs"),
        ("pytsord-ablation --seeds 0", "Give 1 or more"),
        ("pytsord-ablation --protocol published", "balanced, whole"),
        ("pytsord-ablation --photographs 3", "too few"),
        ("satformer-ablation --stand-in odir", "rfmid=odir"),
        ("satformer-ablation --stand-in rfmid=odir", "does not hold odir"),
    ],
)
def test_wrong_calls(cli, data, tmp_path, arguments, message):
    result = cli("reproduce", *arguments.split(), "--data", data, "-o", tmp_path / "out")
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()


def test_a_claim_about_a_row_that_is_not_there(tmp_path):
    file = tmp_path / "own.toml"
    file.write_text(
        'format_version = 1\ntitle = "t"\nrecipe = "paper"\nprotocols = ["whole"]\n'
        'datasets.aptos = { task = "ordinal", metrics = ["qwk"] }\n'
        'rows = [{ name = "a", title = "A", base = "pytsord" }]\n'
        'claims = [{ text = "c", row = "a", beats = ["b"], metrics = ["qwk"] }]\n'
    )
    with pytest.raises(RetigradeError, match="no trained row 'b'"):
        load_experiment(file)

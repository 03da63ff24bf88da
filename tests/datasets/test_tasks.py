"""Which task a table's labels pose."""

import pytest
from synthetic import write_csv

from retigrade import RetigradeError
from retigrade.datasets import Labelling, read_labels
from retigrade.models import UNKNOWN


@pytest.fixture
def read(tmp_path):
    def call(*tables, **labelling):
        paths = []
        for number, columns in enumerate(tables):
            rows = [
                (f"{i}.png", *cells) for i, cells in enumerate(zip(*columns.values(), strict=True))
            ]
            for name, *_ in rows:
                (tmp_path / name).touch()
            paths.append(write_csv(tmp_path / f"t{number}.csv", [("image", *columns), *rows]))
        tables = read_labels(paths, Labelling(**labelling))
        return tables[0].task, [example.label for table in tables for example in table.examples]

    return call


@pytest.mark.parametrize(
    ("cells", "kind", "keys", "labels", "refer_from"),
    [
        ("0,1,1.0", "binary", "0 1", [0, 1, 1], 1),
        ("Yes,no,TRUE,negative", "binary", "0 1", [1, 0, 1, 0], 1),
        ("glaucoma,Normal,Glaucoma,glaucoma", "binary", "Normal glaucoma", [1, 0, 1, 1], 1),
        ("refer,no_refer", "binary", "no_refer refer", [1, 0], 1),
        ("myopia,normal,AMD", "multiclass", "normal AMD myopia", [2, 0, 1], 1),
        ("glaucoma,no_glaucoma,N/A", "binary", "no_glaucoma glaucoma", [1, 0], 1),
        ("normal,amd,normal.,NaN,rvo", "multiclass", "normal amd rvo", [0, 1, 0, 2], 1),
        ("normal,anormal", "binary", "normal anormal", [0, 1], 1),
        ("anodr,bmilddr,eproliferativedr", "ordinal", "0 1 2 3 4", [0, 1, 4], 2),
        ("anormal,cmoderateDR,eproDR", "ordinal", "0 1 2 3 4", [0, 2, 4], 2),
        ("a. No DR,d_severe", "ordinal", "0 1 2 3 4", [0, 3], 2),
        ("0,0,0,1,2", "ordinal", "0 1 2 3 4", [0, 0, 0, 1, 2], 2),
        ("normal,normal,Mild,PDR", "ordinal", "0 1 2 3 4", [0, 0, 1, 4], 2),
    ],
)
def test_one_column(read, cells, kind, keys, labels, refer_from):
    task, found = read({"finding": cells.split(",")}, targets=("finding",))
    assert (task.kind, task.keys, task.refer_from) == (kind, tuple(keys.split()), refer_from)
    assert found == labels


def test_the_caller_s_word_wins(read):
    assert read({"grade": "01"})[0].kind == "ordinal"
    assert read({"grade": "01"}, kind="binary")[0].kind == "binary"
    task, labels = read({"label": ["10", "2", "0"]}, kind="multiclass")
    assert (task.keys, labels) == (("0", "2", "10"), [2, 1, 0])
    assert read({"label": ["amd", "rvo"]}, refer_from=0)[0].refer_from == 0
    task, labels = read({"label": "NGC"}, kind="multiclass", label_map={"N": 0, "G": 1, "C": 2})
    assert (task.keys, task.refer_from, labels) == (("N", "G", "C"), 1, [0, 1, 2])


def test_blanks_and_missing_columns_are_unknown_and_never_0(read):
    north = {"dr": ["1", "", "no", ""], "AMD": ["0", "yes", "", ""]}
    task, labels = read(north, {"rvo": "01", "dr": "10"}, targets=("dr", "amd", "rvo"))
    assert (task.kind, task.keys) == ("multilabel", ("dr", "amd", "rvo"))
    u = UNKNOWN
    assert labels == [(1, 0, u), (u, 1, u), (0, u, u), (1, u, 0), (0, u, 1)]


@pytest.mark.parametrize(
    ("columns", "labelling", "message"),
    [
        ({"label": ["Mild", "Moderat", "Severe"]}, {}, "row 3: 'Moderat' is not a known"),
        ({"label": ["R0", "R1", "R2"]}, {}, "--label-map.*--task multiclass"),
        ({"label": ["0", "1", "1", "?"]}, {}, r"row 5: '\?' is not a known"),
        ({"label": ["normal", "amd;rvo"]}, {}, "one class or several findings"),
        ({"label": ["amd", "rvo"]}, {}, "None of the classes 'amd', 'rvo' is known to be healthy"),
        ({"label": ["anodr", "bmilddr", "cother"]}, {}, "known to be healthy.*--label-map"),
        ({"label": ["normal", "amd", "#N/A", "?"]}, {}, r"row 4: '#N/A' is not.*\n.*row 5"),
        ({"label": ["gesund", "krank"]}, {"kind": "multiclass"}, "known to be healthy"),
        ({"label": ["amd", "rvo"]}, {"kind": "binary"}, "not clear which"),
        ({"label": ["normal", "refer", "amd"]}, {}, "p_refer"),
        ({"label": [f"{a}{b}" for a in "abcdefghijklmno" for b in "abcdefghijklmno"]}, {}, "limit"),
        ({"a": "01", "b": "12"}, {"targets": ("a", "b")}, "row 3: '2' in 'b' is not a known"),
        ({"a": "01", "amd": "10"}, {"targets": ("a", "amdd")}, "Did you mean 'amd'"),
        ({"a": "01"}, {"targets": ("a", "A")}, "twice"),
        ({"a": "01", "none": "10"}, {"targets": ("a", "none")}, "ambiguous"),
        ({"a": "01", "b": "10"}, {"targets": ("a", "b"), "kind": "binary"}, "--target once"),
        ({"a": "01", "b": "10"}, {"targets": ("a", "b"), "refer_from": 1}, "--refer-from"),
    ],
)
def test_what_is_ambiguous_is_not_guessed(read, columns, labelling, message):
    with pytest.raises(RetigradeError, match=message):
        read(columns, **labelling)


@pytest.mark.parametrize(
    ("scale", "labelling", "urgent_from"),
    [
        ("R0 R1 R2 R3", {"refer_from": 2}, 3),
        ("R0 R1 R2 R3", {"refer_from": 1, "urgent_from": 2}, 2),
        ("R0 R1 R2 R3S R3A", {}, 4),
        ("R0 R1 R2 R3A R3S", {}, 3),
        ("R0 R1 R2 R3 R4", {"refer_from": 3}, 4),
        ("keine leicht mittel schwer proliferativ", {}, 3),
        ("a b c d e f", {"refer_from": 2}, 5),
        ("well ill", {}, None),
        ("", {}, 3),
        ("", {"urgent_from": 4}, 4),
        ("", {"refer_from": 4}, 4),
    ],
)
def test_the_top_grade_is_urgent_and_on_the_five_step_scale_the_top_two(
    read, scale, labelling, urgent_from
):
    label_map = {label: grade for grade, label in enumerate(scale.split())}
    task, _ = read({"grade": scale.split() or "01234"}, label_map=label_map, **labelling)
    assert task.urgent_from == urgent_from


@pytest.mark.parametrize(
    ("labels", "urgent_from"), [("024", 1), ("024", 5), (["normal", "amd", "rvo"], 2)]
)
def test_only_a_referred_grade_can_be_urgent(read, labels, urgent_from):
    with pytest.raises(RetigradeError, match="--urgent-from"):
        read({"label": labels}, urgent_from=urgent_from)

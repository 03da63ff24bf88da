from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retigrade.photos import PhotoIndex


class Listed(PhotoIndex):
    on_disk = False


def find(name, *files, kind=PhotoIndex):
    return [path.as_posix() for path in kind(Path(), files).find(name)]


def tree(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return PhotoIndex(folder)


@pytest.mark.parametrize("kind", [PhotoIndex, Listed])
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("IMG_1.jpg", "/data/2026-12-29/IMG_1.jpg"),
        ("img_1", "/data/2026-12-29/IMG_1.JPG"),
        ("417", "/data/00417.jpg"),
        ("0", "/data/000.jpg"),
        ("b.v2", "/data/b.v2.tif"),
        ("a\N{NO-BREAK SPACE}b.jpg", "/data/ a b.jpg"),
        ("Zoe\N{COMBINING DIAERESIS}/1.jpg", "/data/Zoë/1.jpg"),
        (".\\p1\\Visit1\\left", "/data/P1/visit1/left.png"),
        ("../exports/1.jpg", "/data/exports/1.jpg"),
        ("C:\\exports\\2026-12-29\\IMG_1.jpg", "/data/2026-12-29/IMG_1.jpg"),
        ('"C:\\exports\\P1\\visit1\\left.png"', "/data/P1/visit1/left.png"),
        ("\\\\camera\\share\\exports\\1.jpg", "/data/exports/1.jpg"),
        ("/home/anna/exports/1.jpg", "/home/ben/exports/1.jpg"),
        ("/mnt/data/exports/1.jpg", "/data/exports/1.jpg"),
    ],
)
def test_a_name_finds_its_file(name, file, kind):
    assert find(name, file, kind=kind) == [file]


@pytest.mark.parametrize("kind", [PhotoIndex, Listed])
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("2026-12-29/IMG_1.jpg", "/data/2026-12-28/IMG_1.jpg"),
        ("2026-12-29/IMG_1.jpg", "/data/exports/IMG_1.jpg"),
        ("patient18/left.jpg", "/data/patient17/left.jpg"),
        ("P2/visit1/left.png", "/data/P1/visit1/left.png"),
        ("smith/visit1/left.png", "/data/jones/visit1/left.png"),
        ("C:\\exports\\Monday\\IMG_1.jpg", "/data/Tuesday/IMG_1.jpg"),
        ("C:\\exports\\2026-12-29\\IMG_1.jpg", "/data/exports/IMG_1.jpg"),
        ("C:\\exports\\2026-12-29\\OD\\1.jpg", "/data/today/OD/1.jpg"),
        ("C:\\exports\\P2\\visit1\\left.png", "/data/P1/visit1/left.png"),
        ("C:\\exports\\smith\\OD\\1.jpg", "/data/exports/jones/OD/1.jpg"),
        ("C:\\exports\\smith\\OD\\1.jpg", "/data/exports/OD/1.jpg"),
        ("1.png", "/data/1.jpg"),
        ("", "/data/1.jpg"),
        ("x" * 5000, "/data/1.jpg"),
    ],
)
def test_a_name_never_finds_another_folder_s_file_though_it_is_the_only_one(name, file, kind):
    assert find(name, file, kind=kind) == []


def test_a_root_never_covers_a_folder_that_tells_the_files_apart():
    files = ("/data/jones/OD/1.jpg", "/data/brown/OD/2.jpg", "/data/OD/2.jpg")
    assert find("C:\\x\\jones\\OD\\1.jpg", *files) == [files[0]]
    assert find("C:\\x\\brown\\OD\\2.jpg", *files) == [files[1]]
    assert find("C:\\x\\smith\\OD\\1.jpg", *files) == []
    assert find("C:\\x\\jones\\OD\\2.jpg", *files) == []


def test_ties_are_all_returned_unless_one_is_in_typed_case():
    assert find("1.jpg", "a/1.jpg", "b/1.JPG") == ["a/1.jpg", "b/1.JPG"]
    assert find("1", "1.jpg", "1.png") == ["1.jpg", "1.png"]
    assert find("7", "007.jpg", "07.jpg") == ["007.jpg", "07.jpg"]
    assert find("7", "007.jpg", "7.jpg") == ["7.jpg"]
    assert find("a.jpg", "a.jpg", "A.JPG") == ["a.jpg"]


def test_zeros_are_lost_only_in_a_table():
    assert find("007", "7.jpg") == []
    assert find("007", "7", kind=Listed) == ["7"]


def test_the_working_folder_counts_for_files_and_not_for_another_table_s_rows(
    tmp_path, monkeypatch
):
    (tmp_path / "2026-12-28").mkdir()
    monkeypatch.chdir(tmp_path / "2026-12-28")
    assert find("2026-12-28/1.jpg", "1.jpg") == ["1.jpg"]
    assert find("2026-12-29/1.jpg", "1.jpg") == []
    assert find("train/1.jpg", "1.jpg", kind=Listed) == ["1.jpg"]
    assert find("set/train/1.jpg", "train/1.jpg", "test/1.jpg", kind=Listed) == ["train/1.jpg"]


def test_a_path_that_exists_here_means_that_file_alone(tmp_path):
    tree(tmp_path, "smith/OD/1.jpg", "jones/OD/1.jpg")
    (tmp_path / "link").symlink_to(tmp_path / "smith")
    typed, linked = str(tmp_path / "smith/OD/1.jpg"), str(tmp_path / "link/OD/1.jpg")
    assert find(typed, str(tmp_path / "jones/OD/1.jpg")) == []
    assert find(typed, linked) == [linked]


def test_a_file_right_there_or_in_images_goes_first(tmp_path):
    index = tree(tmp_path, "1.jpg", "old/1.jpg", "images/2.jpg", "old/2.jpg")
    assert index.find("1.jpg") == [tmp_path / "1.jpg"]
    assert index.find("2.jpg") == [tmp_path / "images/2.jpg"]


def test_an_export_is_found_in_a_copy_of_its_folder_under_any_name(tmp_path):
    index = tree(tmp_path / "copy", "1.jpg", "2.jpg", "a/1.jpg")
    names = [f"/srv/exports/{name}" for name in ("1.jpg", "2.jpg", "a/1.jpg", "a/2.jpg", "b/1.jpg")]
    copied = index.copied_from([*names, "/var/record/dropped.jpg"])
    found = [[path.relative_to(index.folder).as_posix() for path in copied.find(n)] for n in names]
    assert found == [["1.jpg"], ["2.jpg"], ["a/1.jpg"], [], []]
    assert index.find(names[0]) == []


@pytest.mark.parametrize(
    ("folder", "names", "found"),
    [
        ("today", ["C:\\exports\\2026-12-29\\1.jpg"], 0),
        ("patient17", ["C:\\study\\patient18\\1.jpg"], 0),
        ("exports", ["C:\\exports\\smith\\1.jpg"], 0),
        ("copy", ["C:\\set\\train\\1.jpg", "C:\\set\\test\\1.jpg"], 0),
        ("train", ["C:\\set\\train\\1.jpg", "C:\\set\\test\\1.jpg", "C:\\set\\test\\2.jpg"], 1),
        ("copy", ["exports/1.jpg"], 0),
    ],
)
def test_another_day_patient_or_split_is_no_copy(tmp_path, folder, names, found):
    index = tree(tmp_path / folder, "1.jpg", "2.jpg").copied_from(names)
    assert sum(len(index.find(name)) for name in names) == found


FOLDERS = st.lists(st.sampled_from(["P1", "P2", "visit1", "2026-12-28", "2026-12-29"]), max_size=3)
FILES = st.lists(
    st.tuples(FOLDERS.map(tuple), st.sampled_from(["left.jpg", "left.png", "7.jpg", "007.jpg"])),
    unique=True,
    max_size=6,
)


def spelt(files):
    return ["/".join(["/data", *folders, name]) for folders, name in files]


@settings(max_examples=300)
@given(FILES, FOLDERS, st.sampled_from(["left", "left.jpg", "7", "7.jpg", "007"]), st.booleans())
def test_a_relative_name_follows_the_rule_as_a_plain_loop(files, folders, name, on_windows):
    exact, with_zeros = [], []
    for (own_folders, own_name), file in zip(files, spelt(files), strict=True):
        if folders and list(own_folders[-len(folders) :]) != folders:
            continue
        for spelling in (own_name, own_name[:-4]):
            if spelling == name:
                exact.append(file)
            elif spelling.lstrip("0") == name:
                with_zeros.append(file)
    typed = "\\".join([*folders, name]).upper() if on_windows else "/".join([*folders, name])
    assert find(typed, *spelt(files)) == (exact or with_zeros)


VISITS = st.tuples(
    st.tuples(
        st.sampled_from(["2026-12-28", "2026-12-29"]),
        st.sampled_from(["P1", "P2", "P17"]),
        st.sampled_from(["OD", "OS"]),
    ),
    st.sampled_from(["1.jpg", "2.jpg"]),
)


@settings(max_examples=300)
@given(st.lists(VISITS, unique=True, max_size=8), VISITS)
def test_another_computer_s_path_finds_the_same_place_or_nothing(files, wanted):
    found = find("\\".join(["C:\\exports", *wanted[0], wanted[1]]), *spelt(files))
    assert found == (spelt([wanted]) if wanted in files else [])

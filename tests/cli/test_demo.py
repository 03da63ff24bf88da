"""tests/test_install.py follows the walk-throughs on what the demo writes."""

import pytest


@pytest.mark.parametrize("name", [".", "labels.csv"])
def test_the_demo_overwrites_nothing(cli, tmp_path, name):
    (tmp_path / "labels.csv").write_text("mine")
    result = cli("demo", tmp_path / name)
    assert result.status == 2
    assert "Name a new one" in result.err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]

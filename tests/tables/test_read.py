import pytest

from retigrade.tables import read_table


@pytest.mark.parametrize("rows_before", [0, 15_000])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "utf-8") for name in ("白", "é", "João")),
        *(("João", encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
)
def test_one_unusual_id_comes_through_wherever_it_stands(tmp_path, name, encoding, rows_before):
    lines = ["image,patient", *(f"IMG_{i}.png,P{i}" for i in range(rows_before)), f"a.png,{name}"]
    (tmp_path / "a.csv").write_text("\n".join(lines), encoding=encoding)
    table = read_table(tmp_path / "a.csv", lambda row: int("image" in row))
    assert table.header == ("image", "patient")
    assert table.rows[-1].cells == ("a.png", name)

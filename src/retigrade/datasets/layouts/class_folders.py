"""A tree of folders, each named after the label of the photographs in it."""

from pathlib import Path

from retigrade.datasets.labelling import Labelling
from retigrade.datasets.sheet import Sheet
from retigrade.datasets.splits import split_named_in
from retigrade.errors import RetigradeError
from retigrade.photos import PhotoIndex
from retigrade.tables import Row, Table


def from_class_folders(folder: Path, labelling: Labelling, photos: PhotoIndex) -> Sheet:
    """`Mild/a.png`, `train/Mild/a.png` or `Mild/train/a.png`, below any folders that all share."""
    if not photos.files:
        raise RetigradeError(f"{folder} holds no photograph. Name a table, or class folders.")
    places = [file.relative_to(folder) for file in photos.files]
    names = [[part for part in place.parent.parts if not split_named_in(part)] for place in places]
    shared = 0
    while len({tuple(own[shared : shared + 1]) for own in names}) == 1 and names[0][shared + 1 :]:
        shared += 1
    rows = []
    for number, (place, own) in enumerate(zip(places, names, strict=True), start=1):
        label = own[shared] if shared < len(own) else ""
        split = next(filter(None, map(split_named_in, place.parent.parts)), "")
        rows.append(Row(number, (place.as_posix(), label, split)))
    if not any(row.cells[1] for row in rows):
        raise RetigradeError(
            f"{folder} has no class folders. Name its label table, or put each photograph in a "
            "folder called after its label."
        )
    table = Table(("image", labelling.label_column, "split"), tuple(rows))
    return Sheet(folder, table, photos, labelling).read_as("each folder as a label")

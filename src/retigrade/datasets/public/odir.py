"""ODIR-5K, whose flags are the patient's. Only its keywords say what each eye has."""

import re

from retigrade.datasets.sheet import Sheet

# What a keyword starts with or holds. One that starts with `suspected` names no finding.
_GRADES = {
    "severe proliferative": "4",
    "proliferative": "4",
    "severe non": "3",
    "moderate non": "2",
    "mild non": "1",
    "normal fundus": "0",
}
_FINDINGS = {
    "dr": ("proliferative", "diabetic retinopathy"),
    "glaucoma": ("glaucoma",),
    "amd": ("macular degeneration",),
    "rvo": ("vein occlusion",),
    "cataract": ("cataract",),
    "myopia": ("myopia", "myopic"),
    "hypertensive": ("hypertensive",),
}
# These speak of the photograph, and say nothing of the eye.
_FAULTS = {
    *("", "lens dust", "low image quality", "image offset", "no fundus image"),
    *("anterior segment image", "optic disk photographically invisible"),
}


def adapt(sheet: Sheet) -> Sheet:
    keywords = {eye: sheet.column(f"{eye}-Diagnostic Keywords") for eye in ("left", "right")}
    if not all(keywords.values()):
        return sheet
    columns: dict[str, list[str]] = {}
    for eye, cells in keywords.items():
        labels = [_labels(cell) for cell in cells]
        columns |= {f"{eye} {name}": [own[name] for own in labels] for name in labels[0]}
    return sheet.with_columns(columns).read_as("each eye's labels from ODIR's keywords")


def _labels(keywords: str) -> dict[str, str]:
    """An eye with another disease has no grade: its keywords do not rule retinopathy out."""
    words = [word.strip().casefold() for word in re.split("[,\N{FULLWIDTH COMMA}]", keywords)]
    sure = [word for word in words if not word.startswith("susp")]
    grades = [grade for start, grade in _GRADES.items() for w in sure if w.startswith(start)]
    flags = {"abnormal": "normal fundus" not in words} | {
        finding: any(sign in word for word in sure for sign in signs)
        for finding, signs in _FINDINGS.items()
    }
    of_the_eye = set(words) - _FAULTS
    cells = {name: str(int(flag)) if of_the_eye else "" for name, flag in flags.items()}
    return {"grade": max(grades, default="")} | cells

"""What is known of a photograph besides its pixels."""

from dataclasses import dataclass

EYE_WORDS = {
    **dict.fromkeys(("left", "l", "os", "le"), "left"),
    **dict.fromkeys(("right", "r", "od", "re"), "right"),
}


@dataclass(frozen=True)
class Tags:
    patient: str | None = None
    eye: str | None = None  # left or right
    date: str | None = None  # YYYY-MM-DD
    camera: str | None = None
    issuer: str | None = None  # of the patient's id
    birth_date: str | None = None


def parse_eye(text: str) -> str | None:
    """`left` or `right` from `L`, `O.S.`, `Left eye` and the like; None from anything else."""
    letters = "".join(filter(str.isalnum, text.casefold()))
    return EYE_WORDS.get(letters.removesuffix("eye"))

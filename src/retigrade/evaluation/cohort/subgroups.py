"""The same figures for each value of a column, such as a camera or an age band."""

from collections.abc import Sequence

import numpy as np

from retigrade.errors import RetigradeError

_MOST = 100
_MOST_NUMBERS = 12  # a column with more different numbers than this is a measurement
BLANK, MIXED = "(blank)", "(mixed)"


def levels_of(column: str, cells: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each photograph's level, and the levels in order. Measurements fall into quartiles."""
    numbers = {cell: as_number(cell) for cell in cells if cell}
    finite = {cell: number for cell, number in numbers.items() if np.isfinite(number)}
    level = {cell: cell for cell in sorted(numbers, key=lambda c: (finite.get(c, np.inf), c))}
    if len(finite) > _MOST_NUMBERS:
        values = [finite[cell] for cell in cells if cell in finite]
        edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower"))
        bands = {cell: np.searchsorted(edges, number) for cell, number in finite.items()}
        for band in set(bands.values()):
            own = [cell for cell in level if bands.get(cell) == band]
            level |= dict.fromkeys(own, " to ".join(dict.fromkeys([own[0], own[-1]])))
    order = list(dict.fromkeys(level.values()))
    if len(order) > _MOST:
        raise RetigradeError(
            f"--subgroup {column} has {len(order)} different values, past the limit of {_MOST}. "
            "Choose a column that many photographs share, or merge its values."
        )
    return [level.get(cell, BLANK) for cell in cells], order


def divide(
    levels: Sequence[str], order: Sequence[str], members: Sequence[Sequence[int]]
) -> dict[str, np.ndarray]:
    """The cases of each level. A case whose photographs differ is `(mixed)`."""
    shared = ({levels[i] for i in own} for own in members)
    of_case = np.array([own.pop() if len(own) == 1 else MIXED for own in shared], object)
    parts = {level: np.flatnonzero(of_case == level) for level in (*order, BLANK, MIXED)}
    return {level: cases for level, cases in parts.items() if len(cases)}


def as_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan

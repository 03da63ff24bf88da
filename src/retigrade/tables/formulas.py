"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula.

Text that already looks guarded gets one more, so that taking one off always restores it.
"""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

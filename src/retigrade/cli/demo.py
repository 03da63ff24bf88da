"""`retigrade demo`."""

from pathlib import Path
from typing import Annotated

import typer

from retigrade.cli.terminal import say
from retigrade.demo import write_demo


def demo(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Lay out a made-up clinic, to try the other commands without data of your own."""
    write_demo(folder)
    say(f"Wrote a made-up clinic to {folder}. Its README.txt says what each file is.")
    say(
        "In that folder, try: retigrade grade exports --roster appointments.csv "
        '--pattern "{patient}_{eye}" --by patient'
    )

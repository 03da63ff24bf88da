"""The `retigrade` command. Each subcommand parses, calls the library and prints."""

import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer

from retigrade.cli.calibrate import calibrate
from retigrade.cli.check import check
from retigrade.cli.compare import compare
from retigrade.cli.demo import demo
from retigrade.cli.evaluate import evaluate
from retigrade.cli.grade import grade
from retigrade.cli.models import models
from retigrade.cli.reproduce import reproduce
from retigrade.cli.serve import serve
from retigrade.cli.terminal import say
from retigrade.cli.train import train
from retigrade.cli.users import users
from retigrade.errors import RetigradeError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (grade, check, train, evaluate, calibrate, compare, reproduce, serve, models, demo):
    app.command()(command)
app.add_typer(users, name="users")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"retigrade {version('retigrade')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Grade colour photographs of the retina, and train graders on your own."""


def main(arguments: list[str] | None = None) -> None:
    # They remark on tags that are not used. A file that cannot be read gets a reason of its own.
    warnings.filterwarnings("ignore", module="pydicom|PIL")
    try:
        app(arguments, prog_name="retigrade")
    except (RetigradeError, OSError) as error:
        say(f"Error: {error}", "red")
        sys.exit(2)

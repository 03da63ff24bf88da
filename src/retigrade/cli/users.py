"""`retigrade users`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from retigrade.cli.extras import importing
from retigrade.cli.terminal import plain, say, show

if TYPE_CHECKING:
    from retigrade.review.accounts import Accounts

users = typer.Typer(no_args_is_help=True, help="Add, remove or list the accounts of graders.")

Name = Annotated[str, typer.Argument(help="The grader's name, as reviews and letters show it.")]
Served = Annotated[Path | None, typer.Argument(help="The station's folder, as given to serve.")]
Record = Annotated[Path | None, typer.Option(help="The station's record, as given to serve.")]


@users.command()
def add(
    name: Name,
    path: Served = None,
    record: Record = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Give an account a new password.")
    ] = False,
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    accounts = _accounts(path, record)
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    account = accounts.add(name, password, replace)
    say(f"{account.name} can sign in to the station whose record is in {accounts.file.parent}")
    if not (path or record):
        say("A station that serves a folder has its own accounts. For those, add that folder.")


@users.command()
def remove(name: Name, path: Served = None, record: Record = None) -> None:
    """Remove an account and end its sessions. Its reviews stay on record."""
    accounts = _accounts(path, record)
    accounts.remove(name)
    say(f"Removed {name}.")
    if not accounts.all():
        say(f"Now nobody can sign in. To do without accounts, delete {accounts.file}")


@users.command("list")
def list_all(path: Served = None, record: Record = None) -> None:
    """List the accounts."""
    accounts = _accounts(path, record)
    table = Table("Name", "Added", box=None, pad_edge=False)
    for account in accounts.all():
        table.add_row(plain(account.name), account.added)
    if table.rows:
        show(table)
    else:
        say(f"The record in {accounts.file.parent} has no accounts.")


def _accounts(path: Path | None, record: Path | None) -> "Accounts":
    with importing("serve"):
        from retigrade.review import Settings
        from retigrade.review.accounts import Accounts
    return Accounts(Settings(path=path, record=record).record_folder)

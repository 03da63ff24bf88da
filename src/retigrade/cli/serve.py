"""`retigrade serve`."""

from pathlib import Path
from typing import Annotated

import typer

from retigrade.cli.extras import importing
from retigrade.cli.gate import MinQuality, Models, NoGate, NoLesions
from retigrade.cli.terminal import Terminal
from retigrade.grading import load_all


def serve(
    path: Annotated[
        Path | None, typer.Argument(help="A folder of photographs to grade and to watch.")
    ] = None,
    model: Models = None,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a token in RETIGRADE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    roster: Annotated[
        Path | None,
        typer.Option(help="A table of photographs with their patients, or of appointments."),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help="How files are named, as in '{patient}_{eye}'.")
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(
            help="The folder for reviews and their pictures.",
            show_default="one of your own for each PATH; without a PATH, retigrade-review",
        ),
    ] = None,
    sample: Annotated[
        float, typer.Option(help="The share of visits to grade without the model's answer.")
    ] = 0.1,
    second_reading: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Send referrals, and this share of the other visits, to a second grader.",
        ),
    ] = None,
    recall: Annotated[
        str | None,
        typer.Option(
            metavar="MONTHS",
            help="When letters ask a patient back: 12, or for grade 0, grade 1 and so on 24,12.",
        ),
    ] = None,
    letter: Annotated[
        Path | None, typer.Option(help="Your own template for result letters.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A further name for this server; repeatable.")
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="RETIGRADE_TOKEN",
            help="What every client must send. Prefer the variable: others can see a command line.",
        ),
    ] = None,
    dicom_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Receive photographs over DICOM. 0 takes a free one."),
    ] = None,
    dicom_host: Annotated[
        str, typer.Option(help="Where to receive them. Any but loopback needs --allow-sender.")
    ] = "127.0.0.1",
    ae_title: Annotated[
        str | None, typer.Option(help="The station's DICOM title.", show_default="RETIGRADE")
    ] = None,
    allow_sender: Annotated[
        list[str] | None,
        typer.Option(metavar="TITLE@ADDRESS", help="Receive only from this sender; repeatable."),
    ] = None,
    send_to: Annotated[
        str | None,
        typer.Option(metavar="TITLE@HOST:PORT", help="Store each finished report in this PACS."),
    ] = None,
    no_gate: NoGate = False,
    min_quality: MinQuality = None,
    no_lesions: NoLesions = False,
) -> None:
    """Serve the HTTP API, and a page where graders confirm or override the model."""
    with importing("serve"):
        from retigrade import review
        from retigrade.review.settings import parse_recall
    settings = review.Settings(
        path=path,
        record=record,
        roster=roster,
        pattern=pattern,
        letter=letter,
        sample=sample,
        second_reading=second_reading,
        recall=parse_recall(recall),
        host=host,
        port=port,
        allowed_hosts=tuple(allow_host or ()),
        token=token,
        dicom_port=dicom_port,
        dicom_host=dicom_host,
        ae_title=ae_title,
        allowed_senders=tuple(allow_sender or ()),
        send_to=send_to,
    )
    graders = load_all(model, gate=not no_gate, min_quality=min_quality, lesions=not no_lesions)
    review.serve(graders, settings, Terminal())

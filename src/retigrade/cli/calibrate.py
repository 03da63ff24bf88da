"""`retigrade calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from retigrade.cli.evaluate import By, OneTable
from retigrade.cli.gate import MinQuality, Models, NoGate, NoLesions
from retigrade.cli.grade import Unit
from retigrade.cli.labels import Images, LabelMap, ReferFrom, Target, Task, UrgentFrom, mapping_of
from retigrade.cli.terminal import Terminal, say, show_rows
from retigrade.models import open_any_model


def calibrate(
    labels: OneTable,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new model's folder.")],
    images: Images = None,
    model: Models = None,
    split: Annotated[
        str | None, typer.Option(help="train, val or test.", show_default="val, or all rows")
    ] = None,
    by: By = Unit.photo,
    sensitivity: Annotated[
        float, typer.Option(help="The share of referable cases to refer.")
    ] = 0.9,
    no_gate: NoGate = False,
    min_quality: MinQuality = None,
    no_lesions: NoLesions = False,
    target: Target = None,
    task: Task = None,
    label_map: LabelMap = None,
    refer_from: ReferFrom = None,
    urgent_from: UrgentFrom = None,
) -> None:
    """Fit a model's probabilities and threshold to your own labelled photographs."""
    from retigrade import evaluation  # which brings SciPy and matplotlib
    from retigrade.evaluation.predictions import UNITS

    with Terminal() as terminal:
        fitted = evaluation.calibrate(
            labels,
            output,
            images=images,
            model=model,
            split=split,
            by=by.value,
            sensitivity=sensitivity,
            gate=not no_gate,
            min_quality=min_quality,
            lesions=not no_lesions,
            target=target or (),
            task=task.value if task else None,
            label_map=mapping_of(label_map),
            refer_from=refer_from,
            urgent_from=urgent_from,
            reporter=terminal,
        )
    record = fitted.description.provenance.calibrated
    assert record is not None
    held_out = {name: estimate.text() for name, estimate in record.held_out.items()}
    show_rows(
        [f"{record.cases} graded {UNITS[by]}, {record.referable} referable", "fitted", "held out"],
        [
            ["threshold of p_refer", record.threshold.text(), ""],
            ["sensitivity", record.sensitivity.text(), held_out["sensitivity"]],
            ["specificity", record.specificity.text(), held_out["specificity"]],
            ["referable_ece", "", held_out["referable_ece"]],
        ],
    )
    say(
        f"The threshold is for a sensitivity of {sensitivity:g}. Held out, each case was decided "
        "by a fit to other patients, so expect those figures of new ones from this clinic. In "
        "brackets are 95% intervals, which more referable cases narrow."
    )
    together = [name for name in model or () if open_any_model(name).identity in record.alongside]
    options = " ".join(f"--model {name}" for name in (fitted.path, *together))
    if no_lesions:
        options += " --no-lesions"
    if together:
        say(
            f"{record.parent} was fitted. The sensitivity holds only with {' and '.join(together)}."
        )
    say(f"Wrote {fitted.identity}. Use it with: retigrade grade PHOTOS {options}")

"""What the leader tells the followers about a model to train, and what they do with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from retigrade.datasets import Example
from retigrade.errors import RetigradeError
from retigrade.models import ModelFolder, Task, open_model
from retigrade.reporter import LogReporter
from retigrade.training.fit import fit
from retigrade.training.learner import Learner
from retigrade.training.parallel.team import Team
from retigrade.training.recipe import Recipe
from retigrade.training.run_folder import RunFolder
from retigrade.training.samples import Sample
from retigrade.training.start import Start, start_network


@dataclass(frozen=True)
class Job:
    """It crosses the network, so it names no patient and no photograph."""

    run: Path
    recipe: Recipe
    task: Task
    init: Path | None
    teacher: Path | None
    samples: Sequence[Sample]

    @classmethod
    def of(cls, folder: RunFolder, start: Start, samples: Sequence[Sample], task: Task) -> Self:
        nameless = [
            replace(
                sample,
                example=Example(Path(), sample.example.label, sample.example.source, row=0),
                crop=replace(sample.crop, file=sample.crop.file.absolute()),
            )
            for sample in samples
            if not sample.leak
        ]
        init = start.parent.path.absolute() if start.parent else None
        teacher = start.teacher.folder.path.absolute() if start.teacher else None
        return cls(folder.path.absolute(), start.recipe, task, init, teacher, nameless)


def follow(team: Team) -> ModelFolder:
    """Train with the leader, until in place of a job it sends the finished model."""
    while isinstance(job := team.relay(), Job):
        folder = RunFolder(job.run)
        if not folder.record.exists():
            raise RetigradeError(
                f"{folder.path} is not there on node {team.place.node}. Choose a folder with -o "
                "that all nodes share."
            )
        parent, teacher = (open_model(path) if path else None for path in (job.init, job.teacher))
        # Nothing is downloaded: DDP begins by copying the leader's weights.
        start = start_network(job.recipe, job.task, parent, resuming=True, teacher=teacher)
        fit(Learner(start, job.samples, job.task, team.place), folder, LogReporter())
    return job

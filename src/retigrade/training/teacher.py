"""A trained model whose answers a run learns, beside the labels."""

from dataclasses import dataclass

from retigrade import nn
from retigrade.errors import RetigradeError
from retigrade.models import ModelFolder, Preprocessing, Task
from retigrade.nn.readout import Readout


@dataclass(frozen=True)
class Teacher:
    folder: ModelFolder
    readout: Readout

    @property
    def preprocessing(self) -> Preprocessing:
        return self.folder.description.preprocessing


def load_teacher(folder: ModelFolder, task: Task, size: int) -> Teacher:
    described = folder.description
    if (described.task.keys, described.task.multilabel) != (task.keys, task.multilabel):
        raise RetigradeError(
            f"--teacher {described.name} tells {', '.join(described.task.keys)}, and the labels "
            f"tell {', '.join(task.keys)}. Choose a teacher that was trained on such labels."
        )
    if described.preprocessing.size != size:
        raise RetigradeError(
            f"--teacher {described.name} sees the same crops as the new model, so give "
            f"--size {described.preprocessing.size}."
        )
    return Teacher(folder, Readout(nn.load(folder.path.absolute())).eval().requires_grad_(False))

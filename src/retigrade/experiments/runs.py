"""One recipe on one draw. Its folder is named after both, so rows that coincide share it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from retigrade.errors import RetigradeError
from retigrade.experiments.protocols import Draw
from retigrade.files import checksum
from retigrade.models import ModelFolder, open_model
from retigrade.nn.backbones import weights_origin
from retigrade.nn.design import MissingWeightsError, donor_of
from retigrade.reporter import Reporter
from retigrade.training.recipe import DEFAULT_SIZE, Recipe, load_recipe
from retigrade.training.run import train
from retigrade.training.run_folder import RunFolder


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    path: Path

    @classmethod
    def of(cls, recipe: Recipe, seed: int, drawn: Draw, output: Path) -> "Run":
        recipe = recipe.model_copy(update={"seed": seed})
        key = checksum([drawn.key, recipe.model_dump(mode="json", exclude_defaults=True)])
        run = cls(recipe, output / "runs" / f"{drawn.table.source}-{recipe.arch}-{key[:10]}")
        for file in (run.folder.recipe, run.folder.history):
            if run.trained and not file.exists():
                raise RetigradeError(
                    f"{run.path} lacks {file.name}. Copy it back, or delete the run to train it "
                    "again."
                )
        return run

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.path)

    def answers(self, shift: str | None = None) -> Path:
        return self.path / (f"answers-{shift}.npz" if shift else "answers.npz")

    @property
    def trained(self) -> bool:
        """Its answers are enough, so that a run can be kept, or sent on, without its weights."""
        return self.folder.model.exists() or self.answers().exists()

    @property
    def begun(self) -> bool:
        return self.trained or self.folder.checkpoint.exists()

    @property
    def donor(self) -> str | None:
        return donor_of(self.recipe.design)

    @property
    def lacks_weights(self) -> bool:
        """Whether it began without pretrained weights that its network can take."""
        recipe = load_recipe(self.folder.recipe) if self.begun else self.recipe
        return bool(self.donor) and not recipe.pretrained

    @property
    def size(self) -> int:
        return self.recipe.size or DEFAULT_SIZE

    @property
    def network(self) -> str:
        donor = f" on {self.donor}" if self.donor not in (None, self.recipe.arch) else ""
        return f"{self.recipe.arch}{donor}"

    @property
    def starting_weights(self) -> str:
        if not self.donor:
            return "random"
        if not self.lacks_weights:
            return weights_origin(self.donor)
        why = "could not be fetched" if self.recipe.pretrained else "was switched off"
        return f"random: {weights_origin(self.donor)} {why}"

    def model(self) -> ModelFolder:
        if not self.folder.model.exists():
            raise RetigradeError(
                f"{self.path} lacks some answers that this experiment needs, and has no model to "
                f"give them. Copy its {self.folder.model.name} folder back, or delete the run to "
                "train it again."
            )
        return open_model(self.folder.model)

    def finish(self, labels: Path, crops: Path, reporter: Reporter) -> None:
        """Train what is left, from random weights if the pretrained ones cannot be had."""
        if self.trained:
            return
        self.path.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # where there are no links, each run crops for itself
            self.folder.crops.symlink_to(Path("..", "..", crops.name), target_is_directory=True)
        from_random = self.recipe.model_copy(update={"pretrained": False})
        try:
            recipe = from_random if self.lacks_weights else self.recipe
            train(labels, self.path, recipe=recipe, reporter=reporter)
        except MissingWeightsError:
            reporter.warn(
                f"The pretrained weights of {self.donor} could not be fetched, so this row starts "
                f"from random ones, and the table says so. To try again, delete {self.path}."
            )
            train(labels, self.path, recipe=from_random, reporter=reporter)
        self.folder.checkpoint.unlink(missing_ok=True)  # four times the size of the weights

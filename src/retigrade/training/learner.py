"""The Lightning module: steps, validation, and the best weights so far."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader

from retigrade.errors import RetigradeError
from retigrade.models import Calibration, Task, Thresholds
from retigrade.nn import recorded_groups
from retigrade.training import objective
from retigrade.training.batches import Batch, Batches, HeldOutBatches, Inputs, draw_epoch, loader
from retigrade.training.head import StandardisedHead
from retigrade.training.optimiser import parameter_groups, set_learning_rate
from retigrade.training.samples import Sample, in_split, true_labels
from retigrade.training.scores import validation_scores
from retigrade.training.shards import Shard, SyncBatchNorm, gather_batch
from retigrade.training.start import Start
from retigrade.training.views import Views, draw_views, inputs_of


class Learner(LightningModule):
    """Each process runs the network on its shard, and computes the loss of the whole batch."""

    class_weights: Tensor

    def __init__(self, start: Start, samples: Sequence[Sample], task: Task) -> None:
        super().__init__()
        self.readout = start.readout.train()
        self.recipe = start.recipe
        self.preprocessing = start.preprocessing
        self.task = task
        self.teacher = start.teacher  # no submodule: it neither trains nor goes into a checkpoint
        self.train_samples, self.val_samples = in_split(samples, "train"), in_split(samples, "val")
        labels = torch.from_numpy(true_labels(self.train_samples))
        weights = objective.class_weights(labels, task, self.recipe.loss)
        self.register_buffer("class_weights", weights, persistent=False)
        drawn = draw_epoch(self.train_samples, self.recipe, 0)
        sources = [sample.example.source for sample in drawn]
        self.offsets = objective.source_offsets(torch.from_numpy(true_labels(drawn)), sources, task)
        self.total_steps = self.recipe.epochs * len(self._train_batches(Shard(), epoch=0))

        self.head: StandardisedHead | None = None
        if self.recipe.standardise_head:
            width = self.readout.network.get_classifier().in_features
            self.head = StandardisedHead(width, objective.prior_logits(labels, weights, task))

        layers = self.readout.backbone_layers()
        self._frozen = layers[: round(self.recipe.freeze_backbone * len(layers))]
        for layer in self._frozen:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad = False

        self.history: list[dict[str, float | None]] = []
        self.best: dict[str, Any] = {}  # the epoch, its weights, and what `_score` keeps of it
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._val_logits: list[np.ndarray] = []
        self._val_shares: list[np.ndarray] = []  # (B, SatFormer blocks) each

    @property
    def shard(self) -> Shard:
        return Shard(self.global_rank, self.trainer.world_size)

    def _train_batches(self, shard: Shard, epoch: int) -> Batches:
        readouts = [self.readout, self.teacher.readout] if self.teacher else [self.readout]
        with_priors = any(readout.takes_priors for readout in readouts)
        samples = self.train_samples
        return Batches(samples, self.recipe, self.preprocessing, with_priors, epoch, shard)

    def _val_batches(self, shard: Shard) -> HeldOutBatches:
        with_priors = self.readout.takes_priors
        return HeldOutBatches(self.val_samples, self.recipe, self.preprocessing, with_priors, shard)

    def train_dataloader(self) -> DataLoader[Batch]:
        batches = self._train_batches(self.shard, epoch=len(self.history))
        return loader(batches, self.device, self.trainer.num_devices)

    def val_dataloader(self) -> DataLoader[tuple[Inputs, int]]:
        return loader(self._val_batches(self.shard), self.device, self.trainer.num_devices)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = parameter_groups(self, self.readout, self.recipe)
        return torch.optim.AdamW(groups, fused=True if self.device.type == "cpu" else None)

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        """Lightning's own refuses a fused optimiser, even on a CPU, which scales no gradients."""
        if self.recipe.gradient_clip:
            nn.utils.clip_grad_norm_(self.parameters(), self.recipe.gradient_clip)

    def on_train_epoch_start(self) -> None:
        if self.teacher:
            self.teacher.readout.to(self.device)
        for layer in self._frozen:
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()  # its running statistics are weights too

    @property
    def _progress(self) -> float:
        return (self.global_step + 0.5) / self.total_steps

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        recipe = self.recipe
        assert recipe.learning_rate
        # For dropout, which must differ between processes and repeat after resuming.
        torch.manual_seed(recipe.seed + 1_000_003 * self.global_step + 7919 * self.global_rank)
        rate = objective.learning_rate(
            self._progress, recipe.learning_rate, recipe.final_learning_rate, recipe.warmup_share
        )
        set_learning_rate(self.trainer.optimizers[0], rate)
        self.log("learning_rate", rate)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        count = len(batch.labels)
        second = objective.second_views(count, self.recipe.loss)
        with self._at_32_bits():
            views = draw_views(batch, self.recipe, self.preprocessing, len(self.shard.of(second)))
        taught = self._teacher_logits(views, count)
        logits, embeddings, groups = self._student_outputs(views.student, count, second)
        forward = objective.Forward(logits, embeddings, groups, self._offsets(batch), taught)
        terms = objective.total_loss(
            forward, batch.labels, self.class_weights, self.task, self.recipe.loss, self._progress
        )
        self._check_finite(terms["loss"])
        for name, value in terms.items():
            self._losses[name].append(value.item())
        self.log("step_loss", self._losses["loss"][-1])
        return terms["loss"]

    @torch.no_grad()
    def _teacher_logits(self, views: Views, count: int) -> Tensor | None:
        if not self.teacher:
            return None
        with self._at_32_bits():
            inputs = inputs_of(views.scenes, self.teacher.preprocessing)
        logits, _ = self.teacher.readout.classify(*inputs)
        return gather_batch(self, logits, count)

    def _student_outputs(
        self, inputs: Inputs, count: int, second: int
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The whole batch's logits, embeddings and SatFormer groups."""
        statistics: AbstractContextManager[Any] = nullcontext()
        if self.shard.world_size > 1:
            statistics = SyncBatchNorm(self, empty=not self.shard.of(count))
        with recorded_groups(self.readout) as groups, statistics:
            logits, embeddings = self.readout.classify(*inputs)
        logits, embeddings, *groups = (
            gather_batch(self, rows, count, second) for rows in (logits, embeddings, *groups)
        )
        if self.head:
            logits = self.head(embeddings)
        return logits, embeddings, groups

    def _offsets(self, batch: Batch) -> Tensor | float:
        if not self.recipe.loss.source_priors:
            return 0.0
        return torch.stack([self.offsets[source] for source in batch.sources]).to(self.device)

    def _at_32_bits(self) -> torch.autocast:
        return torch.autocast(self.device.type, enabled=False)

    def _check_finite(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise RetigradeError(
                f"Training diverged in epoch {len(self.history) + 1}. Start a new run with a "
                "lower learning_rate in the recipe."
            )

    def on_validation_epoch_start(self) -> None:
        if self.head:
            self.head.fold_into(self.readout.network.get_classifier())

    def validation_step(self, batch: tuple[Inputs, int], batch_idx: int) -> None:
        inputs, count = batch
        with self._at_32_bits(), recorded_groups(self) as groups:  # as the exported model computes
            logits, _ = self.readout.classify(*inputs)
        logits, *groups = (gather_batch(self, rows, count) for rows in (logits, *groups))
        self._check_finite(logits)
        self._val_logits.append(logits.float().cpu().numpy())
        if groups:
            shares = torch.stack([(z > 0).float().mean(dim=1) for z in groups], dim=1)
            self._val_shares.append(shares.cpu().numpy())

    def on_validation_epoch_end(self) -> None:
        scores, outcome = self._score(np.concatenate(self._val_logits))
        shares = np.concatenate(self._val_shares).mean(axis=0) if self._val_shares else ()
        epoch = len(self.history) + 1
        self.history.append(
            {"epoch": epoch}
            | {f"train_{name}": float(np.mean(values)) for name, values in self._losses.items()}
            | {f"val_{name}": None if np.isnan(value) else value for name, value in scores.items()}
            | {f"lesion_share_{i}": float(share) for i, share in enumerate(shares, start=1)}
        )
        self._losses.clear()
        self._val_logits.clear()
        self._val_shares.clear()
        if not self.best or outcome["score"] >= self.best["score"]:
            state = self.readout.network.state_dict()
            weights = {key: tensor.cpu().clone() for key, tensor in state.items()}
            self.best = outcome | {"epoch": epoch, "weights": weights}

    def _score(self, logits: np.ndarray) -> tuple[dict[str, float], dict[str, Any]]:
        """The scores on `val`, and what `best` keeps of them."""
        calibration, thresholds, scores = validation_scores(logits, self.val_samples, self.task)
        criterion = str(self.recipe.keep_best)
        if criterion == "argmax_accuracy":  # uncalibrated, as papers report it
            right = logits.argmax(axis=1) == true_labels(self.val_samples)
            scores[criterion] = float(right.mean())
        if criterion == "last":
            score = 0.0  # among equals, the latest is kept
        elif criterion == "loss" or np.isnan(scores[criterion]):
            score = -scores["loss"]
        else:
            score = scores[criterion]
        return scores, {
            "score": score,
            "calibration": calibration.model_dump(),
            "thresholds": thresholds.model_dump(),
            "photographs": len(self.val_samples),
        }

    @torch.no_grad()
    def _score_best_again(self) -> None:
        """Its score may come from photographs that have since been found to leak."""
        self.readout.eval().network.load_state_dict(self.best["weights"])
        batches = self._val_batches(Shard())
        logits = [self.readout.classify(*batches[step][0])[0] for step in range(len(batches))]
        self.best |= self._score(torch.cat(logits).numpy())[1]
        self.readout.train()

    def restore_best(self) -> tuple[int, Calibration, Thresholds]:
        """Put the best epoch's weights into the network, on the CPU, ready for export."""
        self.readout.cpu().eval().network.load_state_dict(self.best["weights"])
        calibration = Calibration(**self.best["calibration"])
        return self.best["epoch"], calibration, Thresholds(**self.best["thresholds"])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["retigrade"] = {"history": self.history, "best": self.best}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["retigrade"]["history"]
        self.best = checkpoint["retigrade"]["best"]
        # Lightning restores the last epoch's weights after this, and then leaves the CPU.
        if self.best.get("photographs") != len(self.val_samples):
            self._score_best_again()

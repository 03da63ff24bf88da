"""The Lightning module: steps, validation, and the best weights so far."""

import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import cv2
import numpy as np
import torch
from lightning.pytorch import LightningModule
from timm.models import group_parameters
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from retigrade.errors import RetigradeError
from retigrade.models import Calibration, Task, Thresholds
from retigrade.nn import recorded_groups
from retigrade.training.batches import Batch, Batches, HeldOutBatches, Inputs, draw_epoch
from retigrade.training.head import StandardisedHead
from retigrade.training.objective import (
    Forward,
    class_weights,
    learning_rate,
    prior_logits,
    second_views,
    source_offsets,
    total_loss,
)
from retigrade.training.parallel.batch_norm import WholeBatchNorm
from retigrade.training.parallel.place import Place
from retigrade.training.parallel.share import Share
from retigrade.training.samples import Sample, in_split, true_labels
from retigrade.training.scores import validation_scores
from retigrade.training.start import Start
from retigrade.training.views import draw_views, inputs_of


def _workers(device: torch.device, place: Place) -> int:
    """None on a CPU, whose cores the network needs, and none where forking is not safe."""
    if device.type != "cuda" or sys.platform != "linux":
        return 0
    return min(12, max(0, len(os.sched_getaffinity(0)) // place.core_sharers - 1))


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork


def _heights(network: nn.Module, backbone: set[nn.Parameter]) -> dict[nn.Parameter, int]:
    """How many of timm's groups of layers lie above each of the backbone's parameters."""
    grouped: Any = next(
        (part for part in network.modules() if hasattr(part, "group_matcher")), None
    )
    if grouped is None:
        raise RetigradeError("This network has no groups of layers. Take layer_decay out.")
    layers = group_parameters(grouped, grouped.group_matcher(), reverse=True)
    own = {p: layers[name] for name, p in grouped.named_parameters() if p in backbone}
    return {parameter: max(own.values()) - layer for parameter, layer in own.items()}


class Learner(LightningModule):
    """Among several processes, each runs the network on its share and judges the whole batch."""

    class_weights: Tensor

    def __init__(self, start: Start, samples: Sequence[Sample], task: Task, place: Place) -> None:
        super().__init__()
        self.place, self.share = place, Share(place.rank, place.processes)
        self.readout = start.readout.train()
        self.recipe = start.recipe
        self.preprocessing = start.preprocessing
        self.task = task
        self.teacher = start.teacher  # no submodule: it neither trains nor goes into a checkpoint
        self.train_samples, self.val_samples = in_split(samples, "train"), in_split(samples, "val")
        labels = torch.from_numpy(true_labels(self.train_samples))
        weights = class_weights(labels, task, self.recipe.loss)
        self.register_buffer("class_weights", weights, persistent=False)
        self.total_steps = self.recipe.epochs * len(self._batches(0))
        drawn = draw_epoch(self.train_samples, self.recipe, 0)
        sources = [sample.example.source for sample in drawn]
        self.offsets = source_offsets(torch.from_numpy(true_labels(drawn)), sources, task)

        self.head: StandardisedHead | None = None
        if self.recipe.standardise_head:
            width = self.readout.network.get_classifier().in_features
            self.head = StandardisedHead(width, prior_logits(labels, weights, task))

        layers = self.readout.backbone_layers()
        self._frozen = layers[: round(self.recipe.freeze_backbone * len(layers))]
        for layer in self._frozen:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad = False

        self.history: list[dict[str, float | None]] = []
        self.best: dict[str, Any] = {}  # the epoch, its weights, and what `_judge` made of it
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._val_logits: list[np.ndarray] = []
        self._val_shares: list[np.ndarray] = []  # (B, SatFormer blocks) each

    def _batches(self, epoch: int) -> Batches:
        readouts = [self.readout, self.teacher.readout] if self.teacher else [self.readout]
        with_priors = any(readout.takes_priors for readout in readouts)
        samples = self.train_samples
        return Batches(samples, self.recipe, self.preprocessing, with_priors, epoch, self.share)

    def _val_batches(self, share: Share) -> HeldOutBatches:
        with_priors = self.readout.takes_priors
        return HeldOutBatches(self.val_samples, self.recipe, self.preprocessing, with_priors, share)

    def _loader(self, batches: Dataset[Any]) -> DataLoader[Any]:
        workers = _workers(self.device, self.place)
        return DataLoader(
            batches,
            batch_size=None,
            num_workers=workers,
            # Started otherwise, as Python 3.14 would, each runs the caller's script again.
            multiprocessing_context="fork" if workers else None,
            pin_memory=self.device.type == "cuda",
            worker_init_fn=_one_thread,
        )

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self._batches(epoch=len(self.history)))

    def val_dataloader(self) -> DataLoader[tuple[Inputs, int]]:
        return self._loader(self._val_batches(self.share))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        backbone = {p for layer in self.readout.backbone_layers() for p in layer.parameters(False)}
        heights = _heights(self.readout.network, backbone) if self.recipe.layer_decay < 1 else {}
        groups = defaultdict(list)
        for parameter in self.parameters():
            if parameter.requires_grad:
                share = self.recipe.backbone_rate_share if parameter in backbone else 1.0
                share *= self.recipe.layer_decay ** heights.get(parameter, 0)
                decay = self.recipe.weight_decay if parameter.ndim > 1 else 0.0
                groups[share, decay].append(parameter)
        settings = [
            {"params": parameters, "rate_share": share, "weight_decay": decay}
            for (share, decay), parameters in groups.items()
        ]
        return torch.optim.AdamW(settings, fused=self.device.type == "cpu" or None)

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

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        recipe = self.recipe
        assert recipe.learning_rate
        # For dropout, which must differ between processes.
        torch.manual_seed(recipe.seed + 1_000_003 * self.global_step + 7919 * self.place.rank)
        progress = (self.global_step + 0.5) / self.total_steps
        rate = learning_rate(
            progress, recipe.learning_rate, recipe.final_learning_rate, recipe.warmup_share
        )
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = rate * group["rate_share"]
        count = len(batch.labels)
        second = second_views(count, recipe.loss)
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            views = draw_views(batch, recipe, self.preprocessing, len(self.share.of(second)))
            plain = inputs_of(views.scenes, self.teacher.preprocessing) if self.teacher else None
        taught = None
        if self.teacher and plain:
            with torch.no_grad():
                taught = self.share.gather(self.teacher.readout.classify(*plain)[0], count)
        counted = bool(self.share.of(count))
        whole_batch = WholeBatchNorm(counted) if self.place.processes > 1 else nullcontext()
        with recorded_groups(self.readout) as groups, whole_batch:
            logits, embeddings = self.readout.classify(*views.student)
        logits, embeddings, *groups = (
            self.share.gather(rows, count, second) for rows in (logits, embeddings, *groups)
        )
        offsets: Tensor | float = 0.0
        if recipe.loss.source_priors:
            offsets = torch.stack([self.offsets[name] for name in batch.sources]).to(self.device)
        logits = self.head(embeddings) if self.head else logits
        forward = Forward(logits, embeddings, groups, offsets, taught)
        terms = total_loss(
            forward, batch.labels, self.class_weights, self.task, recipe.loss, progress
        )
        self._check_finite(terms["loss"])
        for name, value in terms.items():
            self._losses[name].append(value.item())
        return terms["loss"]

    def on_validation_epoch_start(self) -> None:
        if self.head:
            self.head.fold_into(self.readout.network.get_classifier())

    def validation_step(self, batch: tuple[Inputs, int], batch_idx: int) -> None:
        inputs, count = batch
        # At 32 bits, as the exported model computes.
        with torch.autocast(self.device.type, enabled=False), recorded_groups(self) as groups:
            logits, _ = self.readout.classify(*inputs)
        logits, *groups = (self.share.gather(x, count) for x in (logits, *groups))
        self._check_finite(logits)
        self._val_logits.append(logits.float().cpu().numpy())
        if groups:
            shares = torch.stack([(z > 0).float().mean(dim=1) for z in groups], dim=1)
            self._val_shares.append(shares.cpu().numpy())

    def _check_finite(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise RetigradeError(
                f"Training diverged in epoch {len(self.history) + 1}. Start a new run with a "
                "lower learning_rate in the recipe."
            )

    def on_validation_epoch_end(self) -> None:
        logits = np.concatenate(self._val_logits)
        scores, outcome = self._judge(logits)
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

    def _judge(self, logits: np.ndarray) -> tuple[dict[str, float], dict[str, Any]]:
        """The scores on `val`, and what `best` keeps of them."""
        calibration, thresholds, scores = validation_scores(logits, self.val_samples, self.task)
        if self.recipe.keep_best == "argmax_accuracy":  # uncalibrated, as papers report it
            right = logits.argmax(axis=1) == true_labels(self.val_samples)
            scores["argmax_accuracy"] = float(right.mean())
        score = 0.0 if self.recipe.keep_best == "last" else scores[str(self.recipe.keep_best)]
        if self.recipe.keep_best == "loss" or np.isnan(score):
            score = -scores["loss"]
        return scores, {
            "score": score,
            "calibration": calibration.model_dump(),
            "thresholds": thresholds.model_dump(),
            "photographs": len(self.val_samples),
        }

    @torch.no_grad()
    def _judge_best_again(self) -> None:
        """Its score may come from photographs that have since been found to leak."""
        self.readout.eval().network.load_state_dict(self.best["weights"])
        batches = self._val_batches(Share())
        logits = [self.readout.classify(*batches[step][0])[0] for step in range(len(batches))]
        self.best |= self._judge(torch.cat(logits).numpy())[1]
        self.readout.train()

    def restore_best(self) -> tuple[int, Calibration, Thresholds]:
        """Put the best epoch's weights into the network, on the CPU, ready for export."""
        self.readout.cpu().eval().network.load_state_dict(self.best["weights"])
        calibration = Calibration(**self.best["calibration"])
        return self.best["epoch"], calibration, Thresholds(**self.best["thresholds"])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["retigrade"] = {"history": self.history, "best": self.best}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = (checkpoint["retigrade"][key] for key in ("history", "best"))
        # Lightning restores the last epoch's weights after this, and then leaves the CPU.
        if self.best.get("photographs") != len(self.val_samples):
            self._judge_best_again()

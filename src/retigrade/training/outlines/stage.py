"""What the training of both networks shares: the optimiser, the history and the checkpoints."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.utils.data import Dataset, default_collate

from retigrade.grading import overlapped
from retigrade.reporter import Reporter
from retigrade.training import trainer
from retigrade.training.cluster import find_cluster
from retigrade.training.history import HistoryWriter
from retigrade.training.outlines.recipe import Schedule

_WARMUP_SHARE = 0.02
_DECAY_SHARE = 0.6


@dataclass(frozen=True)
class _Batches:
    """Each is made while the network learns from the one before."""

    examples: Dataset
    schedule: Schedule

    def __len__(self) -> int:
        return self.schedule.steps

    def __iter__(self) -> Iterator[list[Tensor]]:
        return overlapped(self._batch, range(len(self)))

    def _batch(self, step: int) -> list[Tensor]:
        size = self.schedule.batch_size
        return default_collate([self.examples[step * size + i] for i in range(size)])


class Stage(LightningModule):
    """Trains one network. After each epoch it is scored, and looks through more photographs."""

    title: str
    mixed_precision = True

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.schedule = schedule
        self.history: list[dict[str, float]] = []
        self.surveyed: list[tuple[Any, ...]] = []
        self._losses: list[float] = []

    def examples(self, epoch: int) -> Dataset:
        raise NotImplementedError

    def loss(self, *batch: Tensor) -> Tensor:
        raise NotImplementedError

    def review(self, epoch: int) -> dict[str, float]:
        """Renew `surveyed`, and return figures for the history."""
        raise NotImplementedError

    def train_dataloader(self) -> _Batches:
        return _Batches(self.examples(len(self.history)), self.schedule)

    def training_step(self, batch: list[Tensor]) -> Tensor:
        loss = self.loss(*batch)
        self._losses.append(loss.item())
        return loss

    def on_train_epoch_end(self) -> None:
        self.network.eval()
        with torch.no_grad(), self.trainer.precision_plugin.forward_context():
            figures = self.review(len(self.history))
        self.network.train()
        loss = math.fsum(self._losses) / len(self._losses)
        self.history.append({"epoch": len(self.history) + 1, "loss": loss, **figures})
        self._losses.clear()

    def configure_optimizers(self) -> Any:
        weights = list(self.network.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [p for p in weights if p.ndim > 1]},
            {"params": [p for p in weights if p.ndim <= 1], "weight_decay": 0.0},
        ]
        rate, decay = self.schedule.learning_rate, self.schedule.weight_decay
        optimiser = torch.optim.AdamW(groups, rate, (0.9, 0.99), weight_decay=decay, fused=True)
        total = self.schedule.epochs * self.schedule.steps

        def share(step: int) -> float:
            return min(1, (step + 1) / (_WARMUP_SHARE * total), (1 - step / total) / _DECAY_SHARE)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, share)
        return [optimiser], [{"scheduler": scheduler, "interval": "step"}]

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["retigrade"] = {"history": self.history, "surveyed": self.surveyed}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["retigrade"]["history"]
        self.surveyed = checkpoint["retigrade"]["surveyed"]


def fit(stage: Stage, folder: Path, reporter: Reporter) -> None:
    """Train the epochs that the folder's checkpoint does not hold yet."""
    table = folder / f"{stage.title}.csv"
    history = HistoryWriter(table, stage.schedule.epochs, reporter, stage=stage.title)
    trainer.fit(
        stage,
        folder / f"{stage.title}.ckpt",
        trainer.Progress(f"Training {stage.title}", reporter, history.record_epoch),
        find_cluster(),
        epochs=stage.schedule.epochs,
        mixed_precision=stage.mixed_precision,
        log_name=stage.title,
    )

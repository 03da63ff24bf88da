"""Lightning's trainer, with a checkpoint after each epoch and a TensorBoard log."""

import pickle
import signal
from collections.abc import Callable
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.strategies import DDPStrategy

from retigrade.errors import RetigradeError
from retigrade.files import replacing
from retigrade.reporter import Reporter, quiet_loggers
from retigrade.training.cluster import Cluster

TENSORBOARD = "tensorboard"


def hardware(mixed_precision: bool = True) -> dict[str, Any]:
    """The trainer's accelerator, and 16-bit arithmetic where it has instructions for that."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        accelerator, mixed = "cuda", "bf16-mixed" if native else "16-mixed"
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        accelerator, mixed = "cpu", "bf16-mixed" if native else "32-true"
    return {"accelerator": accelerator, "precision": mixed if mixed_precision else "32-true"}


class _AtomicCheckpoints(TorchCheckpointIO):
    """Lightning's own copies from the system's temporary folder, and a kill can cut that short."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as draft:
            torch.save(checkpoint, draft)


class Progress(Checkpoint):
    """Reports each step, and each epoch of the module's `history`.

    Being a `Checkpoint`, it hears of an epoch only once that is saved.
    """

    def __init__(self, title: str, reporter: Reporter, record_epoch: Callable[[Any], None]) -> None:
        self.title, self.reporter, self.record_epoch = title, reporter, record_epoch

    def on_train_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.world_size > 1 and current_thread() is main_thread():
            # Lightning's handler would hang in a broadcast that the others do not expect.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        total = int(trainer.estimated_stepping_batches)
        self.reporter.progress(self.title, trainer.global_step, total)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero and trainer.logger:
            row = module.history[-1]
            scalars = {k: value for k, value in row.items() if k != "epoch" and value is not None}
            trainer.logger.log_metrics(scalars, step=row["epoch"])
            self.record_epoch(module.history)


def fit(
    module: LightningModule,
    checkpoint: Path,
    progress: Progress,
    cluster: Cluster,
    *,
    epochs: int,
    mixed_precision: bool,
    log_name: str = "",
) -> None:
    """Train the epochs that `checkpoint` does not hold yet. The log lies beside it."""
    reporter, device, resuming = progress.reporter, hardware(mixed_precision), checkpoint.exists()
    if resuming:
        reporter.note(f"Resuming after epoch {_epochs_done(checkpoint)}.")
    where = device["accelerator"]
    strategy: DDPStrategy | str = "auto"
    if cluster.world_size > 1:
        where += f" in {cluster.world_size} processes"
        # A standardised head leaves the network's own unused, and timm has others of the kind.
        strategy = DDPStrategy(find_unused_parameters=True)
    reporter.note(f"{progress.title} on {where} at precision {device['precision']}.")
    with quiet_loggers("lightning.pytorch", "lightning.fabric"):
        saving = ModelCheckpoint(
            checkpoint.parent,
            checkpoint.stem,
            save_on_train_epoch_end=True,
            enable_version_counter=False,
        )
        trainer = Trainer(
            **device,
            devices=cluster.devices,
            num_nodes=cluster.nodes,
            strategy=strategy,
            plugins=[cluster.environment, _AtomicCheckpoints()],
            max_epochs=epochs,
            use_distributed_sampler=False,
            reload_dataloaders_every_n_epochs=1,
            num_sanity_val_steps=0,
            callbacks=[saving, progress],
            default_root_dir=checkpoint.parent,
            logger=TensorBoardLogger(checkpoint.parent, TENSORBOARD, version=log_name),
            log_every_n_steps=10,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(module, ckpt_path=checkpoint if resuming else None, weights_only=True)
        except torch.OutOfMemoryError as error:
            raise RetigradeError(
                "The GPU ran out of memory. Lower --size, or batch_size in a recipe."
            ) from error
        except SystemExit:
            # Lightning would end the process without a word, and after SIGTERM with status 0.
            reporter.note("Stopped. The same command resumes after the last finished epoch.")
            if trainer.received_sigterm:
                raise SystemExit(128 + signal.SIGTERM) from None
            raise KeyboardInterrupt from None


def _epochs_done(checkpoint: Path) -> int:
    try:
        content = torch.load(checkpoint, map_location="cpu", weights_only=True)
        return len(content["retigrade"]["history"])
    except (EOFError, KeyError, OSError, RuntimeError, pickle.UnpicklingError) as error:
        raise RetigradeError(
            f"{checkpoint} is damaged. Restore it, or delete it to train from the start."
        ) from error

"""Running Lightning's trainer, with a checkpoint and a report after each epoch."""

import logging
import pickle
import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from retigrade.errors import RetigradeError
from retigrade.files import replacing
from retigrade.reporter import Reporter
from retigrade.training.history import describe_epoch, write_history
from retigrade.training.learner import Learner
from retigrade.training.parallel.strategy import trainer_options
from retigrade.training.parallel.team import sharing_cores
from retigrade.training.run_folder import RunFolder

_CURVES_EVERY = 30  # seconds; drawing them can take longer than a small epoch


class _EpochRecorder(Callback):
    def __init__(self, learner: Learner, folder: RunFolder, reporter: Reporter) -> None:
        self.learner, self.folder, self.reporter = learner, folder, reporter
        self._curves_due = time.monotonic()

    def on_train_start(self, *_: Any, **__: Any) -> None:
        if self.learner.place.processes > 1 and current_thread() is main_thread():
            # Lightning's handler would hang in a broadcast that the others do not expect.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.reporter.progress("Training", trainer.global_step, self.learner.total_steps)

    def on_train_epoch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if not self.learner.place.leads:
            # This writes nothing, but the leader's call waits for it.
            trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)
            return
        with replacing(self.folder.checkpoint) as draft:
            trainer.save_checkpoint(draft, weights_only=False)
        if curves := time.monotonic() >= self._curves_due:
            self._curves_due = time.monotonic() + _CURVES_EVERY
        write_history(self.learner.history, self.folder, self.reporter, curves)
        self.reporter.note(describe_epoch(self.learner.history[-1], self.learner.recipe.epochs))


def hardware(mixed_precision: bool = True) -> dict[str, Any]:
    """The trainer's accelerator, and 16-bit arithmetic where it has instructions for that."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        accelerator, mixed = "cuda", "bf16-mixed" if native else "16-mixed"
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        accelerator, mixed = "cpu", "bf16-mixed" if native else "32-true"
    return {"accelerator": accelerator, "precision": mixed if mixed_precision else "32-true"}


@contextmanager
def hushed(*loggers: str) -> Iterator[None]:
    """Keep libraries' advice to programmers off a user's terminal."""
    levels = {logger: logger.level for logger in map(logging.getLogger, loggers)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def fit(learner: Learner, folder: RunFolder, reporter: Reporter) -> None:
    """Train the epochs that the folder's checkpoint does not hold yet."""
    resuming = folder.checkpoint.exists()
    if resuming:
        reporter.note(f"Resuming after epoch {_epochs_done(folder)}.")
    device, place = hardware(learner.recipe.mixed_precision), learner.place
    where = device["accelerator"]
    if place.processes > 1:
        where += f" in {place.processes} processes"
    reporter.note(f"Training on {where} at precision {device['precision']}.")
    with hushed("lightning.pytorch", "lightning.fabric"), sharing_cores(place.core_sharers):
        trainer = Trainer(
            **device,
            **trainer_options(place),
            max_epochs=learner.recipe.epochs,
            reload_dataloaders_every_n_epochs=1,
            num_sanity_val_steps=0,
            callbacks=[_EpochRecorder(learner, folder, reporter)],
            default_root_dir=folder.path,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            checkpoint = folder.checkpoint if resuming else None
            trainer.fit(learner, ckpt_path=checkpoint, weights_only=True)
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
    if place.leads:  # the curves may lag, and after a kill the table too
        write_history(learner.history, folder, reporter)


def _epochs_done(folder: RunFolder) -> int:
    try:
        checkpoint = torch.load(folder.checkpoint, map_location="cpu", weights_only=True)
        return len(checkpoint["retigrade"]["history"])
    except (EOFError, KeyError, OSError, RuntimeError, pickle.UnpicklingError) as error:
        raise RetigradeError(
            f"{folder.checkpoint} is damaged. Restore it, or delete it to train from the start."
        ) from error

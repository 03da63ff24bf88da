"""One epoch with its gradients recorded. It lies here so that spawned processes can import it."""

import numpy as np
import torch

from retigrade.training.learner import Learner
from retigrade.training.start import start_network
from retigrade.training.trainer import Progress, fit


def length(gradients):
    return torch.cat([gradient.flatten() for gradient in gradients]).norm().item()


class Observed(Learner):
    def setup(self, stage):
        self.seen = {"gradients": [], "applied": [], "photographs": 0}

    def on_before_optimizer_step(self, optimizer):
        named = self.named_parameters()
        self.seen["gradients"].append({k: p.grad.clone() for k, p in named if p.grad is not None})

    def on_train_batch_end(self, outputs, batch, batch_idx):
        self.seen["photographs"] += len(batch.crops)
        self.seen["applied"].append(length(p.grad for p in self.parameters() if p.grad is not None))

    def on_validation_epoch_end(self):
        self.seen["val_logits"] = torch.from_numpy(np.concatenate(self._val_logits))
        super().on_validation_epoch_end()


def observe(cases, folder, process):
    """Save what the main process saw of each case, as `<folder>/<name>/seen.pt`."""
    for name, (recipe, task, samples, teacher) in cases.items():
        learner = Observed(start_network(recipe, task, None, False, teacher), samples, task)
        with torch.no_grad():
            # Away from the zeros that would hide gradients, and from what the others build.
            for tensor in learner.state_dict().values():
                if tensor.is_floating_point() and process.is_main:
                    tensor.add_(0.02 * torch.randn_like(tensor))
        progress = Progress("Training", process.reporter, lambda history: None)
        checkpoint = folder / name / "checkpoint.ckpt"
        fit(learner, checkpoint, progress, process.cluster, epochs=1, mixed_precision=False)
        if process.is_main:
            outcome = {"state": learner.state_dict(), "history": learner.history}
            torch.save(learner.seen | outcome, folder / name / "seen.pt")

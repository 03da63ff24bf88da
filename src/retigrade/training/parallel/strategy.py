"""Lightning's DDP, for processes that are already running and in their group."""

from typing import Any

from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from retigrade.training.parallel.place import Place


class _Environment(LightningEnvironment):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self._place = place

    def local_rank(self) -> int:
        return self._place.device

    def node_rank(self) -> int:
        return self._place.node

    def teardown(self) -> None:
        """Leave the launcher's WORLD_SIZE, which Lightning would delete, for the next run."""


class _Strategy(DDPStrategy):
    def _configure_launcher(self) -> None:
        """Have none: Lightning's would run the script again, and refuses a notebook."""


def trainer_options(place: Place) -> dict[str, Any]:
    if place.processes == 1:
        # One process, also inside a cluster's job.
        return {"devices": 1, "plugins": [LightningEnvironment()]}
    return {
        "devices": place.devices,
        "num_nodes": place.nodes,
        # A standardised head leaves the network's own unused, and timm has others of the kind.
        "strategy": _Strategy(cluster_environment=_Environment(place), find_unused_parameters=True),
        "use_distributed_sampler": False,
    }

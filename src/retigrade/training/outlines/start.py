"""The networks that a run starts from."""

from dataclasses import dataclass

import torch

from retigrade.errors import RetigradeError
from retigrade.models import GRAPH_FILE, LesionFolder
from retigrade.models.lesions import LANDMARKS_FILE
from retigrade.nn.backbones import weights_origin
from retigrade.nn.landmarks import LANDMARK_ENCODER, LandmarkNetwork
from retigrade.nn.lesions import LESION_ENCODER, LesionNetwork
from retigrade.nn.weights import load_graph_weights
from retigrade.training.outlines.recipe import OutlineRecipe


@dataclass(frozen=True)
class Start:
    lesions: LesionNetwork
    landmarks: LandmarkNetwork | None
    origin: str
    parent: LesionFolder | None


def start_networks(
    recipe: OutlineRecipe, parent: LesionFolder | None, learns_landmarks: bool, resuming: bool
) -> Start:
    """A parent's landmark network is kept where the run has nothing to teach it."""
    torch.manual_seed(recipe.seed)
    inherits_landmarks = parent is not None and parent.has_landmarks
    encoders = " and ".join(map(weights_origin, (LESION_ENCODER, LANDMARK_ENCODER)))
    try:
        lesions = LesionNetwork(recipe.pretrained and not parent and not resuming)
        landmarks = None
        if learns_landmarks or inherits_landmarks:
            landmarks = LandmarkNetwork(
                recipe.pretrained and not inherits_landmarks and not resuming
            )
    except Exception as error:  # the hub's errors share no narrower base
        raise RetigradeError(
            f"The weights of {encoders} cannot be downloaded: {error}\nConnect to "
            "the internet, give --init, or set pretrained = false in a recipe."
        ) from error
    if parent is None:
        origin = encoders if recipe.pretrained else "random"
        return Start(lesions, landmarks, origin, None)
    load_graph_weights(lesions, parent.path / GRAPH_FILE)
    if landmarks and inherits_landmarks:
        load_graph_weights(landmarks, parent.path / LANDMARKS_FILE)
    origin = f"{parent.identity}, from {parent.description.provenance.starting_weights}"
    return Start(lesions, landmarks, origin, parent)

"""A lesion model whose networks are written by hand and see one colour each, and its retinas."""

import cv2
import numpy as np
import torch
from synthetic import ellipse
from torch import nn

from retigrade.files import sha256
from retigrade.models.lesions import Counting, LesionDescription, LesionProvenance
from retigrade.training.outlines.export import export

SIZE = 512
DISC, FOVEA, NEAR, FAR = (0.76, 0.48), (0.48, 0.52), (0.45, 0.42), (0.33, 0.3)


class RedIsExudate(nn.Module):
    def forward(self, image):
        red = 40 * (image[:, :1] - 0.75)
        return torch.cat([red * 0 - 9, red * 0 - 9, red, red * 0 - 9], dim=1)


class BlueIsDiscAndGreenIsFovea(nn.Module):
    def forward(self, image):
        levels = nn.functional.avg_pool2d(image[:, 1:].flip(1), 2)
        columns = (10 * levels).flatten(2).softmax(dim=2).view_as(levels).sum(dim=2)
        across = (columns * torch.arange(levels.shape[-1])).sum(dim=2)
        return 4 * levels, 10 * (levels.amax(dim=(2, 3)) - 1.8), across[:, 0] - across[:, 1]


def write_model(folder):
    folder.mkdir()
    image, pair = np.ones((1, 3, SIZE, SIZE), np.float32), np.ones((2, 3, 128, 128), np.float32)
    export(RedIsExudate(), image, folder / "model.onnx", ["maps"])
    outputs = ["places", "in_view", "right"]
    export(BlueIsDiscAndGreenIsFovea(), pair, folder / "landmarks.onnx", outputs)
    blank = dict.fromkeys(("software", "starting_weights", "terms"), "")
    described = LesionDescription(
        name="colours",
        counting=Counting(lesions=(0.5, 0.5, 0.5, None)),
        checksums={file.name: sha256(file) for file in folder.iterdir()},
        provenance=LesionProvenance(
            **blank, data={}, recipe={}, thresholds_from=(), figures=(), fingerprints={}
        ),
    )
    (folder / "model.json").write_text(described.model_dump_json())


def draw(width=800, exudates=()):
    """A right eye, in a frame of 4 by 3."""
    size = np.array([width, width * 3 // 4])
    photo = np.full((size[1], width, 3), (130, 70, 40), np.uint8)
    spots = [(DISC, 0.015, (130, 70, 160)), *((at, 0.006, (250, 70, 40)) for at in exudates)]
    for at, radius, colour in [*spots, (FOVEA, 0.015, (130, 200, 40))]:
        cv2.circle(photo, (at * size).astype(int).tolist(), round(radius * width), colour, -1)
    return photo * ellipse(size[::-1], size / 2, (0.36 * width,) * 2)[..., None]

"""Drawn retinas whose lesions and landmarks are known, and a labelled set of them."""

import cv2
import numpy as np
from synthetic import draw_retina, save, write_csv

SHAPE = (150, 200)

QUICK_RECIPE = """
pretrained = false
size = 128

[lesions]
epochs = 2
steps = 40
batch_size = 4
patch = 48
survey = 4
learning_rate = 1e-2
degrade_share = 0.1

[landmarks]
epochs = 2
steps = 2
batch_size = 4
size = 64
survey = 2
"""


def draw_marked(seed, diseased):
    """The photograph, its masks by IDRiD's names, and the disc and fovea. Odd seeds: left eyes."""
    rng = np.random.default_rng(seed)
    photo = draw_retina(seed, shape=SHAPE)
    disc, fovea = ((55, 72), (105, 77)) if seed % 2 else ((145, 72), (95, 77))
    cv2.circle(photo, disc, 10, (235, 170, 120), -1)
    cv2.circle(photo, fovea, 6, (140, 65, 35), -1)
    masks = {}
    for kind, radius, colour in (("HE", 4, (70, 10, 10)), ("EX", 3, (245, 235, 60))):
        if diseased:
            masks[kind] = np.zeros(SHAPE, np.uint8)
            for x, y in rng.integers((65, 35), (135, 115), (4, 2)).tolist():
                cv2.circle(masks[kind], (x, y), radius, 255, -1)
            photo[masks[kind] > 0] = colour
    return photo, masks, disc, fovea


def draw_marked_set(folder, count=24):
    """A third each: outlined, healthy, and graded without masks. The last six are for `test`."""
    rows = [("image", "grade", "split", "oedema_risk", "disc_x", "disc_y", "fovea_x", "fovea_y")]
    for i in range(count):
        diseased = i % 3 != 1
        photo, masks, disc, fovea = draw_marked(i, diseased)
        save(folder / "images" / f"eye{i}.png", photo)
        for kind, mask in masks.items():
            if i % 3 == 0:
                save(folder / "masks" / kind / f"eye{i}.png", mask)
        split = "test" if i >= count - 6 else "val" if i >= count - 9 else "train"
        rows.append((f"eye{i}.png", 2 * diseased, split, 2 * diseased, *disc, *fovea))
    write_csv(folder / "labels.csv", rows)
    (folder / "quick.toml").write_text(QUICK_RECIPE)

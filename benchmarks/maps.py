"""Whether evidence maps point at disease, beside chance and a filter that knows no model.

python benchmarks/maps.py lesions IDRID_LESIONS   # images/, and masks/ with MA, HE, EX and SE
python benchmarks/maps.py heat LABELS             # `image` and `grade`, with images/ beside it
python benchmarks/maps.py covering IDRID_LESIONS
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import roc_auc_score

import retigrade
from retigrade.photos import read_photo
from retigrade.retina import find_field_of_view
from retigrade.retina.lettering import paint_over

NEAR = 0.02  # of the width
COVERED = 0.05  # of the retina


def retina_in(photo):
    y, x = np.indices(photo.shape[:2]) + 0.5
    return find_field_of_view(photo).contains(x, y, margin=0.04)


def model_map(model, photo):
    return cv2.resize(model.evidence_map(photo), photo.shape[1::-1]).astype(np.float32)


def top_hat(photo):
    """Small bright spots in the green channel."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(NEAR * photo.shape[1]) | 1,) * 2)
    spots = cv2.morphologyEx(photo[..., 1], cv2.MORPH_TOPHAT, disc).astype(np.float32)
    return cv2.GaussianBlur(spots, (0, 0), 0.003 * photo.shape[1]) * retina_in(photo)


def mean_with_interval(values):
    low, high = bootstrap([values], np.mean, random_state=0).confidence_interval
    return f"{np.mean(values):.3f} ({low:.3f} to {high:.3f})"


def lesions(model, folder):
    hits, chances = {"model": [], "top-hat": []}, []
    for file in sorted((folder / "images").iterdir()):
        photo = read_photo(file)
        masks = [folder / "masks" / kind / f"{file.stem}.png" for kind in ("MA", "HE", "EX", "SE")]
        marked = np.any([cv2.imread(m, cv2.IMREAD_GRAYSCALE) for m in masks if m.exists()], axis=0)
        away = cv2.distanceTransform(np.uint8(~marked), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        near = away <= NEAR * photo.shape[1]
        chances.append(near[retina_in(photo)].mean())
        for name, heat in (("model", model_map(model, photo)), ("top-hat", top_hat(photo))):
            hits[name].append(near.flat[heat.argmax()])
    for name, own in hits.items():
        share = binomtest(int(sum(own)), len(own))
        low, high = share.proportion_ci(method="wilson")
        print(f"{name}: {share.k} of {share.n}, {share.statistic:.3f} ({low:.3f} to {high:.3f})")
    print(f"chance: {mean_with_interval(chances)}")


def heat(model, table):
    with table.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["grade"] in ("0", "2", "3", "4")]
    ill = np.array([row["grade"] != "0" for row in rows])
    photos = (read_photo(table.parent / "images" / row["image"]) for row in rows)
    means = np.array([(model_map(model, p).mean(), top_hat(p).mean()) for p in photos])
    for name, scores in zip(("model", "top-hat"), means.T, strict=True):
        low, high = bootstrap(
            (ill, scores), roc_auc_score, paired=True, n_resamples=1000, random_state=0
        ).confidence_interval
        print(f"{name}: AUC {roc_auc_score(ill, scores):.3f} ({low:.3f} to {high:.3f})")
    print(f"{ill.sum()} referable and {(~ill).sum()} healthy")


def covering(model, folder):
    """Regions are painted over with the local mean. The control is the same regions, turned."""
    rng = np.random.default_rng(0)
    drops = []
    for file in sorted((folder / "images").iterdir()):
        photo = read_photo(file)
        inside, heat = retina_in(photo), model_map(model, photo)
        centre = find_field_of_view(photo).centre
        turn = cv2.getRotationMatrix2D(centre, rng.uniform(60, 300), 1)
        elsewhere = cv2.warpAffine(heat, turn, photo.shape[1::-1])
        covered = [cover(photo, inside, each) for each in (heat, top_hat(photo), elsewhere)]
        grades = [
            sum(int(grade) * p for grade, p in result.probabilities.items())
            for result in model.grade([photo, *covered])
        ]
        drops.append(grades[0] - np.array(grades[1:]))
    own, filtered, control = np.transpose(drops)
    for name, values in (("model", own), ("top-hat", filtered), ("elsewhere", control)):
        print(f"{name}: the expected grade falls by {mean_with_interval(values)}")
    print(f"model less elsewhere: {mean_with_interval(own - control)}")


def cover(photo, inside, heat):
    chosen = np.zeros(inside.size, bool)
    order = np.argsort(np.where(inside, -heat, 1), axis=None, kind="stable")
    chosen[order[: int(COVERED * inside.sum())]] = True
    return paint_over(photo, chosen.reshape(inside.shape), inside, 0.03 * photo.shape[1])


def main():
    measures = {each.__name__: each for each in (lesions, heat, covering)}
    parser = argparse.ArgumentParser()
    parser.add_argument("measure", choices=measures)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", default="dr")
    arguments = parser.parse_args()
    measures[arguments.measure](retigrade.load(arguments.model, gate=False), arguments.path)


if __name__ == "__main__":
    main()

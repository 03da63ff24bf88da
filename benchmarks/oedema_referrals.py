"""What a lesion model changes at a clinic that diagnosed oedema: `dr` without it, and with it.

    python benchmarks/oedema_referrals.py MEXICO SPLIT LESION_MODEL

MEXICO has `images`, and a `labels.csv` with `image`, `oedema`, `retinopathy`, `group` and `split`.
"""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from retigrade.cli.terminal import with_interval
from retigrade.evaluation.scoring.intervals import proportion
from retigrade.grading import Pipeline, load_all, overlapped
from retigrade.grading.policy import decide_findings


def main(folder: str, split: str, lesion_model: str) -> None:
    with Path(folder, "labels.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    oedema = [row for row in rows if row["oedema"] == "1"]
    healthy = [row for row in rows if (row["oedema"], row["retinopathy"]) == ("0", "none")]
    (grader,) = load_all(["dr", lesion_model])
    pipeline = Pipeline([grader])

    def decisions(row):
        findings = pipeline.read(Path(folder, "images", row["image"]))[0].findings
        both = (replace(findings, signs=None), findings)
        kinds = [decide_findings(each, grader.folder.description).kind for each in both]
        return *kinds, bool(findings.signs and any(findings.signs.counts))

    for name, own, kinds in (
        ("with oedema", oedema, [["no_refer"]]),
        ("of healthy eyes", healthy, [["refer", "retake"], ["refer"], ["retake"]]),
    ):
        before, after, counted = map(np.array, zip(*overlapped(decisions, own), strict=True))
        groups = np.unique([row["group"] for row in own], return_inverse=True)[1]
        everyone = np.ones(len(own), bool)
        estimate = with_interval(proportion(counted, everyone, groups))
        print(f"Of {len(own)} photographs {name}, a lesion is counted in {estimate}")
        for kind in kinds:
            print(f"Of {len(own)} photographs {name}, {' or '.join(kind)}:")
            for when, decided in (("before", before), ("after", after)):
                hits = np.isin(decided, kind)
                print(
                    f"  {when}: {hits.sum()}, {with_interval(proportion(hits, everyone, groups))}"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])

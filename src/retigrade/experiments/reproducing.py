"""`reproduce`: train the runs of a plan one by one, and keep its tables up to date."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from retigrade.datasets import SPLITS
from retigrade.errors import RetigradeError
from retigrade.experiments import figures, sections
from retigrade.experiments.definition import CLEAN
from retigrade.experiments.estimates import score_logits
from retigrade.experiments.outputs import reported, run_outputs
from retigrade.experiments.planning import Entry, Plan
from retigrade.experiments.protocols import draw_samples
from retigrade.experiments.report import REPORT_FILE, write_report
from retigrade.experiments.results import ClaimResult, RowResult, ScoredRun, judge_claims
from retigrade.experiments.runs import Run
from retigrade.reporter import LogReporter, Reporter
from retigrade.tables import check_output, write_table
from retigrade.training.samples import Sample


@dataclass(frozen=True)
class Outcome:
    lines: Sequence[RowResult]
    comparisons: Sequence[ClaimResult]
    sections: Sequence[sections.Section]
    report: Path


def reproduce(plan: Plan, reporter: Reporter | None = None) -> Outcome:
    """A run that fails is reported in its line, and does not stop the others."""
    check_output(plan.folder / "table.csv")
    progress = _Progress(plan, reporter or LogReporter())
    for entry in plan.entries:
        for run in entry.runs:
            if run.trained:
                progress.finish(entry, run)
    for entry in plan.entries:
        for run in entry.runs[: entry.asked]:
            if not progress.has_tried(run):
                progress.write()
                progress.finish(entry, run)
    outcome = progress.write()
    for dataset, samples in progress.samples.items():
        if done := [x for x in outcome.lines if x.seeds and x.entry.dataset == dataset]:
            table = plan.draws[dataset].table
            figures.draw_curves(plan.folder / f"curves-{table.source}.png", done)
            file = plan.folder / f"grad-cam-{table.source}.png"
            figures.draw_grad_cams(file, done, samples, table.task)
    return outcome


class _Progress:
    def __init__(self, plan: Plan, reporter: Reporter) -> None:
        self.plan, self.reporter = plan, reporter
        self.crops = plan.output / "crops"
        self.finished: dict[Path, ScoredRun] = {}
        self.failures: dict[Path, str] = {}
        self.samples: dict[str, list[Sample]] = {}
        for dataset, drawn in plan.draws.items():
            self.samples[dataset] = samples = draw_samples(drawn, self.crops, reporter)
            rows = [s.example.manifest_row(drawn.table.task, s.group, s.split) for s in samples]
            write_table(self._labels(dataset), rows)

    def _labels(self, dataset: str) -> Path:
        drawn = self.plan.draws[dataset]
        name = f"{drawn.table.source}-{drawn.protocol}-{drawn.key[:10]}.csv"
        return self.plan.output / "splits" / name

    def has_tried(self, run: Run) -> bool:
        return run.path in self.finished or run.path in self.failures

    def finish(self, entry: Entry, run: Run) -> None:
        if self.has_tried(run):
            return
        name = f"{entry.row.name}, seed {run.recipe.seed}"
        state = "trained already in" if run.trained else "in"
        self.reporter.note(f"Row {name}: {state} {run.path}")
        try:
            self.finished[run.path] = self._scored(entry.dataset, run)
        except RetigradeError as error:
            self.failures[run.path] = " ".join(str(error).split())
            self.reporter.warn(f"Row {name} failed, and the others go on: {error}")

    def _scored(self, dataset: str, run: Run) -> ScoredRun:
        samples, task = self.samples[dataset], self.plan.draws[dataset].table.task
        families = self.plan.experiment.conditions
        shifts = [shift for own in families.values() for shift in own]
        run.finish(self._labels(dataset), self.crops, self.reporter)
        outputs = run_outputs(run, samples, shifts, self.crops, self.reporter)
        counted = [i for i, sample in enumerate(reported(samples)) if not sample.leak]
        chosen = [sample for sample in reported(samples) if not sample.leak]
        levels = {
            (shift, level): score_logits(logits[counted], chosen, task)
            for shift, own in outputs.shifted.items()
            for level, logits in own.items()
        }
        conditions = {CLEAN: [score_logits(outputs.logits[counted], chosen, task)]}
        for family, own in families.items():
            conditions[family] = [each for (shift, _), each in levels.items() if shift in own]
        conditions |= {" ".join(name): [each] for name, each in levels.items()}
        return ScoredRun(run, outputs, conditions)

    def write(self) -> Outcome:
        plan, lines = self.plan, []
        for entry in plan.entries:
            seeds = [self.finished[run.path] for run in entry.runs if run.path in self.finished]
            failure = next(filter(None, (self.failures.get(run.path) for run in entry.runs)), None)
            paper = entry.row.paper.get(entry.dataset, {}) if plan.as_in_paper else {}
            lines.append(RowResult(entry, seeds, failure, paper))
        counts = {}
        for dataset, samples in self.samples.items():
            tally = Counter(sample.split for sample in samples if not sample.leak)
            counts[dataset] = {split: tally[split] for split in SPLITS if tally[split]}
        found = list(judge_claims(plan, lines))
        shown = sections.of_results(plan, counts, lines, found)
        write_report(plan, counts, lines, found, shown)
        return Outcome(lines, found, shown, plan.folder / REPORT_FILE)

"""Scores models on prepared datasets, through the code that `predict` uses."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.splits import Part, SplitName
from pcnet_cli.engine.fit import misfit
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.scores import Confusion
from pcnet_cli.engine.tiler import Scored, Tiler
from pcnet_cli.errors import InputError
from pcnet_cli.progress import Progress, silent
from pcnet_cli.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exam:
    """A model, and the points to score it on."""

    model: Model
    dataset: Dataset
    split: SplitName
    parts: list[Part]


def set_exam(workspace: Workspace, model: Model, data: str | None = None, split: SplitName | None = None) -> Exam:
    """By default the test split of the model's own dataset, or its validation split if it has none."""
    trained_on = model.card.trained_on
    dataset = Dataset(workspace.dataset(data or trained_on.name))
    is_own = dataset.fingerprint == trained_on.fingerprint
    if not is_own and data is None:
        raise InputError(f"{dataset.folder} is no longer what {model.name} was trained on. Confirm it with --data.")
    if not set(model.card.classes.written_codes.tolist()) & set(dataset.classes.listed_codes):
        raise InputError(f"{model.name} writes none of the codes of {dataset.name}. Choose another dataset.")
    test = trained_on.test if is_own else None
    if split is None:
        split = "test" if dataset.split("test", test) else "val"
        if split == "val" and is_own and trained_on.with_val:
            raise InputError(f"{model.name} has learnt from all of {dataset.name}. Score it on other --data.")
    if not (parts := dataset.split(split, test)):
        raise InputError(f"{dataset.name} has no labelled points in its {split} split. Choose another with --split.")
    is_held_out = is_own and split == "val" and not trained_on.with_val
    if not is_held_out and (seen := sum(part.scan.survey.identity in trained_on.scans for part in parts)):
        log.warning("%s has learnt from %d of these %d scans, so the score flatters it.", model.name, seen, len(parts))
    if reasons := [reason for part in parts if (reason := misfit(model.card, part.scan.survey))]:
        log.warning("%s does not fit %d of the scans: %s.", model.name, len(reasons), reasons[0])
    return Exam(model, dataset, split, parts)


def evaluate(exams: list[Exam], votes: int = 1, progress: Progress = silent) -> Confusion:
    """The counts of several exams are pooled."""
    classes = exams[0].dataset.classes
    if other := next((exam for exam in exams if exam.dataset.classes != classes), None):
        raise InputError(f"{exams[0].dataset.name} and {other.dataset.name} have different classes. Score them apart.")
    confusion = Confusion(classes)
    points = sum(len(range(*part.scan.entry.rows)) for exam in exams for part in exam.parts)
    advance = progress("Scoring", votes * points)
    for exam in exams:
        for part in exam.parts:
            tally(confusion, exam.model.tiler, part, exam.model.tiler.score(part.scan, votes, advance))
    return confusion


def tally(confusion: Confusion, tiler: Tiler, part: Part, blocks: Iterable[Scored]) -> None:
    written = tiler.card.classes.written_codes
    for scored in blocks:
        held = part.holds(scored.rows)
        confusion.add(part.scan.columns["codes"].take(scored.rows[held]), written.take(scored.best()[0][held]))

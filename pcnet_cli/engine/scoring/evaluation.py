"""Scores models on prepared datasets, through the code that `predict` uses."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.opening import open_dataset
from pcnet_cli.datasets.portion import Portion
from pcnet_cli.datasets.scan_set import ScanSet
from pcnet_cli.datasets.shape_set import ShapeSet
from pcnet_cli.datasets.splits import SplitName
from pcnet_cli.engine.fit import context_of, misfit
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.scored import Scored
from pcnet_cli.engine.scoring.scores import Confusion, PartConfusion
from pcnet_cli.engine.shape_scorer import ShapeScorer, Verdict
from pcnet_cli.engine.tiler import Tiler
from pcnet_cli.errors import InputError
from pcnet_cli.models.settings import Task
from pcnet_cli.progress import Progress, silent
from pcnet_cli.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exam:
    """A model, and what to score it on."""

    model: Model
    dataset: Dataset[Any]
    split: SplitName
    items: list[Any]
    """Shapes, or portions of scans."""
    test: str | None
    """The pattern that picked the test files, if they are not the dataset's own."""


def set_exam(workspace: Workspace, model: Model, data: str | None = None, split: SplitName | None = None) -> Exam:
    """By default the test split of the model's own dataset, or its validation split if it has none.

    The bundled model has no dataset of its own, and takes the newest.
    """
    trained_on = model.card.trained_on
    dataset = open_dataset(workspace.dataset(data or (None if model.is_bundled else trained_on.name)))
    is_own = dataset.fingerprint == trained_on.fingerprint
    if not is_own and data is None and not model.is_bundled:
        raise InputError(f"{dataset.folder} is no longer what {model.name} was trained on. Confirm it with --data.")
    _require_common_ground(model, dataset)
    test = trained_on.test if is_own else None
    if split is None:
        split = "test" if dataset.split("test", test) else "val"
        if split == "val" and is_own and trained_on.with_val:
            raise InputError(f"{model.name} has learnt from all of {dataset.name}. Score it on other --data.")
    items = dataset.split(split, test)
    if isinstance(dataset, ScanSet):
        items = dataset.with_neighbours(items, context_of(model.card))
    items = _that_fit(model, items)
    if not items:
        raise InputError(f"{dataset.name} has no labelled points in its {split} split. Choose another with --split.")
    is_held_out = is_own and split == "val" and not trained_on.with_val
    if not is_held_out:
        _warn_if_learnt(model, items)
    return Exam(model, dataset, split, items, test)


def evaluate(
    exams: list[Exam], votes: int = 1, progress: Progress = silent, single: Confusion | None = None
) -> Confusion:
    """The counts of several exams are pooled. Of several votes, the first is also counted in `single`."""
    first = exams[0].dataset
    if other := next((exam for exam in exams if exam.dataset.classes != first.classes), None):
        raise InputError(f"{first.name} and {other.dataset.name} have different classes. Score them apart.")
    work = [
        votes * len(range(*item.scan.entry.rows)) if isinstance(item, Portion) else 1
        for exam in exams
        for item in exam.items
    ]
    tally, advance = new_tally(first), progress("Scoring", sum(work))
    for exam in exams:
        if isinstance(scorer := exam.model.scorer, Tiler):
            for portion in exam.items:
                on_first = partial(tally_block, single, scorer, portion) if single else None
                for scored in scorer.score(portion.scan, votes, advance, on_first=on_first):
                    tally_block(tally, scorer, portion, scored)
        else:
            for verdict in scorer.score(exam.items, votes):
                tally_shape(tally, scorer, verdict)
                if single:
                    tally_shape(single, scorer, replace(verdict, probabilities=verdict.single))
                advance(1)
    return tally


def new_tally(dataset: Dataset[Any]) -> Confusion:
    if isinstance(dataset, ShapeSet) and dataset.task is Task.PARTS:
        return PartConfusion(dataset.classes, dataset.manifest.categories)
    return Confusion(dataset.classes, "shapes" if dataset.task is Task.CLASSIFICATION else "points")


def tally_block(tally: Confusion, tiler: Tiler, portion: Portion, scored: Scored) -> None:
    held = portion.holds(scored.excerpt, scored.rows)
    labels, _ = scored.best(tiler.classes.codes_for(tally.classes))
    tally.add(scored.excerpt["codes"].take(scored.rows[held]), labels[held])


def tally_shape(tally: Confusion, scorer: ShapeScorer, verdict: Verdict) -> None:
    written = scorer.classes.codes_for(tally.classes)
    shape, category = verdict.shape, verdict.shape.category or ""
    if isinstance(tally, PartConfusion) and shape.codes is not None:
        likeliest = verdict.probabilities.argmax(1)[verdict.owners(shape.points)]
        tally.add_shape(category, shape.codes, written[likeliest])
    else:
        true = tally.classes.written_codes[[tally.classes.names.index(category)]]
        tally.add(true, written[verdict.probabilities.argmax(0, keepdims=True)])


def _require_common_ground(model: Model, dataset: Dataset[Any]) -> None:
    own, other = model.card.classes, dataset.classes
    if model.card.task is not dataset.task:
        raise InputError(
            f"{model.name} is for {model.card.task} and {dataset.name} for {dataset.task}. Choose other --data."
        )
    known = set(other.indices_of((own if other.by_name else model.card.written).codes_for(other)).tolist())
    unknown = [name for index, name in enumerate(other.names) if index not in known]
    if len(unknown) == len(other):
        raise InputError(f"{model.name} has none of the classes of {dataset.name}. Choose another dataset.")
    if unknown and not model.parts:
        log.warning(
            "%s lacks these classes of %s, which count as errors: %s.", model.name, dataset.name, ", ".join(unknown)
        )


def _warn_if_learnt(model: Model, items: list[Any]) -> None:
    learnt = set(model.card.trained_on.identities)
    if seen := sum(item.identity in learnt for item in items):
        things = "scans" if model.card.task is Task.SEGMENTATION else "shapes"
        log.warning(
            "%s has learnt from %d of these %d %s, so the score flatters it.", model.name, seen, len(items), things
        )


def _that_fit(model: Model, items: list[Any]) -> list[Any]:
    """Scans are scored even if they do not fit. The parts of an unknown category cannot be."""
    if model.card.task is Task.SEGMENTATION:
        if reasons := [reason for portion in items if (reason := misfit(model.card, portion.scan.setting))]:
            log.warning("%s does not fit %d of the scans: %s.", model.name, len(reasons), reasons[0])
    elif model.parts and (unknown := sorted({shape.category for shape in items}.difference(model.parts))):
        log.warning("%s has not learnt the parts of %s. Those shapes are left out.", model.name, ", ".join(unknown))
        return [shape for shape in items if shape.category in model.parts]
    return items

"""Labels files in three passes: spill the points into cells, label block by block, stream the source out again."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from pcnet_cli.classes import name_of_code
from pcnet_cli.cloud import UNLABELLED
from pcnet_cli.datasets.survey import Survey, count_values
from pcnet_cli.engine.descriptions import Facts, class_rows
from pcnet_cli.engine.fit import misfit
from pcnet_cli.engine.model import Model, Spill
from pcnet_cli.engine.outputs import Job
from pcnet_cli.errors import InputError
from pcnet_cli.formats import check_output, read_shape, write_labelled
from pcnet_cli.models.settings import Task
from pcnet_cli.progress import Progress, silent, tracked
from pcnet_cli.workspace import BUNDLED, BUNDLED_MODEL, MODEL_FILE, Workspace, scratch_path

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    votes: int = 1
    confidence: bool = True
    overwrite: bool = False
    force: bool = False
    category: str | None = None

    @property
    def shaping_the_output(self) -> tuple[int, bool, str]:
        return self.votes, self.confidence, (self.category or "").casefold()


@dataclass(frozen=True)
class Labelled:
    source: Path
    target: Path
    model: str | None = None
    """None if the output was up to date."""
    points: dict[tuple[int, str], int] | None = None
    """By code and class name."""


def candidate_models(workspace: Workspace, name: str | None, device: torch.device) -> list[Model]:
    """The named model, or else every finished run, newest first, and then the bundled one."""
    if name or not (runs := workspace.runs.holding(MODEL_FILE)):
        return [Model(workspace.model(name or BUNDLED), device)]
    models = [Model(runs[0] / MODEL_FILE, device)]
    for run in runs[1:]:
        try:
            models.append(Model(run / MODEL_FILE, device))
        except InputError as error:
            log.warning("%s", error)
    return [*models, Model(BUNDLED_MODEL, device)]


def suited(models: list[Model], inputs: list[Path], output: str | None, category: str | None) -> list[Model]:
    """Those that can do what is asked: to classify without an output or into a table, and else to label points."""
    classifiers = [model for model in models if model.card.task is Task.CLASSIFICATION]
    labellers = [model for model in models if model not in classifiers]
    if category is not None:
        knowing = [model for model in models if category.casefold() in map(str.casefold, model.parts)]
        return knowing or [model for model in models if model.parts][:1] or models[:1]
    # One .csv file can also hold the labelled points of one input.
    is_table = models[0] in classifiers or len(inputs) > 1 or inputs[0].is_dir()
    if output is None or (output.lower().endswith(".csv") and is_table):
        return classifiers[:1] or labellers
    return labellers or classifiers[:1]


def label_files(
    jobs: list[Job],
    models: list[Model],
    options: Options,
    announce: Callable[[str, Model], None] = lambda doing, model: None,
    progress: Progress = silent,
) -> Iterator[Labelled]:
    """Each file is labelled by the first of the models that fits it."""
    # Whatever can be refused without reading any points is refused first.
    for job in jobs:
        job.is_up_to_date([model.digest for model in models], options.shaping_the_output, options.overwrite)
        if all(model.parts for model in models):
            job.source.require_shape_size()
        if len(models) == 1:
            check_output(job.target, job.source, models[0].card.written)
    if options.category is not None:
        models[0].category_named(options.category)
    may_be_outranked = len(models) > 1 and models[0].card.trained_on.is_sample
    first_choice = [] if may_be_outranked else [models[0].digest]
    for job in jobs:
        if job.is_up_to_date(first_choice, options.shaping_the_output, options.overwrite or len(models) > 1):
            yield Labelled(job.source.path, job.target)
            continue
        with scratch_path(job.target) as scratch, job.source.read_twice(scratch):
            labelled = _label_file(job, models, options, scratch, announce, progress)
        yield labelled


def summary(files: list[Labelled]) -> Facts:
    points: Counter[tuple[int, str]] = Counter()
    for file in files:
        points.update(file.points)
    total = points.total()
    return {
        "models": sorted({file.model for file in files if file.model}),
        "points": total,
        "written": [str(file.target) for file in files if file.model],
        "up_to_date": [str(file.target) for file in files if not file.model],
        "classes": {name: row | {"share": row["points"] / total} for name, row in class_rows(points).items()},
    }


def _label_file(
    job: Job,
    models: list[Model],
    options: Options,
    scratch: Path,
    announce: Callable[[str, Model], None],
    progress: Progress,
) -> Labelled:
    source = job.source
    spill = Spill.of(
        tracked(source.chunks(), progress("Reading", source.count)), source.count, str(source.path), scratch
    )
    model = _first_that_fits(models, spill.scan.survey, source.path, options.force)
    if job.is_up_to_date([model.digest], options.shaping_the_output, options.overwrite):
        return Labelled(source.path, job.target)
    classes, labels = model.card.written, spill.prediction.labels
    check_output(job.target, source, classes)
    category = model.category_named(options.category)
    announce(f"Labelling {source.path}", model)
    if not source.units_known and not model.parts:
        log.info("%s states no unit: taking metres. --units sets another.", source.path)
    model.label(spill, partial(read_shape, source.path, source.hints), options.votes, category, progress)
    stamp = job.stamp(model.digest, options.shaping_the_output, labels)
    write_labelled(
        source, job.target, spill.prediction, classes, stamp, options.confidence, progress("Writing", source.count)
    )

    names = classes.legend
    counts = Counter(dict.fromkeys(model.parts[category] if category else names, 0))
    for span in source.spans():
        counts.update(count_values(labels[span]))
    for code in counts.keys() - names.keys():
        names[code] = "no position" if code == UNLABELLED else f"{name_of_code(code, source.asprs)} (kept)"
    return Labelled(source.path, job.target, model.name, {(code, names[code]): n for code, n in counts.items()})


def _first_that_fits(models: list[Model], survey: Survey, path: Path, force: bool) -> Model:
    fitting = [model for model in models if not misfit(model.card, survey)]
    # A few points, such as the corners of a mesh, fit any model.
    if any(model.is_bundled for model in fitting) and (survey.spacing or survey.asprs):
        fitting = [model for model in fitting if not model.card.trained_on.is_sample]
    if not fitting and not force:
        reason = misfit(models[0].card, survey)
        raise InputError(f"{models[0].name} does not fit {path}: {reason}. Use --force to label it anyway.")
    return (fitting or models)[0]

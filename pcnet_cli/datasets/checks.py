"""What can be wrong with labelled data, found before anything is trained on it."""

import logging
from pathlib import Path

from pcnet_cli.classes import Classes
from pcnet_cli.datasets.dataset import Dataset, SourceFile
from pcnet_cli.datasets.splits import SPLITS
from pcnet_cli.datasets.survey import Survey
from pcnet_cli.errors import InputError

log = logging.getLogger(__name__)

RARE = 0.002


def require_labels(path: Path, survey: Survey, classes: Classes | None) -> None:
    found = Classes.of_codes(survey.codes, survey.asprs).listed_codes
    is_blank = found in ((), (0,), (1,))  # what software writes when it has classified nothing
    if is_blank and not (classes and set(classes.listed_codes) & set(survey.codes)):
        raise InputError(f"{path} has no labels to learn from. Leave it out; to label it, use `pcnet predict`.")


def require_separate_splits(files: list[SourceFile]) -> None:
    first_with = {file.entry.survey.identity: file for file in reversed(files)}
    for file in files:
        if (twin := first_with[file.entry.survey.identity]).split != file.split:
            raise InputError(f"{twin.name} and {file.name} are the same scan in two splits. Remove one of them.")


def classes_in(surveys: list[Survey], source: Path) -> Classes:
    meant = [set(Classes.of_codes(survey.codes, survey.asprs).listed_codes) for survey in surveys]
    codes = set[int]().union(*meant)
    for survey, own in zip(surveys, meant, strict=True):
        if unclear := codes.intersection(survey.codes) - own:
            raise InputError(
                f"In {source}, code {min(unclear)} means no class in the LAS files but may be one in the others. "
                "List the classes with --classes."
            )
    return Classes.of_codes(codes, all(survey.asprs for survey in surveys))


def report_gaps(dataset: Dataset) -> None:
    files = dataset.manifest.files
    plain = [file.name for file in files if not file.entry.survey.color_bits]
    if 0 < len(plain) < len(files):
        log.warning("%d of %d files have no colour: %s.", len(plain), len(files), ", ".join(plain))
    train, val, _ = (dataset.points_per_class(dataset.split(split)) for split in SPLITS)
    for name, in_train, in_val in zip(dataset.classes.names, train, val, strict=True):
        if not in_train:
            log.warning("The class %r has no training points, so it cannot be learnt.", name)
        elif in_train < RARE * train.sum():
            log.warning("The class %r is rare: %.2g%% of the training points.", name, 100 * in_train / train.sum())
        elif not in_val:
            log.warning("The class %r has no validation points.", name)

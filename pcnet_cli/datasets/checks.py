"""What can be wrong with labelled data, found before anything is trained on it."""

import logging
from collections.abc import Iterable
from pathlib import Path

from pcnet_cli.classes import GROUND, Classes, is_name, meant_codes
from pcnet_cli.datasets.scan_set import ScanFile, ScanSet
from pcnet_cli.datasets.splits import SPLITS
from pcnet_cli.datasets.survey import Survey
from pcnet_cli.errors import InputError

log = logging.getLogger(__name__)

RARE = 0.002


def require_labels(path: Path, survey: Survey, classes: Classes | None) -> None:
    if not survey.codes:
        raise InputError(
            f"{path} has no labels to learn from. If one of its fields holds them, name it with --label-field, "
            "or an unnamed column with --columns x,y,z,_,label. To label the file, use `pcnet predict`."
        )
    is_blank = meant_codes(survey.codes, survey.asprs) in (set(), {0}, {1})  # as software that classified nothing
    is_claimed = classes and classes.claims(survey.codes)
    # Where the classes are ASPRS's, `other=1` must not turn a raw tile into an example of it.
    is_raw = survey.asprs and classes and classes.claims([GROUND]) and not classes.claims([0])
    if is_blank and (is_raw or not is_claimed):
        raise InputError(f"{path} has no labels to learn from. Leave it out; to label it, use `pcnet predict`.")


def require_storable_names(paths: Iterable[Path]) -> None:
    for path in paths:
        try:
            f"{path}{path.resolve()}".encode()
        except UnicodeEncodeError as error:
            raise InputError(f"The path of {path} is not UTF-8, so a dataset cannot record it. Rename it.") from error


def require_separate_splits(files: list[ScanFile]) -> None:
    first_with = {file.entry.survey.identity: file for file in reversed(files)}
    for file in files:
        if (twin := first_with[file.entry.survey.identity]).split != file.split:
            raise InputError(f"{twin.name} and {file.name} are the same scan in two splits. Remove one of them.")


def classes_in(surveys: list[Survey], source: Path) -> Classes:
    meant = [meant_codes(survey.codes, survey.asprs) for survey in surveys]
    codes = set[int]().union(*meant)
    for survey, own in zip(surveys, meant, strict=True):
        if unclear := codes.intersection(survey.codes) - own:
            raise InputError(
                f"In {source}, code {min(unclear)} means no class in the LAS files but may be one in the others. "
                "List the classes with --classes."
            )
    names = {code: name for survey in reversed(surveys) for code, name in survey.names.items() if is_name(code)}
    if names and (numbers := codes - names.keys()):
        raise InputError(
            f"In {source}, some labels are names ({min(names.values())!r}) and some are codes ({min(numbers)}). "
            'Say which belong together, like --classes "ground=2 tree=5".'
        )
    return Classes.of_codes(codes, all(survey.asprs for survey in surveys), names, source)


def report_gaps(dataset: ScanSet) -> None:
    files = dataset.manifest.files
    plain = [file.name for file in files if not file.entry.survey.color_bits]
    if 0 < len(plain) < len(files):
        log.warning("%d of %d files have no colour: %s.", len(plain), len(files), ", ".join(plain))
    for file in files if dataset.classes.mixtures else []:
        if not dataset.classes.claims(file.entry.survey.codes):
            log.warning("%s has no point of a single class, so training will not draw from it.", file.name)
    train, val, _ = (dataset.count_per_class(dataset.split(split)) for split in SPLITS)
    for name, in_train, in_val in zip(dataset.classes.names, train, val, strict=True):
        if not in_train:
            log.warning("The class %r has no training points, so it cannot be learnt.", name)
        elif in_train < RARE * train.sum():
            log.warning("The class %r is rare: %.2g%% of the training points.", name, 100 * in_train / train.sum())
        elif not in_val:
            log.warning("The class %r has no validation points.", name)

"""Which file each input of a prediction goes to."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pcnet_cli.atomic import unwritable
from pcnet_cli.engine.labelling.outputs import Job, Options
from pcnet_cli.errors import InputError
from pcnet_cli.formats import STAMPED, SUFFIXES, WRITABLE, Hints, open_measurable, open_scan, scans_named, without_copc

log = logging.getLogger(__name__)

FALLBACK_SUFFIX = ".ply"
"""For inputs whose own format cannot be written. It keeps every point, exactly, with its other fields."""


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    is_one_file: bool = False
    refused: list[tuple[Path, Path, InputError]] = field(default_factory=list)
    """The inputs that cannot be opened, their outputs, and why."""


def plan_jobs(inputs: list[Path], destination: str, suffix: str | None, hints: Hints, options: Options) -> Plan:
    """One file goes to a file. Several, or a folder, go into a folder under their own names."""
    if hints.label_field:
        log.warning("--label-field is not used: predict writes its labels to `classification`.")
        hints = replace(hints, label_field=None)
    output, found = Path(destination), {given: scans_named(given, hints) for given in inputs}
    paths = [path for names in found.values() for path in names]
    is_one_file = len(paths) == 1 and not inputs[0].is_dir()
    is_folder = output.is_dir() or destination.endswith(("/", os.sep))
    if is_one_file and not is_folder and (output.suffix or (not suffix and inputs == paths)):
        if suffix and suffix != output.suffix.lower():
            raise InputError(f"{output} does not end in {suffix}. For one file, leave out --format.")
        if (plain := without_copc(output)) != output:
            log.warning("%s will be plain LAZ. For PDAL or QGIS to open it, name it %s.", output, plain.name)
        return _plan({paths[0]: output}, hints, options, is_one_file)
    plan = _plan(_targets_in_folder(found, output, suffix), hints, options, is_one_file)
    for folder in {job.target.parent for job in plan.jobs}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(folder, error) from error
    return plan


def _plan(targets: dict[Path, Path], hints: Hints, options: Options, is_one_file: bool) -> Plan:
    plan = Plan([], is_one_file)
    for path, target in targets.items():
        try:
            plan.jobs.append(Job(open_measurable(path, hints), target, options))
        except (InputError, OSError) as error:
            if len(targets) == 1:
                raise
            cause = f"Cannot read {path}: {error.strerror}. Check its rights." if isinstance(error, OSError) else error
            plan.refused.append((path, target, InputError(cause)))
    return plan


def _targets_in_folder(found: dict[Path, dict[Path, Path]], output: Path, suffix: str | None) -> dict[Path, Path]:
    if output.suffix.lower() in SUFFIXES and not output.is_dir():
        raise InputError(f"Several scans cannot go into the one file {output}. Name a folder; --format sets the type.")
    targets, sources = dict[Path, Path](), dict[str, Path]()
    for given, names in found.items():
        own = {
            path: output / without_copc(name).with_suffix(suffix or _own_suffix(path)) for path, name in names.items()
        }
        for path in [given] if given in own else _without_earlier_outputs(own, names, output):
            if (first := sources.setdefault(str(own[path]).casefold(), path)) != path:
                raise InputError(f"{first} and {path} would both go to {own[path]}. Label them apart.")
            targets[path] = own[path]
    if not targets:
        raise InputError(f"{next(iter(found))} holds only the outputs in {output}. Name the scans to label.")
    real = {path.resolve() for path in targets}
    if clashes := [target for target in targets.values() if target.resolve() in real]:
        raise InputError(f"{clashes[0]} is one of the inputs. Give the output another folder.")
    return targets


def _own_suffix(path: Path) -> str:
    return path.suffix if path.suffix.lower() in WRITABLE else FALLBACK_SUFFIX


def _without_earlier_outputs(targets: dict[Path, Path], names: dict[Path, Path], output: Path) -> list[Path]:
    """The output folder may lie inside the input's. Text has no stamp, and is known by the input it is named after."""
    path, name = next(iter(names.items()))
    if path.parents[len(name.parts) - 1].resolve() not in output.resolve().parents:
        return list(targets)
    inside = {path for path in targets if output.resolve() in path.resolve().parents}
    stems = {target.resolve().with_suffix("") for path, target in targets.items() if path not in inside}

    def is_output(path: Path) -> bool:
        if path.suffix.lower() not in STAMPED:
            return path.suffix.lower() in WRITABLE and path.resolve().with_suffix("") in stems
        with suppress(InputError):
            return bool(open_scan(path).stamp)
        return False

    return [path for path in targets if not (path in inside and is_output(path))]

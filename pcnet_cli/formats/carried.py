"""The part of a scan that goes into a labelled table: all of it, except what the labels replace."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pcnet_cli.cloud import Array, Cloud, Prediction
from pcnet_cli.formats.fields import CLASS_NAME, CONFIDENCE, LABELS, RETURNS, RGB, XYZ, plain, records
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.table import TableScan

log = logging.getLogger(__name__)


def carried_rows(job: Labelling) -> Iterator[Array]:
    """Each chunk as a structured array, x, y and z first. The fields that pcnet knows have its own names."""
    scan = job.source
    if not isinstance(scan, TableScan):
        log.info("Of the input's fields, this format keeps colour, returns and intensity. LAS and LAZ keep all.")
        yield from map(_rows_of_cloud, scan.chunks_in_file_units())
        return
    fields = {name: field for field, name in scan.property_of.items() if field != LABELS}
    taken = (*fields, *fields.values(), *scan.words)
    others = [name for name in kept_columns(scan.properties, job) if name not in taken]
    if lost := [name for name in kept_columns(scan.words, job) if name not in fields]:
        log.warning("Only a text output keeps these columns of %s: %s.", scan.path, ", ".join(lost))
    for rows in scan.rows([*fields, *others]):
        columns = {field: rows[name] for name, field in fields.items()} | {name: rows[name] for name in others}
        yield records(columns | {axis: columns[axis].astype(np.float64) for axis in XYZ})


def kept_columns(names: Sequence[str], job: Labelling) -> list[str]:
    """Even with --no-confidence, the confidence of the labels that are replaced goes with them."""
    is_stale = job.with_confidence or job.source.stamp is not None or {LABELS, CONFIDENCE} <= set(names)
    replaced = (LABELS, plain(CLASS_NAME), *([CONFIDENCE] if is_stale else []))
    return [name for name in names if plain(name) not in replaced]


def label_columns(prediction: Prediction, job: Labelling) -> dict[str, Array]:
    columns = {LABELS: prediction.labels.astype(np.int32, copy=False)}
    if job.with_confidence:
        columns[CONFIDENCE] = prediction.confidence.astype(np.float32, copy=False)
    return columns


def ascii_names(names: Iterable[str]) -> list[str]:
    """Each name as one word of ASCII, all different."""
    words: list[str] = []
    for name in names:
        word = re.sub(r"[^!-~]", "_", name)
        while word in words:
            word += "_"
        words.append(word)
    return words


def _rows_of_cloud(cloud: Cloud) -> Array:
    columns: dict[str, Array] = {}
    for fields, values in ((XYZ, cloud.xyz), (RGB, cloud.color), (RETURNS, cloud.returns)):
        if values is not None:
            columns |= dict(zip(fields, values.T, strict=True))
    if cloud.intensity is not None:
        columns["intensity"] = cloud.intensity
    return records(columns)

"""The draft of a LAS output whose source is another format."""

import io
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

import laspy
import numpy as np

from pcnet_cli.cloud import Array, Cloud, Prediction
from pcnet_cli.formats import las_records
from pcnet_cli.formats.carried import kept_columns
from pcnet_cli.formats.fields import RETURNS, RGB, XYZ
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.las_draft import Draft, rows_of
from pcnet_cli.formats.las_header import Header
from pcnet_cli.formats.scan import Scan
from pcnet_cli.formats.table import TableScan
from pcnet_cli.formats.units import units_to_text

log = logging.getLogger(__name__)

FINEST_STEP = 0.0001  # metres
COARSEST_GOOD_STEP = 0.001
MAX_STEPS = 2**31 - 2
MAX_INTENSITY = 65535
MAX_RETURNS = 15


@dataclass
class Ranges:
    """What the header needs to know before the first point is written."""

    low: Array = field(default_factory=lambda: np.full(3, np.inf))
    high: Array = field(default_factory=lambda: np.full(3, -np.inf))
    dimmest: float = 0.0
    brightest: float = 0.0
    placed: int = 0
    has_color: bool = False

    def add(self, cloud: Cloud) -> None:
        placed = cloud.placed()[:, None]
        self.low = np.minimum(self.low, cloud.xyz.min(axis=0, where=placed, initial=np.inf))
        self.high = np.maximum(self.high, cloud.xyz.max(axis=0, where=placed, initial=-np.inf))
        self.placed += int(placed.sum())
        self.has_color = cloud.color is not None
        if cloud.intensity is not None:
            intensity = _finite(cloud.intensity)
            self.dimmest, self.brightest = min(self.dimmest, intensity.min()), max(self.brightest, intensity.max())


def draft_from_clouds(job: Labelling) -> Draft:
    scan, ranges = job.source, Ranges()
    for cloud in scan.chunks_in_file_units():
        ranges.add(cloud)
    if not ranges.placed:
        raise scan.without_positions()
    if dropped := scan.count - ranges.placed:
        message = "Left out %d points of %s whose coordinates are not finite: LAS cannot hold them, PLY can."
        log.warning(message, dropped, scan.path)
    if isinstance(scan, TableScan):
        held = [scan.property_of.get(name) for name in (*XYZ, *RGB, *RETURNS, "intensity")]
        if lost := [name for name in kept_columns([*scan.properties, *scan.words], job) if name not in held]:
            log.warning("A LAS output leaves out these fields of %s: %s.", scan.path, ", ".join(dict.fromkeys(lost)))
    header = laspy.LasHeader(version="1.4", point_format=7 if ranges.has_color else 6)
    header.generating_software = "pcnet"
    header.global_encoding.wkt = True  # these point formats require the flag, even without a WKT
    header.offsets = np.floor(ranges.low)
    header.scales = _scales(ranges.high - header.offsets, scan)
    packed = io.BytesIO()
    header.write_to(packed)
    units = las_records.Record.new(las_records.UNITS, "Metres per unit: xy, z", units_to_text(scan.units).encode())
    vlrs = [units] if scan.units_known else []
    return Draft(Header(packed.getvalue()), header.point_format.id, _chunks(job, header, ranges), vlrs)


def _scales(extent: Array, scan: Scan) -> Array:
    """Powers of ten in the file's units: FINEST_STEP, unless 32 bits of such steps do not span the extent."""
    metres = np.take(scan.units, [0, 1, 0] if scan.hints.up in ("y", "-y") else [0, 0, 1])
    finest = np.floor(np.log10(FINEST_STEP / metres).round(6))
    spanning = np.ceil(np.log10(np.maximum(extent, 1) / MAX_STEPS))
    scales: Array = 10 ** np.maximum(finest, spanning)
    if (step := (scales * metres).max()) > COARSEST_GOOD_STEP:
        log.warning("%s spans so far that LAS rounds its coordinates to %g m. Look for stray points.", scan.path, step)
    return scales


def _chunks(job: Labelling, header: laspy.LasHeader, ranges: Ranges) -> Iterator[tuple[Array, Prediction]]:
    for cloud, prediction in job.paired_with(job.source.chunks_in_file_units()):
        placed = cloud.placed()
        points = laspy.PackedPointRecord.zeros(int(placed.sum()), laspy.PointFormat(header.point_format.id))
        for name, values in _fields(cloud, header, ranges).items():
            points[name] = values[placed]
        yield rows_of(points), Prediction(prediction.labels[placed], prediction.confidence[placed])


def _fields(cloud: Cloud, header: laspy.LasHeader, ranges: Ranges) -> dict[str, Array]:
    fields = dict(zip("XYZ", np.rint((cloud.xyz - header.offsets) / header.scales).T, strict=True))
    returns = np.ones((len(cloud), 2), np.uint8) if cloud.returns is None else cloud.returns.clip(max=MAX_RETURNS)
    fields["return_number"], fields["number_of_returns"] = returns.T
    if cloud.color is not None:
        fields["red"], fields["green"], fields["blue"] = cloud.color.T
    if cloud.intensity is not None:
        fields["intensity"] = np.rint(_within_16_bits(_finite(cloud.intensity), ranges))
    return fields


def _within_16_bits(intensity: Array, ranges: Ranges) -> Array:
    """Values that fit stay as they are. Fractions, negative and larger values are stretched over the range."""
    if ranges.dimmest == 0 and 1 < ranges.brightest <= MAX_INTENSITY:
        return intensity
    stretched: Array = np.interp(intensity, (ranges.dimmest, max(ranges.brightest, 1)), (0, MAX_INTENSITY))
    return stretched


def _finite(values: Array) -> Array:
    return np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)

"""Reading E57: all its scans, each moved by its pose into the file's frame.

pye57's own reader loads a scan whole and fails on 16-bit colour, so this uses the library underneath.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pcnet_cli.cloud import Array
from pcnet_cli.errors import InputError
from pcnet_cli.formats.fields import RGB, XYZ, records
from pcnet_cli.formats.scan import OVERSTATED
from pcnet_cli.formats.table import WHITE, TableScan
from pcnet_cli.formats.units import METRES, Units
from pcnet_cli.wording import counted

BATCH = 2**18
CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
INVALID = {CARTESIAN: "cartesianInvalidState", SPHERICAL: "sphericalInvalidState"}
COLORS = dict(zip(RGB, ("colorRed", "colorGreen", "colorBlue"), strict=True))
MOST_POINTS_PER_BYTE = 8


class E57Scan(TableScan):
    def read_header(self) -> Units:
        with self.path.open("rb") as stream:
            if stream.read(8) != b"ASTM-E57":
                raise self.misnamed("an E57")
        with self._opened() as (_, scans):
            self.count = sum(scan.point_count for scan in scans)
            self.format = f"E57, {counted(len(scans), 'scan')}"
            fields = dict.fromkeys(field for scan in scans for field in _numeric_fields(scan))
        if not 0 <= self.count <= MOST_POINTS_PER_BYTE * self.path.stat().st_size:
            raise self.damaged(OVERSTATED)
        others = [name for name in fields if name not in (*CARTESIAN, *SPHERICAL, *INVALID.values(), *COLORS.values())]
        # An extension's fields have a prefix, as in `nor:normalX`.
        self._field_of = {name.rpartition(":")[2]: name for name in others}
        self._field_of |= {channel: name for channel, name in COLORS.items() if name in fields}
        self.set_properties([*XYZ, *self._field_of])
        return METRES

    def batches(self, wanted: Sequence[str]) -> Iterator[Array]:
        field_of = {name: self._field_of[name] for name in wanted if name not in XYZ}
        with self._opened() as (file, scans):
            for scan in filter(lambda scan: scan.point_count, scans):
                system = CARTESIAN if CARTESIAN[0] in scan.point_fields else SPHERICAL
                for stored in _read(file, scan, {*system, INVALID[system], *field_of.values()}):
                    columns = dict(zip(XYZ, _positions(stored, system, scan), strict=True))
                    absent = np.full(len(columns["x"]), np.nan)
                    for name, field in field_of.items():
                        values = stored.get(field, absent)
                        columns[name] = _color(values, field, scan) if name in RGB else values
                    yield records(columns)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, list[Any]]]:
        try:
            from pye57 import ScanHeader, libe57
        except ImportError as error:
            raise InputError(f"{self.path} is an E57 file, which needs pye57. Run: pip install pye57") from error
        try:
            file = libe57.ImageFile(str(self.path), "r")
            try:
                yield file, ScanHeader.from_data3d(file.root()["data3D"])
            finally:
                file.close()
        except libe57.E57Exception as error:
            raise self.damaged(str(error).strip().splitlines()[0]) from error


def _numeric_fields(scan: Any) -> list[str]:
    from pye57 import libe57

    prototype = libe57.StructureNode(scan.points.prototype())
    numeric = libe57.E57_FLOAT, libe57.E57_INTEGER, libe57.E57_SCALED_INTEGER
    return [name for name in scan.point_fields if prototype.get(name).type() in numeric]


def _read(file: Any, scan: Any, fields: set[str]) -> Iterator[dict[str, Array]]:
    """Those of the fields that the scan has, as doubles. Each batch overwrites the one before."""
    from pye57 import libe57

    arrays = {name: np.empty(BATCH) for name in scan.point_fields if name in fields}
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(file, name, array, BATCH, True, True))
    reader = scan.points.reader(buffers)
    try:
        while count := reader.read():
            yield {name: array[:count] for name, array in arrays.items()}
    finally:
        reader.close()


def _positions(stored: dict[str, Array], system: tuple[str, str, str], scan: Any) -> Array:
    """(3, N), NaN for a pulse that did not come back."""
    local = np.stack([stored[name] for name in system])
    if system == SPHERICAL:
        distance, azimuth, elevation = local
        level = np.cos(elevation)
        local = distance * np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    if INVALID[system] in stored:
        local[:, stored[INVALID[system]] != 0] = np.nan
    rotation, translation = _pose(scan)
    positions: Array = rotation @ local + translation[:, None]
    return positions


def _pose(scan: Any) -> tuple[Array, Array]:
    from scipy.spatial.transform import Rotation

    # By name: pye57 takes the parts in the order in which the file happens to have them.
    quaternion = [_value(scan, f"pose/rotation/{part}", 0) for part in "xyzw"]
    rotation = Rotation.from_quat(quaternion).as_matrix() if any(quaternion) else np.eye(3)
    return rotation, np.array([_value(scan, f"pose/translation/{axis}", 0) for axis in XYZ])


def _color(values: Array, field: str, scan: Any) -> Array:
    """In 16 bits, black where the scan has none."""
    low, high = _value(scan, f"colorLimits/{field}Minimum", 0), _value(scan, f"colorLimits/{field}Maximum", 0)
    if high <= low:
        low, high = 0, _declared_white(scan, field)
    color: Array = np.rint(np.interp(np.nan_to_num(values), (low, high), (0, WHITE))).astype(np.uint16)
    return color


def _declared_white(scan: Any, field: str) -> float:
    from pye57 import libe57

    node = libe57.StructureNode(scan.points.prototype())[field] if field in scan.point_fields else None
    return float(min(node.maximum(), WHITE)) if isinstance(node, libe57.IntegerNode) else 1


def _value(scan: Any, path: str, default: float) -> float:
    if not scan.node.isDefined(path):
        return default
    node = scan.node[path]
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())

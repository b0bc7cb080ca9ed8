"""What the WKT and the GeoTIFF keys of a LAS file say about its coordinates."""

import math
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import laspy
from pyproj import CRS
from pyproj.crs import CompoundCRS
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

from pcnet_cli.formats.las_records import GEO_DOUBLES, GEO_KEYS, WKT, data_of, text_of
from pcnet_cli.formats.units import Units

MODEL_KEY = 1024
GEOGRAPHIC_KEY = 2048
PROJECTED_KEY = 3072
XY_UNIT_KEY = 3076
VERTICAL_KEY = 4096
Z_UNIT_KEY = 4099

PROJECTED_MODEL, GEOGRAPHIC_MODEL = 1, 2


class LasCrs:
    """A WKT that parses comes first; the keys fill in what it leaves open."""

    def __init__(self, records: list[laspy.VLR]) -> None:
        self.keys = _geo_keys(data_of(records, GEO_KEYS))
        self.of_wkt = _parsed(CRS.from_wkt, text_of(records, WKT))
        self._doubles = data_of(records, GEO_DOUBLES)

    @property
    def name(self) -> str | None:
        return self._stated.name if self._stated else None

    @property
    def identity(self) -> str | None:
        """Equal for files in the same horizontal coordinate system, whichever way each states it."""
        if crs := self._stated:
            unit = self.units[0] if self.units else 1
            return f"{_horizontal_name(crs.srs)}, unit {unit:.9g}"
        # A projection of the producer's own is known only by its numbers.
        horizontal = sorted(item for item in self.keys.items() if GEOGRAPHIC_KEY <= item[0] < VERTICAL_KEY)
        return f"{horizontal} {self._doubles.hex()}" if PROJECTED_KEY in self.keys else None

    @property
    def is_geographic(self) -> bool:
        if self.of_wkt:
            return self.of_wkt.is_geographic
        model = self.keys.get(MODEL_KEY)
        if model == GEOGRAPHIC_MODEL:
            return True
        # A projection of the producer's own (code 32767) names its geographic base too.
        projected = model == PROJECTED_MODEL or PROJECTED_KEY in self.keys or XY_UNIT_KEY in self.keys
        return GEOGRAPHIC_KEY in self.keys and not projected

    @property
    def units(self) -> Units | None:
        xy = self._unit(XY_UNIT_KEY, PROJECTED_KEY, vertical=False)
        z = self._unit(Z_UNIT_KEY, VERTICAL_KEY, vertical=True)
        return None if xy is None or self.is_geographic else (xy, z or xy)

    def keys_as_wkt(self) -> str | None:
        """The keys' coordinate system as WKT, if its EPSG codes say all that the keys do."""
        crs, vertical, units = self._of_key(PROJECTED_KEY), self._of_key(VERTICAL_KEY), self.units
        if not crs or not crs.is_projected or not units:
            return None
        if vertical and vertical.is_vertical:
            crs = CompoundCRS(f"{crs.name} + {vertical.name}", [crs, vertical])
        coded_units = crs.axis_info[0].unit_conversion_factor, crs.axis_info[-1].unit_conversion_factor
        return crs.to_wkt("WKT1_GDAL") if all(map(math.isclose, coded_units, units)) else None

    @property
    def _stated(self) -> CRS | None:
        return self.of_wkt or self._of_key(GEOGRAPHIC_KEY if self.is_geographic else PROJECTED_KEY)

    def _unit(self, unit_key: int, crs_key: int, vertical: bool) -> float | None:
        # A unit key outranks the EPSG code: surveys in feet often cite the metric version of their zone.
        return (
            _axis_unit(self.of_wkt, vertical)
            or self._coded_unit(unit_key)
            or _axis_unit(self._of_key(crs_key), vertical)
        )

    def _coded_unit(self, key: int) -> float | None:
        if key not in self.keys:
            return None
        units = get_units_map("EPSG", "linear").values()
        return next((unit.conv_factor for unit in units if unit.code == str(self.keys[key])), None)

    def _of_key(self, key: int) -> CRS | None:
        return _parsed(CRS.from_epsg, self.keys.get(key))


def _geo_keys(data: bytes) -> dict[int, int]:
    """The keys that hold their own value. Zero means undefined."""
    entries = struct.iter_unpack("<4H", data[8 : len(data) // 8 * 8])
    return {key: value for key, location, _, value in entries if location == 0 and value}


@lru_cache
def _horizontal_name(definition: str) -> str:
    crs = CRS(definition).to_2d()
    if crs.is_bound and crs.source_crs:
        crs = crs.source_crs
    return ":".join(crs.to_authority() or [crs.to_wkt()])


@lru_cache
def _parsed(parse: Callable[[Any], CRS], definition: str | int | None) -> CRS | None:
    try:
        return parse(definition) if definition else None
    except CRSError:
        return None


def _axis_unit(crs: CRS | None, vertical: bool) -> float | None:
    axes = crs.axis_info if crs else []
    return next((axis.unit_conversion_factor for axis in axes if (axis.direction == "up") == vertical), None)

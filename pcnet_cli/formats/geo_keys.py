"""GeoTIFF keys, in which LAS states its coordinate system up to point format 5, and the system that they spell."""

import math
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pyproj import CRS
from pyproj.crs import CompoundCRS, CoordinateOperation, Datum, Ellipsoid, GeographicCRS, ProjectedCRS  # type: ignore
from pyproj.crs.datum import CustomDatum, CustomEllipsoid
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

Keys = dict[int, Any]
Parsed = TypeVar("Parsed")

MODEL = 1024
GEOGRAPHIC, DATUM, MERIDIAN, ANGLE_UNIT = 2048, 2050, 2051, 2054
ELLIPSOID, SEMI_MAJOR_AXIS, INVERSE_FLATTENING, MERIDIAN_LONGITUDE = 2056, 2057, 2059, 2061
PROJECTED, PROJECTION, METHOD, XY_UNIT = 3072, 3074, 3075, 3076
VERTICAL, VERTICAL_DATUM, Z_UNIT = 4096, 4098, 4099

IN_DOUBLES = 34736
GREENWICH, DEGREE = 8901, 9102
PROJ_METHODS = {1: "tmerc", 8: "lcc", 9: "lcc", 10: "laea", 11: "aea", 16: "sterea", 18: "cass", 22: "poly"}
LAMBERT_WITH_ONE_PARALLEL = 9
# Producers do not agree on which key holds a parameter.
PROJ_PARAMETERS = {
    "lat_0": (3081, 3085, 3089),
    "lon_0": (3080, 3084, 3088),
    "x_0": (3082, 3086, 3090),
    "y_0": (3083, 3087, 3091),
    "k_0": (3092, 3093),
    "lat_1": (3078,),
    "lat_2": (3079,),
}


def read_keys(directory: bytes, doubles: bytes) -> Keys:
    """The keys that hold a number. A code of zero means undefined."""
    keys: Keys = {}
    for key, location, _, value in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8]):
        if location == 0 and value:
            keys[key] = value
        elif location == IN_DOUBLES and value < len(doubles) // 8:
            (keys[key],) = struct.unpack_from("<d", doubles, 8 * value)
    return keys


def parsed(parse: Callable[[Any], Parsed], definition: str | int | None) -> Parsed | None:
    try:
        return parse(definition) if definition else None
    except CRSError:
        return None


@cache
def linear_units() -> dict[int, tuple[str, float]]:
    """The name and the metres of each, by its code."""
    return {int(unit.code): (unit.name, unit.conv_factor) for unit in get_units_map("EPSG", "linear").values()}


def projected_crs(keys: Keys, unit: float) -> CRS | None:
    """With coordinates of `unit` metres. None if the keys leave it open, or name a rare projection."""
    if (coded := parsed(CRS.from_epsg, keys.get(PROJECTED))) and coded.is_projected:
        return _in_unit(coded, unit)
    projection = parsed(CoordinateOperation.from_epsg, keys.get(PROJECTION))
    try:
        base, projection = _geographic_crs(keys), projection or _own_projection(keys, unit)
        return _in_unit(ProjectedCRS(projection, "unnamed", geodetic_crs=base), unit) if base and projection else None
    except CRSError:
        return None


def with_heights(crs: CRS, keys: Keys, unit: float) -> CRS:
    """Joined to the vertical system, if the keys say anything of it. Heights are of `unit` metres."""
    vertical = parsed(CRS.from_epsg, keys.get(VERTICAL))
    if not (vertical and vertical.is_vertical):
        # GeoTIFF 1.0 lists datums as vertical systems.
        datums = (parsed(Datum.from_epsg, keys.get(key)) for key in (VERTICAL_DATUM, VERTICAL))
        datum = next((datum for datum in datums if datum and "Vertical" in datum.type_name), None)
        if not datum and math.isclose(unit, crs.axis_info[0].unit_conversion_factor):
            return crs
        name = datum.name if datum else "unknown"
        vertical = CRS(f'VERT_CS["{name}",VERT_DATUM["{name}",2005],UNIT["metre",1],AXIS["Up",UP]]')
    vertical = _in_unit(vertical, unit)
    return CompoundCRS(f"{crs.name} + {vertical.name}", [crs, vertical])


def _geographic_crs(keys: Keys) -> CRS | None:
    if coded := parsed(CRS.from_epsg, keys.get(GEOGRAPHIC)):
        return coded
    if datum := parsed(Datum.from_epsg, keys.get(DATUM)):
        return GeographicCRS(datum.name, datum)
    ellipsoid = parsed(Ellipsoid.from_epsg, keys.get(ELLIPSOID))
    if not ellipsoid and {SEMI_MAJOR_AXIS, INVERSE_FLATTENING} <= keys.keys():
        ellipsoid = CustomEllipsoid("unnamed", keys[SEMI_MAJOR_AXIS], keys[INVERSE_FLATTENING])
    if not ellipsoid or keys.get(MERIDIAN, GREENWICH) != GREENWICH or keys.get(MERIDIAN_LONGITUDE):
        return None
    return GeographicCRS("unknown", CustomDatum("unnamed", ellipsoid))


def _own_projection(keys: Keys, unit: float) -> CoordinateOperation | None:
    if keys.get(METHOD) not in PROJ_METHODS or keys.get(ANGLE_UNIT, DEGREE) != DEGREE:
        return None
    values = {name: keys[key] for name, places in PROJ_PARAMETERS.items() for key in places[::-1] if key in keys}
    values |= {name: values.get(name, 0) * unit for name in ("x_0", "y_0")}
    if keys[METHOD] == LAMBERT_WITH_ONE_PARALLEL:
        values["lat_1"] = values.get("lat_0", 0)
    return CRS({"proj": PROJ_METHODS[keys[METHOD]], **values}).coordinate_operation


def _in_unit(crs: CRS, metres: float) -> CRS:
    if math.isclose(crs.axis_info[0].unit_conversion_factor, metres):
        return crs
    name = next((name for name, size in linear_units().values() if math.isclose(size, metres)), "unknown")
    definition = crs.to_json_dict()
    definition.pop("id", None)  # the code would say otherwise
    definition["coordinate_system"].pop("id", None)
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    return CRS.from_json_dict(definition)

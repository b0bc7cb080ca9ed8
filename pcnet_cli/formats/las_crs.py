"""What the WKT and the GeoTIFF keys of a LAS file say about its coordinates."""

from functools import lru_cache

from pyproj import CRS
from pyproj.crs import Datum  # type: ignore
from pyproj.exceptions import CRSError

from pcnet_cli.formats import geo_keys
from pcnet_cli.formats.geo_keys import GEOGRAPHIC, MODEL, PROJECTED, VERTICAL, XY_UNIT, Z_UNIT, parsed
from pcnet_cli.formats.las_records import GEO_DOUBLES, GEO_KEYS, WKT, Record, data_of, text_of
from pcnet_cli.formats.units import Units

PROJECTED_MODEL, GEOGRAPHIC_MODEL = 1, 2


class LasCrs:
    """A WKT that parses comes first; the keys fill in what it leaves open."""

    def __init__(self, records: list[Record]) -> None:
        self.keys = geo_keys.read_keys(data_of(records, GEO_KEYS), data_of(records, GEO_DOUBLES))
        self.of_wkt = parsed(CRS.from_wkt, text_of(records, WKT))

    @property
    def name(self) -> str | None:
        crs = self.of_wkt or self._of_key(GEOGRAPHIC if self.is_geographic else PROJECTED)
        return crs.name if crs else None

    @property
    def identity(self) -> str | None:
        """Equal for files in the same horizontal coordinate system, whichever way each states it."""
        if crs := self.of_wkt or self._horizontal_of_keys():
            return _horizontal_numbers(crs.srs)
        horizontal = sorted(item for item in self.keys.items() if GEOGRAPHIC <= item[0] < VERTICAL)
        return str(horizontal) if self.keys.keys() & {PROJECTED, geo_keys.PROJECTION, geo_keys.METHOD} else None

    @property
    def is_geographic(self) -> bool:
        if self.of_wkt:
            return self.of_wkt.is_geographic
        model = self.keys.get(MODEL)
        if model == GEOGRAPHIC_MODEL:
            return True
        # A projection of the producer's own (code 32767) names its geographic base too.
        projected = model == PROJECTED_MODEL or PROJECTED in self.keys or XY_UNIT in self.keys
        return GEOGRAPHIC in self.keys and not projected

    @property
    def units(self) -> Units | None:
        xy = self._unit(XY_UNIT, PROJECTED, vertical=False)
        z = self._unit(Z_UNIT, VERTICAL, vertical=True)
        return None if xy is None or self.is_geographic else (xy, z or xy)

    def keys_as_wkt(self) -> str | None:
        """The keys' coordinate system in the WKT that LAS 1.4 asks for, if it can be told."""
        if not (crs := self._horizontal_of_keys()):
            return None
        try:
            return (geo_keys.with_heights(crs, self.keys, self.units[1]) if self.units else crs).to_wkt("WKT1_GDAL")
        except CRSError:
            return None

    def _horizontal_of_keys(self) -> CRS | None:
        if self.is_geographic:
            return self._of_key(GEOGRAPHIC)
        return _projected_crs(tuple(self.keys.items()), self.units[0] if self.units else 1)

    def _unit(self, unit_key: int, crs_key: int, vertical: bool) -> float | None:
        # A unit key outranks the EPSG code: surveys in feet often cite the metric version of their zone.
        return (
            _axis_unit(self.of_wkt, vertical)
            or self._coded_unit(unit_key)
            or _axis_unit(self._of_key(crs_key), vertical)
        )

    def _coded_unit(self, key: int) -> float | None:
        unit = geo_keys.linear_units().get(self.keys[key]) if key in self.keys else None
        return unit[1] if unit else None

    def _of_key(self, key: int) -> CRS | None:
        return parsed(CRS.from_epsg, self.keys.get(key))


@lru_cache
def _projected_crs(keys: tuple[tuple[int, float], ...], unit: float) -> CRS | None:
    return geo_keys.projected_crs(dict(keys), unit)


@lru_cache
def _horizontal_numbers(definition: str) -> str:
    """Programs name one system in many ways, but its datum, projection and unit are the same."""
    crs = CRS(definition)
    while inner := _unwrapped(crs):
        crs = inner
    words = [_datum_code(crs.datum) if crs.datum else ""]
    numbers = [axis.unit_conversion_factor for axis in crs.axis_info[:1]]
    if ellipsoid := crs.ellipsoid:
        numbers += [ellipsoid.semi_major_metre, ellipsoid.inverse_flattening]
    if projection := crs.coordinate_operation:
        words.append(projection.method_name)
        values = {p.name: float(p.value) * p.unit_conversion_factor for p in projection.params if p.unit_name}
        numbers += [value for _, value in sorted(values.items())]
    return ", ".join([*words, *(f"{number:.8g}" for number in numbers)])


def _unwrapped(crs: CRS) -> CRS | None:
    """Without its heights, or without its shift to WGS 84. None if it has neither."""
    if crs.is_compound:
        return crs.sub_crs_list[0]
    return crs.source_crs if crs.is_bound else None


def _datum_code(datum: Datum) -> str:
    known = (each.to_json_dict().get("id") for each in (datum, parsed(Datum.from_name, datum.name)) if each)
    return next((str(code["code"]) for code in known if code), "")


def _axis_unit(crs: CRS | None, vertical: bool) -> float | None:
    axes = crs.axis_info if crs else []
    return next((axis.unit_conversion_factor for axis in axes if (axis.direction == "up") == vertical), None)

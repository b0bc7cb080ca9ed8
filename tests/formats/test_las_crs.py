import pickle

import laspy
import pytest
from pyproj import CRS

from pcnet_cli.formats import open_scan
from tests.formats.las_differences import assert_same_system_to_pdal, needs_pdal
from tests.formats.samples import US_FOOT, keys_record, keys_records, label, wkt_record, write_las

OWN = {1024: 1, 1025: 1, 2048: 4269, 3072: 32767, 3074: 32767, 3076: 9003}
ORIGIN = {3080: -120.5, 3081: 41.75, 3082: 1312335.958, 3083: 100.0}
PARALLELS = {3078: 43.0, 3079: 45.5}
SYSTEMS = {
    "a code": {1024: 1, 3072: 26910},
    "a code in another unit": {1024: 1, 3072: 26910, 3076: 9003},
    "coded heights": {1024: 1, 3072: 26910, 4096: 6360},
    "a coded projection": OWN | {3074: 16010},
    "a coded datum": OWN | {2048: 32767, 2050: 6152, 3074: 16010},
    "a coded ellipsoid": OWN | {2048: 32767, 2050: 32767, 2056: 7019, 3074: 16010},
    "an ellipsoid of its own": OWN | {2048: 32767, 2056: 32767, 2057: 6378000.0, 2059: 299.0, 3074: 16010},
    "transverse Mercator": OWN | ORIGIN | {3075: 1, 3092: 0.9999},
    "Lambert, two parallels": OWN | PARALLELS | {3075: 8, 3084: -120.5, 3085: 41.75, 3086: 1312335.958, 3087: 0.0},
    "Lambert, one parallel": OWN | ORIGIN | {3075: 9, 3092: 0.9999},
    "azimuthal": OWN | {3075: 10, 3088: 10.0, 3089: 52.0, 3082: 4321000.0, 3083: 3210000.0},
    "Albers": OWN | ORIGIN | PARALLELS | {3075: 11},
    "stereographic": OWN | ORIGIN | {3075: 16, 3092: 0.9999},
    "Cassini": OWN | ORIGIN | {3075: 18},
    "polyconic": OWN | ORIGIN | {3075: 22},
}


def moved(tmp_path, keys):
    """A file with these keys, and its copy in a point format that needs WKT."""
    source = write_las(tmp_path / "in.las", vlrs=keys_records(keys))
    return source, label(source, "out.laz", codes=(2, 64))


def identity_of(path):
    return pickle.loads(pickle.dumps(open_scan(path).coordinate_system.identity))


@pytest.mark.parametrize("name", SYSTEMS)
def test_keys_become_wkt_of_the_same_system(tmp_path, caplog, name):
    source, output = moved(tmp_path, SYSTEMS[name])
    header = laspy.read(output).header
    assert header.global_encoding.wkt and not header.vlrs.get("GeoKeyDirectoryVlr") and "GeoTIFF" not in caplog.text
    assert identity_of(output) == identity_of(source) is not None
    assert open_scan(output).units == pytest.approx(open_scan(source).units, rel=1e-12)


@needs_pdal
@pytest.mark.parametrize("name", SYSTEMS)
def test_pdal_reads_the_wkt_as_it_read_the_keys(tmp_path, name):
    assert_same_system_to_pdal(*moved(tmp_path, SYSTEMS[name]))


@pytest.mark.parametrize(
    ("keys", "datum"),
    [
        ({4096: 6360}, "North American Vertical Datum 1988"),
        ({4096: 5703, 4099: 9003}, "North American Vertical Datum 1988"),
        ({4096: 5103, 4099: 9003}, "North American Vertical Datum 1988"),
        ({4096: 32767, 4098: 5102, 4099: 9003}, "National Geodetic Vertical Datum 1929"),
        ({4099: 9003}, "unknown"),
    ],
)
def test_heights_keep_their_datum_and_unit(tmp_path, keys, datum):
    plan, heights = laspy.read(moved(tmp_path, {3072: 26910} | keys)[1]).header.parse_crs().sub_crs_list
    assert (plan.to_epsg(), heights.datum.name) == (26910, datum)
    assert heights.axis_info[0].unit_conversion_factor == pytest.approx(US_FOOT, rel=1e-12)


@pytest.mark.parametrize("keys", [{}, ORIGIN | {3075: 3}, ORIGIN | {3075: 1, 2054: 9105}, {3075: 8, 3078: 200.0}])
def test_keys_that_cannot_be_told_as_wkt_stay(tmp_path, caplog, keys):
    source, output = moved(tmp_path, OWN | keys)
    assert open_scan(output).units == pytest.approx((US_FOOT, US_FOOT)) and "GeoTIFF" in caplog.text
    assert identity_of(output) == identity_of(source)


@pytest.mark.parametrize(
    "wkt", ['LOCAL_CS["site",UNIT["foot",0.3048]]', *(CRS(code).to_wkt() for code in (5703, 4978))]
)
def test_a_system_that_is_no_map_has_an_identity_too(tmp_path, wkt):
    assert identity_of(write_las(tmp_path / "scan.las", vlrs=[wkt_record(wkt)]))


def test_one_horizontal_system_has_one_identity(tmp_path):
    def identity(*records):
        return identity_of(write_las(tmp_path / "scan.las", vlrs=records))

    wkt = CRS("EPSG:2154").to_wkt("WKT1_GDAL")
    bound = wkt.replace('AUTHORITY["EPSG","6171"]', 'TOWGS84[0,0,0,0,0,0,0],AUTHORITY["EPSG","6171"]')
    spellings = wkt, bound, wkt.replace("_v1", ""), CRS(2154).to_wkt("WKT1_ESRI"), CRS("EPSG:2154+5720").to_wkt()
    assert {identity(wkt_record(text)) for text in spellings} == {identity(keys_record({3072: 2154, 3076: 9001}))}
    assert identity(wkt_record(CRS(32632).to_wkt("WKT2_2015"))) == identity(keys_record({3072: 32632}))
    assert identity() is None and identity(keys_record({3076: 9001})) is None

    others = [{3072: code} for code in (26910, 26911, 6339, 32610)] + [{3072: 26910, 3076: 9002}, OWN | {3075: 3}]
    assert len({None, *(identity(keys_record(keys)) for keys in others)}) == 7

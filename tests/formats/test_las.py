import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, open_scan, read_cloud
from tests.formats.samples import US_FOOT, XYZ, keys_record, las_data, overwrite, wkt_record, write_las


@pytest.mark.parametrize("name", ["scan.las", "scan.laz"])
@pytest.mark.parametrize("point_format", [1, 3, 6, 8])
def test_fields_are_read_as_stored(tmp_path, name, point_format):
    las, cloud = las_data(point_format), read_cloud(write_las(tmp_path / name, point_format))
    assert (cloud.codes.dtype, cloud.returns.dtype, cloud.withheld.dtype) == (np.int32, np.uint8, bool)
    np.testing.assert_array_equal(cloud.codes, las.classification)
    np.testing.assert_array_equal(cloud.returns.T, [las.return_number, las.number_of_returns])
    np.testing.assert_array_equal(cloud.intensity, las.intensity)
    np.testing.assert_array_equal(cloud.withheld, las.withheld)
    if point_format in (1, 6):
        assert cloud.color is None
    else:
        np.testing.assert_array_equal(cloud.color.T, [las.red, las.green, las.blue])


@pytest.mark.parametrize(
    ("records", "units"),
    [
        ([wkt_record(CRS("EPSG:32632").to_wkt())], (1, 1)),
        ([wkt_record(CRS("EPSG:2263").to_wkt("WKT1_GDAL"))], (US_FOOT, US_FOOT)),
        ([wkt_record(CRS("EPSG:26910+6360").to_wkt("WKT1_GDAL"))], (1, US_FOOT)),
        ([keys_record({3072: 2263})], (US_FOOT, US_FOOT)),
        ([keys_record({3072: 26910, 3076: 9002})], (0.3048, 0.3048)),
        ([keys_record({3072: 26910, 4096: 6360})], (1, US_FOOT)),
        ([keys_record({3072: 26910, 4096: 5703, 4099: 9002})], (1, 0.3048)),
        ([keys_record({2048: 4269, 3072: 32767, 3076: 9003})], (US_FOOT, US_FOOT)),
        ([wkt_record("PROJCS[oops"), keys_record({3072: 2263})], (US_FOOT, US_FOOT)),
    ],
)
def test_the_coordinate_system_gives_the_units(tmp_path, records, units):
    path = write_las(tmp_path / "scan.las", vlrs=records, origin=np.zeros(3))
    scan, (xy, z) = open_scan(path), units
    assert scan.units == pytest.approx(units, rel=1e-12)
    assert scan.units_known and not scan.in_degrees
    np.testing.assert_allclose(read_cloud(path).xyz, laspy.read(path).xyz * [xy, xy, z])


@pytest.mark.parametrize("records", [[], [wkt_record("PROJCS[oops")], [keys_record({3072: 1234, 3076: 4321})]])
def test_metres_are_assumed_without_a_usable_coordinate_system(tmp_path, records):
    scan = open_scan(write_las(tmp_path / "scan.las", vlrs=records))
    assert (scan.units, scan.units_known, scan.crs) == ((1, 1), False, None)


def test_a_coordinate_system_may_follow_the_points(tmp_path):
    las = las_data(6)
    las.evlrs = VLRList([wkt_record(CRS("EPSG:32632").to_wkt())])
    las.write(path := tmp_path / "scan.laz")
    assert (open_scan(path).crs, open_scan(path).format) == ("WGS 84 / UTM zone 32N", "LAZ 1.4, point format 6")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="cut short"):
        open_scan(path)


def test_given_units_override_the_coordinate_system(tmp_path):
    path = write_las(tmp_path / "scan.las", vlrs=[keys_record({3072: 2263})])
    np.testing.assert_allclose(read_cloud(path, "cm,m").xyz, XYZ * [0.01, 0.01, 1])


@pytest.mark.parametrize("units", [None, (0.3048, 0.3048)])
@pytest.mark.parametrize("record", [wkt_record(CRS("EPSG:4326").to_wkt()), keys_record({1024: 2, 2048: 4326})])
def test_degrees_can_be_described_but_not_used(tmp_path, record, units):
    scan = open_scan(write_las(tmp_path / "scan.las", vlrs=[record], origin=np.zeros(3)), Hints(units))
    assert (scan.in_degrees, scan.units, scan.crs) == (True, (1, 1), "WGS 84")
    assert sum(map(len, scan.chunks())) == scan.count
    with pytest.raises(InputError, match=r"scan.las is in degrees.*Reproject"):
        read_cloud(scan.path)


def test_map_coordinates_are_not_degrees_whatever_their_tag(tmp_path):
    scan = open_scan(write_las(tmp_path / "scan.las", vlrs=[keys_record({2048: 4326})]))
    assert not scan.in_degrees and not scan.units_known


def test_a_header_that_counts_no_points_is_refused(tmp_path):
    overwrite(path := write_las(tmp_path / "scan.las"), 107, bytes(4))
    with pytest.raises(InputError, match="no points"):
        open_scan(path)


def test_las_1_4_may_count_its_points_in_the_older_place_only(tmp_path):
    overwrite(path := write_las(tmp_path / "scan.las", 3, "1.4"), 247, bytes(8))
    overwrite(path, 107, (100).to_bytes(4, "little"))
    assert len(read_cloud(path)) == 100


def test_fields_that_are_not_wanted_are_none_and_the_others_right(tmp_path):
    scan = open_scan(write_las(tmp_path / "scan.laz", 7))
    for part, whole in zip(scan.without("intensity", "color").chunks(), scan.chunks(), strict=True):
        assert part.intensity is part.color is None and whole.color.any() and whole.intensity.any()
        for field in "xyz", "codes", "returns", "withheld":
            np.testing.assert_array_equal(getattr(part, field), getattr(whole, field))


def test_a_panic_in_the_decompressor_is_an_input_error(tmp_path, monkeypatch):
    class PanicException(BaseException):
        pass

    def panic(*arguments):
        raise PanicException("index out of bounds")

    monkeypatch.setattr("lazrs.ParLasZipDecompressor", panic)
    with pytest.raises(InputError, match="damaged"):
        read_cloud(write_las(tmp_path / "scan.laz"))


@pytest.mark.parametrize("size", ["of the table", "of a layer"])
def test_a_laz_size_beyond_the_file_is_refused_before_it_is_allocated(tmp_path, size):
    path = write_las(tmp_path / "scan.laz", 6)
    start = laspy.read(path).header.offset_to_point_data
    table = int.from_bytes(path.read_bytes()[start : start + 8], "little")
    overwrite(path, table + 4 if size == "of the table" else start + 8 + 30 + 4, b"\xff\xff\xff\x7f")
    with pytest.raises(InputError, match="damaged"):
        open_scan(path)

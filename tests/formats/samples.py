"""Small scans written by other libraries, and short ways to label them."""

import laspy
import numpy as np
import pye57
import pypcd4
from plyfile import PlyData, PlyElement
from pye57 import libe57

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Prediction
from pcnet_cli.formats import NO_HINTS, open_scan, write_labelled

COUNT = 100
UTM = np.array([500_000.0, 5_400_000.0, 200.0])
XYZ = UTM + np.random.default_rng(0).integers(0, 5000, (COUNT, 3)) / 100
US_FOOT = 1200 / 3937
STAMP = "3fa9 77c1"


def las_data(point_format=3, version=None, vlrs=(), extra=(), origin=UTM):
    """Points at XYZ whose other bytes are all random."""
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.offsets, header.scales = origin, np.full(3, 0.01)
    header.add_extra_dims([laspy.ExtraBytesParams(*params) for params in extra])
    header.vlrs.extend(vlrs)
    noise = bytearray(np.random.default_rng(1).bytes(COUNT * header.point_format.size))
    las = laspy.LasData(header, laspy.PackedPointRecord.from_buffer(noise, header.point_format))
    las.x, las.y, las.z = (XYZ - UTM + origin).T
    if "gps_time" in header.point_format.dimension_names:
        las.gps_time = np.arange(COUNT) / 7
    if "scan_angle_rank" in header.point_format.dimension_names:
        las.scan_angle_rank = np.arange(COUNT) - 50
    return las


def write_las(path, *args, **options):
    las_data(*args, **options).write(path)
    return path


def wkt_record(text):
    return laspy.VLR("LASF_Projection", 2112, "", text.encode() + b"\0")


def keys_record(keys):
    return keys_records(keys)[0]


def keys_records(keys):
    """The GeoTIFF keys, and the record of those that are floats."""
    doubles, entries = [], [(1, 1, 0, len(keys))]
    for key, value in sorted(keys.items()):
        entries.append((key, 34736, 1, len(doubles)) if isinstance(value, float) else (key, 0, 1, value))
        doubles += [value] * isinstance(value, float)
    contents = {34735: np.array(entries, "<u2"), 34736: np.array(doubles, "<f8")}
    return [laspy.VLR("LASF_Projection", kind, "", content.tobytes()) for kind, content in contents.items()]


def write_ply(path, xyz=XYZ, text=False, byte_order="<", before=(), after=(), comments=(), **properties):
    columns = dict(zip("xyz", xyz.T, strict=True)) | properties
    vertices = PlyElement.describe(np.rec.fromarrays(list(columns.values()), names=list(columns)), "vertex")
    PlyData([*before, vertices, *after], text, byte_order, comments=list(comments)).write(path)
    return path


def write_scan(path):
    return write_ply(path) if path.suffix.lower() == ".ply" else write_las(path)


def patch(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new, 1))


def overwrite(path, position, new):
    data = path.read_bytes()
    path.write_bytes(data[:position] + new + data[position + len(new) :])


def prediction(count=COUNT, codes=(2, 6)):
    return Prediction(np.resize(np.int32(codes), count), np.linspace(0, 1, count, dtype=np.float32))


def label(source, name, codes=(2, 6), hints=NO_HINTS, stamp=STAMP, **options):
    """Label the points with `codes` in turn, into the file `name` beside the source."""
    scan, target = open_scan(source, hints), source.parent / name
    classes = Classes(("ground", "building"), tuple((code,) for code in codes))
    write_labelled(scan, target, prediction(scan.count, codes), classes, stamp, **options)
    return target


def assert_same_fields(before, after, but=("classification",)):
    for name in set(before.point_format.dimension_names).difference(but):
        np.testing.assert_array_equal(np.asarray(after[name]), np.asarray(before[name]), err_msg=name)


def write_pcd(path, xyz=XYZ, encoding="binary", **fields):
    columns = dict(zip("xyz", xyz.T, strict=True)) | fields
    cloud = pypcd4.PointCloud.from_points(list(columns.values()), list(columns), [c.dtype for c in columns.values()])
    cloud.save(path, pypcd4.Encoding(encoding))
    return path


def write_e57(path, *scans):
    """Each scan is its fields as doubles, and its other nodes as nested dictionaries of numbers."""
    with pye57.E57(str(path), "w") as file:
        image = file.image_file

        def node_of(value):
            if not isinstance(value, dict):
                return libe57.FloatNode(image, float(value))
            node = libe57.StructureNode(image)
            for name, child in value.items():
                node.set(name, node_of(child))
            return node

        for fields, others in scans:
            scan = node_of(others)
            codecs = libe57.VectorNode(image, True)
            scan.set("points", points := libe57.CompressedVectorNode(image, node_of(dict.fromkeys(fields, 0)), codecs))
            file.data3d.append(scan)
            arrays, buffers = [np.array(values, float) for values in fields.values()], libe57.VectorSourceDestBuffer()
            for name, array in zip(fields, arrays, strict=True):
                buffers.append(libe57.SourceDestBuffer(image, name, array, len(array), True, True))
            writer = points.writer(buffers)
            writer.write(len(arrays[0]))
            writer.close()
    return path


def cartesian(xyz):
    return dict(zip(("cartesianX", "cartesianY", "cartesianZ"), np.transpose(xyz), strict=True))


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path

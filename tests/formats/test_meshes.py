import tracemalloc

import numpy as np
import pytest
import trimesh
from plyfile import PlyData, PlyElement

from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, open_scan, read_cloud, read_shape
from tests.formats.samples import label, write_ply, write_text

# A floor of area 3 as a quadrangle, a wall of area 1, a face without area, a twin and a vertex of no face.
VERTICES = np.array([[0, 0, 0], [3, 0, 0], [3, 1, 0], [0, 1, 0], [0, 0, 2], [0, 0, 2], [9, 9, 9]], float)
FACES = [[0, 1, 2, 3], [0, 3, 4], [0, 4, 5]]
TRIANGLES = [[0, 1, 2], [0, 2, 3], *FACES[1:]]


def lines(template, rows):
    return "".join(template.format(" ".join(f"{value:g}" for value in row), size=len(row)) + "\n" for row in rows)


def ply(faces, **encoding):
    rows = np.array([(np.int32(face),) for face in faces], [("vertex_indices", "O")])
    return lambda path: write_ply(path, VERTICES, after=[PlyElement.describe(rows, "face")], **encoding)


def text(content):
    return lambda path: write_text(path, content)


OFF_BODY = lines("{}", VERTICES) + lines("{size} {}", FACES)
MESHES = {
    "plain.off": text("# a room\nOFF\n\n7 3 0\n" + OFF_BODY),
    "fused.OFF": text(("OFF7 3 0\n" + OFF_BODY).replace("\n", "\r\n")),
    "colour.off": text("COFF 7 4 0\n" + lines("{} 255 0 0 255", VERTICES) + lines("3 {} 0.5 0.5 0.5", TRIANGLES)),
    "parts.obj": text(
        lines("v {}", VERTICES[:5])
        + "vn 0 0 1\nusemtl a\nf 1/1/1 2/2/1 \\\n3/3/1 4/4/1\nusemtl b\nf 1 -2 -1 # wall\n"
        + lines("v {}", VERTICES[5:])
        + "f 1//1 5//1 6//1\n"
    ),
    "text.ply": ply(FACES, text=True),
    "polygons.ply": ply(FACES),
    "triangles.ply": ply(TRIANGLES, byte_order=">"),
}


def assert_is_floor_and_wall(shape):
    (x, y, z), is_wall = shape.xyz.T, np.abs(shape.normals[:, 0]) == 1
    assert is_wall.mean() == pytest.approx(1 / 4, abs=0.02)
    assert (x[is_wall] == 0).all() and (y + z / 2 <= 1)[is_wall].all()
    assert (z[~is_wall] == 0).all() and (np.abs(shape.normals[~is_wall, 2]) == 1).all()
    assert shape.xyz[~is_wall].mean(axis=0) == pytest.approx([1.5, 0.5, 0], abs=0.05)


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_is_its_vertices_in_order_and_as_a_shape_is_sampled_by_area(tmp_path, name):
    path = MESHES[name](tmp_path / name)
    assert open_scan(path).is_mesh
    np.testing.assert_array_equal(read_cloud(label(path, "out.ply")).xyz, VERTICES)
    shape = read_shape(path, samples=5000)
    assert len(shape) == 5000
    assert_is_floor_and_wall(shape)
    np.testing.assert_array_equal(read_shape(path, samples=5000).xyz, shape.xyz)


@pytest.mark.parametrize("kind", ["stl", "stl_ascii"])
def test_stl_has_each_vertex_once(tmp_path, kind):
    trimesh.Trimesh(VERTICES, TRIANGLES, process=False).export(path := tmp_path / "in.stl", kind)
    np.testing.assert_array_equal(read_cloud(path).xyz, VERTICES[:5])
    assert_is_floor_and_wall(read_shape(path))
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut short"):
        open_scan(path)


def test_a_shape_is_turned_with_its_normals(tmp_path):
    shape = read_shape(write_text(tmp_path / "in.off", "OFF 3 1 0\n0 5 0\n0 5 1\n1 5 0\n3 0 1 2\n"), Hints(up="y"))
    assert (shape.xyz[:, 2] == 5).all() and (shape.normals == [0, 0, 1]).all()


def test_without_area_a_shape_is_its_finite_points(tmp_path):
    line = write_text(tmp_path / "in.off", "OFF 3 1 0\n0 0 0\n1 0 0\n2 0 0\n3 0 1 2\n")
    assert read_shape(line).xyz[:, 0].tolist() == [0, 1, 2]
    points = write_text(tmp_path / "in.xyz", "x y z nx ny nz\n1 2 3 0 0 1\nnan 0 0 1 0 0\n")
    assert (read_shape(points).xyz.tolist(), read_shape(points).normals.tolist()) == ([[1, 2, 3]], [[0, 0, 1]])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.off", "OFF 7 4 0\n" + OFF_BODY, "3 of its 4 faces"),
        ("a.off", "OFF 7000000000000 3 0\n" + OFF_BODY, "of its 7,000,000,000,000 points"),
        ("a.off", "OFF 7 3 0\n" + OFF_BODY[:-3], "fewer corners"),
        ("a.obj", "v 0 0 0\nv 0 1 0\nv 1 0 0\nf 0 1 2\n", "not among its vertices"),
        ("a.obj", "v 0 0 0\nv 0 1 0\nv 1 0 0\nf 1 2 4\n", "not among its vertices"),
    ],
)
def test_a_damaged_mesh_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_shape(write_text(tmp_path / name, content))


def test_the_colour_of_vertices_is_kept(tmp_path):
    output = label(MESHES["colour.off"](tmp_path / "in.off"), "out.ply")
    assert read_cloud(output).color.tolist() == [[65535, 0, 0]] * 7
    assert "face" not in PlyData.read(output)


def test_a_mesh_too_large_to_load_is_refused_unread(tmp_path):
    with (path := tmp_path / "in.obj").open("wb") as sparse:
        sparse.truncate(2**30 + 1)
    with pytest.raises(InputError, match=r"too large.*1 GiB"):
        open_scan(path)


def test_open_meshes_do_not_add_up_in_memory(tmp_path):
    paths = [write_text(tmp_path / f"{n}.off", "OFF 10000 0 0\n" + f"{n} 2 3\n" * 10_000) for n in range(8)]
    open_scan(paths[0])
    tracemalloc.start()
    scans = [open_scan(path) for path in paths]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 * 10_000 * 24
    assert [next(scan.chunks()).xyz[0, 0] for scan in scans] == list(range(8))


def test_a_survey_is_refused_as_a_shape_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", np.uint8, (10_000_001, 3))
    with pytest.raises(InputError, match="10,000,001 points, and a shape may have 10,000,000"):
        read_shape(tmp_path / "in.npy")

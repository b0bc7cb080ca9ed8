"""What holds for every format, on random content."""

from contextlib import suppress

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyElement

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Prediction
from pcnet_cli.errors import InputError
from pcnet_cli.formats import WRITABLE, open_scan, read_cloud, read_shape, write_labelled
from tests.formats.samples import XYZ, cartesian, label, write_e57, write_las, write_pcd, write_ply, write_text
from tests.strategies import rngs

BOX = trimesh.creation.box()
QUADS = PlyElement.describe(np.array([([0, 1, 2, 3],)] * 9, [("vertex_indices", "i4", (4,))]), "face")
WRITERS = {
    "a.las": write_las,
    "a.laz": write_las,
    "layers.laz": lambda path: write_las(path, 7, extra=[("truth", "u2")]),
    "text.ply": lambda path: write_ply(path, text=True, after=[QUADS]),
    "faces first.ply": lambda path: write_ply(path, before=[QUADS]),
    "triangles.ply": BOX.export,
    **{f"{kind}.pcd": lambda path: write_pcd(path, XYZ, path.stem) for kind in ("ascii", "binary")},
    "compressed.pcd": lambda path: write_pcd(path, XYZ.round(-1), "binary_compressed"),
    "a.csv": lambda path: label(write_las(path.with_suffix(".las")), path.name),
    "a.pts": lambda path: write_text(path, "9\n" + "1.5 2.5 3.5 -900 1 2 3\n" * 9),
    "a.npy": lambda path: np.save(path, XYZ[:9]),
    "a.e57": lambda path: write_e57(path, (cartesian(XYZ), {})),
    "a.off": BOX.export,
    "a.obj": BOX.export,
    "a.stl": BOX.export,
    "text.stl": lambda path: BOX.export(path, "stl_ascii"),
}


@pytest.mark.parametrize("suffix", WRITABLE)
@settings(max_examples=12)
@given(rng=rngs, names=st.lists(st.text(min_size=1, max_size=9), min_size=2, max_size=2, unique=True))
def test_what_is_written_reads_back(tmp_path, suffix, rng, names):
    count, is_las = rng.choice([1, 32, 70]), suffix in (".las", ".laz")
    xyz = rng.normal(size=(count, 3)) * rng.choice([1e-3, 1, 1e3]) + rng.choice([0, -5e6], 3)
    color, intensity = rng.integers(256, 65536, (count, 3), np.uint16), rng.integers(2, 9000, count, np.uint16)
    fields = dict(zip(("red", "green", "blue"), color.T, strict=True))
    source = open_scan(write_ply(tmp_path / "in.ply", xyz, **fields, intensity=intensity))
    codes = rng.choice(256 if is_las else 2**31, 2, replace=False).tolist()
    labels = rng.choice(codes, count).astype(np.int32)
    classes, target = Classes(tuple(names), tuple(zip(codes))), tmp_path / f"out{suffix}"
    write_labelled(source, target, Prediction(labels, rng.random(count, np.float32)), classes, "stamp")

    cloud = read_cloud(target)
    np.testing.assert_allclose(cloud.xyz, xyz, rtol=0, atol=5.1e-5 if is_las else 0)
    for found, expected in (cloud.codes, labels), (cloud.color, color), (cloud.intensity, intensity):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["out.laz", "out.ply", "out.csv"])
def test_an_output_knows_the_names_of_its_classes(tmp_path, name):
    scan, classes = open_scan(write_las(tmp_path / "in.las")), Classes.parse(r"end_header=2 forêt\n=6")
    write_labelled(scan, tmp_path / name, Prediction(np.resize([2, 6], 100), np.zeros(100)), classes, "stamp")
    assert read_cloud(tmp_path / name).names == {2: "end_header", 6: r"forêt\n"}
    assert name != "out.ply" or (tmp_path / name).read_bytes().count(b"end_header") == 1


def damaged(data, rng):
    """Cut, or with some bytes changed, dropped or added; mostly near the start, where the header is."""
    place = int(len(data) * rng.random() ** 3)
    new = [b"", rng.bytes(1), rng.bytes(4), b"\xff\xff\xff\x7f", b"99999999999", b"-", b"\n", b" ", b'"'][
        rng.integers(9)
    ]
    return data[:place] + new + data[place + [len(data), len(new), len(new), 1, 0][rng.integers(5)] :]


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=30)
@given(rng=rngs)
def test_a_damaged_file_is_read_or_refused_with_a_message(tmp_path, name, rng):
    if not (whole := tmp_path / name).exists():
        WRITERS[name](whole)
        read_shape(whole, samples=9)
    (path := tmp_path / f"damaged {name}").write_bytes(damaged(whole.read_bytes(), rng))
    with suppress(InputError):
        read_shape(path, samples=9)
        label(path, f"out{rng.choice(WRITABLE)}")

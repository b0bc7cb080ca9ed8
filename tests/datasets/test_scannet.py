import json
import shutil

import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from pcnet_cli.datasets.scannet import SCANNET
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints

XYZ = [[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]]
NAME = "scene0000_00"


def write_mesh(path, rgb, labels=None):
    types = [*((axis, "f4") for axis in "xyz"), *((name, "u1") for name in ("red", "green", "blue", "alpha"))]
    rows = [(*xyz, *rgb, 255) for xyz in XYZ]
    if labels is not None:
        types, rows = [*types, ("label", "u2")], [(*row, label) for row, label in zip(rows, labels, strict=False)]
    faces = np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)])
    PlyData([PlyElement.describe(np.array(rows, types), "vertex"), PlyElement.describe(faces, "face")]).write(path)


def write_scan(root, name=NAME, labels=(1, 39, 0, 149)):
    (folder := root / "scans" / name).mkdir(parents=True)
    write_mesh(folder / f"{name}_vh_clean_2.ply", (255, 0, 0))
    write_mesh(folder / f"{name}_vh_clean_2.labels.ply", (9, 9, 9), labels)
    return folder


def write_lists(folder, train=(NAME,), val=()):
    folder.mkdir(parents=True, exist_ok=True)
    for split, names in ("train", train), ("val", val):
        (folder / f"scannetv2_{split}.txt").write_text("\n".join(names))


@pytest.fixture
def scan(tmp_path):
    write_lists(tmp_path)
    return write_scan(tmp_path)


@pytest.fixture
def segmented(scan):
    (scan / f"{NAME}_vh_clean_2.labels.ply").unlink()
    (scan / f"{NAME}_vh_clean_2.0.010000.segs.json").write_text(json.dumps({"segIndices": [70, 5, 8, 6]}))
    groups = [{"label": "mini fridge", "segments": [70, 6]}, {"label": "unheard of", "segments": [8]}]
    (scan / f"{NAME}.aggregation.json").write_text(json.dumps({"segGroups": groups}))
    return scan


def read(root):
    [source] = SCANNET.find(root, NO_HINTS)
    [cloud], count = source.read()
    assert count == len(cloud)
    return cloud


def test_vertices_have_their_true_colour_and_nyu40_ids(tmp_path, scan):
    cloud = read(tmp_path)
    assert (cloud.xyz.tolist(), cloud.color[0].tolist()) == (XYZ, [65535, 0, 0])
    assert cloud.codes.tolist() == [1, 39, -1, 149]
    assert SCANNET.classes.indices_of(np.array([1, 39, -1, 149, 50, 13, 24])).tolist() == [0, 19, -1, -1, -1, -1, 14]


def test_the_validation_list_is_the_test_split_and_scenes_are_groups(tmp_path, caplog):
    names = ["scene0000_00", "scene0000_01", "scene0011_00", "scene0012_00"]
    for name in names:
        write_scan(tmp_path, name)
    (tmp_path / "scans_test" / "scene0707_00").mkdir(parents=True)
    write_lists(tmp_path, names[:2], names[2:3])
    assert [(source.name, source.split, source.group) for source in SCANNET.find(tmp_path, NO_HINTS)] == [
        ("scene0000_00", "train", "scene0000"),
        ("scene0000_01", "train", "scene0000"),
        ("scene0011_00", "test", "scene0011"),
    ]
    assert "scene0012_00" in caplog.text and "scene0707_00" not in caplog.text


@pytest.mark.parametrize(
    ("named", "lists"), [("", "v2"), ("", ""), ("v2", "v2/Tasks/Benchmark"), ("v2/scans", "v2"), ("v2", "v2/scans")]
)
def test_the_scans_and_the_lists_are_found_nearby(tmp_path, named, lists):
    write_scan(tmp_path / "v2")
    write_lists(tmp_path / lists)
    assert len(read(tmp_path / named)) == 4


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("axisAlignment = 0 -1 0 10 1 0 0 20 0 0 1 30 0 0 0 1\nnumDepthFrames = 9\n", [10, 21, 30]),
        ("colorToDepthExtrinsics = 0 -1 0 10 1 0 0 20 0 0 1 30 0 0 0 1\n", [1, 0, 0]),
    ],
)
def test_the_axis_alignment_applies_where_there_is_one(tmp_path, scan, text, second):
    (scan / f"{NAME}.txt").write_text(text)
    assert read(tmp_path).xyz[1].tolist() == second


@pytest.mark.parametrize(
    "table", ["id\traw_category\tnyu40id\n7\tmini fridge\t24\n", "nyu40id\tnyuClass\traw_category\n24\t\tmini fridge\n"]
)
def test_segments_stand_in_for_the_labelled_mesh(tmp_path, segmented, caplog, table):
    with pytest.raises(InputError, match=r"has no scannetv2-labels\.combined\.tsv"):
        read(tmp_path)
    (tmp_path / "scannetv2-labels.combined.tsv").write_text(table)
    assert read(tmp_path).codes.tolist() == [24, -1, -1, 24]
    assert "'unheard of'" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("scannetv2_val.txt", r"has no scannetv2_val\.txt.*Tasks/Benchmark in github\.com/ScanNet/ScanNet"),
        ("*_2.ply", r"_2\.ply is missing"),
        ("*.labels.ply", r"labels\.ply is missing"),
    ],
)
def test_a_missing_file_is_named(tmp_path, scan, pattern, message):
    next(tmp_path.rglob(pattern)).unlink()
    with pytest.raises(InputError, match=message):
        SCANNET.find(tmp_path, NO_HINTS)


def test_a_listed_scan_must_be_there(tmp_path, scan):
    write_lists(tmp_path, val=["scene0011_00"])
    with pytest.raises(InputError, match="lacks 1 of the 2 listed scans, such as scene0011_00"):
        read(tmp_path)


@pytest.mark.parametrize(("labels", "cause"), [((1, 1, 1), "3 labels for the 4 vertices"), (None, "no `label`")])
def test_every_vertex_needs_a_label(tmp_path, scan, labels, cause):
    write_mesh(scan / f"{NAME}_vh_clean_2.labels.ply", (0, 0, 0), labels)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_hints_other_folders_and_the_pickles_are_refused(tmp_path, scan):
    with pytest.raises(InputError, match="fixed layout"):
        SCANNET.find(tmp_path, Hints(up="y"))
    shutil.rmtree(scan)
    with pytest.raises(InputError, match="scans/scene0000_00/scene0000_00_vh_clean_2"):
        read(tmp_path)
    (tmp_path / "scannet_train.pickle").touch()
    with pytest.raises(InputError, match="pickle runs code"):
        read(tmp_path)

import json
import logging

import h5py
import pytest

from pcnet_cli.datasets.shapenet import SHAPENET
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints

CHAIR, TABLE = "03001627", "04379243"
POINTS = "1 2 3\n4 5 6\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_lists(root, **lists):
    for split in ("train", "val", "test"):
        entries = [f"shape_data/{entry}" for entry in lists.get(split, ())]
        write(root / "train_test_split" / f"shuffled_{split}_file_list.json", json.dumps(entries))


def plain(root, parts=(47, 49), **lists):
    write_lists(root, **(lists := lists or {"train": [f"{TABLE}/a"]}))
    for synset, name in (entry.split("/") for entries in lists.values() for entry in entries):
        write(root / synset / "points" / f"{name}.pts", POINTS)
        write(root / synset / "points_label" / f"{name}.seg", "".join(f"{part - 46}\n" for part in parts))
    return root


def with_normals(root, parts=(47, 49)):
    write_lists(root, train=[f"{TABLE}/a"])
    write(root / TABLE / "a.txt", f"1 2 3 0 1 0 {parts[0]:f}\n4 5 6 0 0 1 {parts[1]:f}\n")
    return root


def hdf5(root, parts=(47, 49)):
    write(root / "all_object_categories.txt", f"Chair\t{CHAIR}\nTable\t{TABLE}\n")
    for split in ("train", "val", "test"):
        write(root / f"{split}_hdf5_file_list.txt", "ply_data_train0.h5\n" * (split == "train"))
    with h5py.File(root / "ply_data_train0.h5", "w") as file:
        file["data"], file["label"], file["pid"] = [[[1.0, 2, 3], [4, 5, 6]]], [[1]], [parts]
    return root


def listed(root):
    return {shape.name: shape.split for shape in SHAPENET.find(root, NO_HINTS).shapes}


def read(root):
    [shape] = SHAPENET.find(root, NO_HINTS).shapes
    assert (shape.category, shape.split) == ("Table", "train")
    return shape.read()


def test_the_16_categories_share_out_the_50_parts():
    assert [part for category in SHAPENET.categories for part in category.parts] == list(range(50))
    assert [len(category.parts) for category in SHAPENET.categories] == [4, 2, 2, 4, 4, 3, 3, 2, 4, 2, 6, 2, 3, 3, 3, 3]


@pytest.mark.parametrize("layout", [plain, with_normals, hdf5])
def test_every_layout_gives_global_parts_and_z_up_from_the_folder_above(tmp_path, layout):
    layout(tmp_path / "benchmark")
    write(tmp_path / "__MACOSX" / TABLE / "points" / "._a.pts", "\0")
    cloud = read(tmp_path)
    assert (cloud.xyz.tolist(), cloud.codes.tolist()) == ([[1, -3, 2], [4, -6, 5]], [47, 49])


def test_normals_turn_with_the_points(tmp_path):
    assert read(with_normals(tmp_path)).normals.tolist() == [[0, 0, 1], [0, -1, 0]]


@pytest.mark.parametrize("layout", [plain, with_normals, hdf5])
@pytest.mark.parametrize("part", [46, 47.5, 50])
def test_a_label_outside_the_category_is_refused(tmp_path, layout, part):
    with pytest.raises(InputError, match="but those of Table are"):
        read(layout(tmp_path, (47, part)))


def test_overlapping_lists_keep_the_test_list_whole(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    a, b, c, d, e = (f"{TABLE}/{name}" for name in "abcde")
    plain(tmp_path, train=[a, a, b, c, e], val=[b, d, e], test=[c, d, e, f"{CHAIR}/a"])
    tests = dict.fromkeys(["Chair/a", "Table/c", "Table/d", "Table/e"], "test")
    assert listed(tmp_path) == {"Table/a": "train", "Table/b": "val"} | tests
    assert "for test only: 3." in caplog.text and "for val only: 1." in caplog.text


def test_only_the_known_categories_that_are_present_count(tmp_path, caplog):
    plain(tmp_path, train=[f"{TABLE}/a", "09999999/a"])
    write_lists(tmp_path, train=[f"{TABLE}/a", f"{CHAIR}/a", "09999999/a"])
    assert list(listed(tmp_path)) == ["Table/a"]
    assert f"{CHAIR}, 09999999" in caplog.text


@pytest.mark.parametrize("name", ["a.pts", "a.seg", "shuffled_val_file_list.json"])
def test_a_missing_file_is_named(tmp_path, name):
    next(plain(tmp_path).rglob(name)).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        listed(tmp_path)


def test_a_list_that_is_cut_short_is_named(tmp_path):
    next(plain(tmp_path).rglob("*train*.json")).write_text('["shape_data/')
    with pytest.raises(InputError, match=r"train_file_list\.json is cut short"):
        listed(tmp_path)


@pytest.mark.parametrize(("layout", "cause"), [(plain, "1 labels for the 2 points"), (hdf5, "differ in length")])
def test_labels_and_points_must_be_as_many(tmp_path, layout, cause):
    with pytest.raises(InputError, match=cause):
        read(layout(tmp_path, (47,)))


def test_other_folders_are_told_what_is_expected(tmp_path):
    with pytest.raises(InputError, match=r"(?s)points_label/ID\.seg.*ID\.txt.*hdf5_file_list"):
        listed(tmp_path)
    for name in ("points/a.pts", "expert_verified/points_label/a.seg"):
        write(tmp_path / "PartAnnotation" / TABLE / name, "")
    with pytest.raises(InputError, match="another archive"):
        listed(tmp_path)


def test_hints_are_refused(tmp_path):
    with pytest.raises(InputError, match="fixed layout"):
        SHAPENET.find(plain(tmp_path), Hints(up="y"))

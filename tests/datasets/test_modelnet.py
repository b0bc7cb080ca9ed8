import logging
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from pcnet_cli.datasets.modelnet import MODELNET10, MODELNET40
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints

# A fused header; a rectangle of 2 × 1 as one polygon; and a face of no area, far from it.
OFF = "OFF5 2 0\n0 0 0\n2 0 0\n2 1 0\n0 1 0\n9 9 9\n4 0 1 2 3\n3 4 4 0\n"
ROWS = "1,2,3,0,1,0\n4,5,6,0,0,1\n"
Z_UP, Z_UP_NORMALS = [[1, -3, 2], [4, -6, 5]], [[0, 0, 1], [0, -1, 0]]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def meshes(root):
    files = {"bed/train/bed_0001.off": OFF, "night_stand/test/night_stand_0002.off": OFF}
    return write(root, files | {"README.txt": "ModelNet"})


def resampled(root):
    lists = {"modelnet10_train.txt": "night_stand_0001\r\n\r\n", "modelnet10_test.txt": "bed_0002\n"}
    lists |= {"modelnet40_train.txt": "night_stand_0001\nxbox_0001\n", "modelnet40_test.txt": "bed_0002\n"}
    names = ("night_stand/night_stand_0001.txt", "bed/bed_0002.txt", "xbox/xbox_0001.txt")
    return write(root, lists | dict.fromkeys(names, ROWS))


def hdf5(root, names="shape_names.txt", labels=(1, 0), normals=True):
    lists = {"train_files.txt": "data/theirs/ply_data_train0.h5\n", "test_files.txt": "C:\\data\\ply_data_test0.h5\n"}
    write(root, lists | {names: "xbox\nairplane\n"})
    table = np.loadtxt(ROWS.splitlines(), "f4", delimiter=",")
    for split in ("train", "test"):
        with h5py.File(root / f"ply_data_{split}0.h5", "w") as file:
            file["data"], file["label"] = [table[:, :3], 2 * table[:, :3]], np.array(labels, "u1")[:, None]
            if normals:
                file["normal"] = [table[:, 3:]] * 2
    return root


def listed(kind, root):
    return [(shape.category, shape.split) for shape in kind.find(root, NO_HINTS).shapes]


def test_the_classes_have_the_official_ids():
    ten, forty = ([category.name for category in kind.categories] for kind in (MODELNET10, MODELNET40))
    assert (len(set(ten)), len(set(forty))) == (10, 40)
    assert ten == sorted(set(ten) & set(forty)) and forty == sorted(forty)


def test_meshes_are_found_from_the_folder_above_and_sampled_by_area(tmp_path):
    meshes(tmp_path / "ModelNet10")
    write(tmp_path, {"__MACOSX/ModelNet10/bed/train/._bed_0001.off": "\0", "ModelNet10/bed/train/._bed_0001.off": "\0"})
    collection = MODELNET10.find(tmp_path, NO_HINTS)
    assert listed(MODELNET10, tmp_path) == [("bed", "train"), ("night_stand", "test")]
    assert (collection.layout, collection.is_even) == ("meshes", False)
    cloud = collection.shapes[0].read()
    assert len(cloud) > 10_000
    np.testing.assert_allclose(cloud.xyz.mean(0), [1, 0.5, 0], atol=0.02)
    np.testing.assert_allclose(np.abs(cloud.normals).min(0), [0, 0, 1])


def test_only_a_folder_per_class_takes_up_and_columns(tmp_path):
    root = write(tmp_path / "own", {"bed/train/a.xyz": "7 1 2 3\n7 4 5 6\n"})
    collection = MODELNET10.find(root, Hints.parse(up="y", columns="intensity,x,y,z"))
    assert (collection.layout, collection.shapes[0].read().xyz.tolist()) == ("point files", Z_UP)
    for folder, hints in (root, Hints.parse(units="ft")), (resampled(tmp_path / "text"), Hints(up="y")):
        with pytest.raises(InputError, match="fixed layout"):
            MODELNET10.find(folder, hints)


def test_the_resampled_folder_serves_both_benchmarks_by_their_lists(tmp_path):
    resampled(tmp_path / "modelnet40_normal_resampled")
    assert listed(MODELNET10, tmp_path) == [("night_stand", "train"), ("bed", "test")]
    assert listed(MODELNET40, tmp_path) == [("night_stand", "train"), ("xbox", "train"), ("bed", "test")]


@pytest.mark.parametrize("layout", [resampled, hdf5])
def test_sampled_layouts_keep_their_order_and_are_turned_z_up(tmp_path, layout):
    collection = MODELNET40.find(layout(tmp_path), NO_HINTS)
    cloud = collection.shapes[0].read()
    assert collection.is_even
    assert (cloud.xyz.tolist(), cloud.normals.tolist(), cloud.xyz.dtype) == (Z_UP, Z_UP_NORMALS, np.float64)


@pytest.mark.parametrize("names", ["shape_names.txt", "modelnet40_shape_names.txt"])
def test_hdf5_labels_mean_the_names_in_its_own_list(tmp_path, names, caplog):
    caplog.set_level(logging.INFO)
    found = listed(MODELNET40, hdf5(tmp_path, names))
    assert found == [("airplane", "train"), ("xbox", "train"), ("airplane", "test"), ("xbox", "test")]
    assert "2 training and 2 test shapes; ModelNet40 has 9843 and 2468" in caplog.text


def test_threads_read_each_hdf5_file_once(tmp_path, monkeypatch):
    shapes, opened, real = MODELNET40.find(hdf5(tmp_path, normals=False), NO_HINTS).shapes, [], h5py.File
    monkeypatch.setattr(h5py, "File", lambda path, mode: opened.append(path) or real(path, mode))
    with ThreadPoolExecutor(4) as pool:
        clouds = list(pool.map(lambda shape: shape.read(), shapes))
    assert [(cloud.xyz[0, 0], cloud.normals) for cloud in clouds] == [(1, None), (2, None)] * 2
    assert len(opened) == 2


def test_modelnet10_is_not_guessed_from_modelnet40(tmp_path):
    with pytest.raises(InputError, match="does not say which of its shapes"):
        listed(MODELNET10, hdf5(tmp_path / "hdf5"))
    with pytest.raises(InputError, match=r"'xbox'.*prepare modelnet40"):
        listed(MODELNET10, write(meshes(tmp_path / "raw"), {"xbox/train/xbox_0001.off": OFF}))
    with pytest.raises(InputError, match="several datasets"):
        listed(MODELNET10, tmp_path)


@pytest.mark.parametrize("files", [{}, {"bed/train/bed_0001.jpg": ""}])
def test_a_wrong_folder_is_shown_every_tree(tmp_path, files):
    with pytest.raises(InputError, match=r"(?s)modelnet40_train\.txt.*ply_data_train0\.h5.*bed/train/bed_0001\.off"):
        listed(MODELNET40, write(tmp_path, files))


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        (resampled, "bed/bed_0002.txt"),
        (resampled, "modelnet40_test.txt"),
        (hdf5, "ply_data_test0.h5"),
        (hdf5, "shape_names.txt"),
    ],
)
def test_a_missing_file_is_named(tmp_path, layout, name):
    (layout(tmp_path) / name).unlink()
    with pytest.raises(InputError, match=f"{name.rpartition('/')[2]} is missing"):
        listed(MODELNET40, tmp_path)


@pytest.mark.parametrize(
    ("layout", "name", "size"),
    [(resampled, "bed/bed_0002.txt", 0), (resampled, "bed/bed_0002.txt", 17), (hdf5, "ply_data_test0.h5", 900)],
)
def test_a_file_that_is_cut_short_is_named(tmp_path, layout, name, size):
    path = layout(tmp_path) / name
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=f"(?s){path.name}.*Unpack"):
        MODELNET40.find(tmp_path, NO_HINTS).shapes[-1].read()


@pytest.mark.parametrize(("labels", "cause"), [((0, 2), "the label 2"), ((0,), "1 labels")])
def test_hdf5_labels_must_fit_the_points_and_the_names(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        listed(MODELNET40, hdf5(tmp_path, labels=labels))

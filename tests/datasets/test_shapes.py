import numpy as np
import pytest

from pcnet_cli.datasets.shapes import SHAPES
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("1 2 3\n4 5 6\n")
    return root


def listed(root):
    return {shape.name: (shape.category, shape.split) for shape in SHAPES.find(root, NO_HINTS).shapes}


@pytest.mark.parametrize(
    "expected",
    [
        {"cup/a.xyz": ("cup", "train"), "pan/a.PLY": ("pan", "train")},
        {"train/cup/a.xyz": ("cup", "train"), "Val/pan/a.off": ("pan", "val"), "test/cup/a.xyz": ("cup", "test")},
        {"cup/train/a.xyz": ("cup", "train"), "pan/testing/a.off": ("pan", "test")},
        {"cup/tall/a.xyz": ("cup", "train"), "cup/low/a.xyz": ("cup", "train"), "pan/a.xyz": ("pan", "train")},
        {"zip/set/train/cup/a.xyz": ("cup", "train"), "zip/set/test/pan/a.xyz": ("pan", "test")},
    ],
)
def test_folders_name_the_class_and_the_split(tmp_path, expected):
    assert listed(write(tmp_path, *expected)) == expected


def test_spellings_of_one_name_are_one_class(tmp_path):
    found = listed(write(tmp_path, "test/Tea_Cup/a.xyz", "train/tea cup/a.xyz", "train/pan/a.xyz"))
    assert [category for category, _ in found.values()] == ["Tea_Cup", "pan", "Tea_Cup"]


def test_what_is_no_shape_is_skipped(tmp_path):
    write(tmp_path, "set/cup/a.xyz", "set/pan/a.xyz", "set/cup/._a.xyz", "set/cup/a.jpg", "__MACOSX/set/cup/a.xyz")
    (tmp_path / "set/cup/README.txt").write_text("Scanned in May.\n")
    assert list(listed(tmp_path)) == ["set/cup/a.xyz", "set/pan/a.xyz"]


def test_files_beside_the_classes_are_left_out_and_named(tmp_path, caplog):
    assert len(listed(write(tmp_path, "cup/a.xyz", "pan/a.xyz", "train/stray.xyz"))) == 2
    assert "stray.xyz" in caplog.text


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "no folders of shapes"),
        (["a.xyz", "b.xyz"], "no folders of shapes"),
        (["train/a.xyz", "test/b.xyz"], "no folders of shapes"),
        (["set/cup/train/a.xyz", "set/cup/test/b.xyz"], "only the class 'cup'"),
    ],
)
def test_fewer_than_two_classes_are_refused_with_the_tree(tmp_path, names, cause):
    with pytest.raises(InputError, match=rf"(?s){cause}.*chair/one\.off"):
        listed(write(tmp_path, *names))


def test_a_missing_folder_is_called_so(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        listed(tmp_path / "typo")


def test_hints_reach_the_files(tmp_path):
    shape, _ = SHAPES.find(write(tmp_path, "cup/a.xyz", "pan/a.xyz"), Hints(up="y")).shapes
    np.testing.assert_array_equal(shape.read().xyz, [[1, -3, 2], [4, -6, 5]])

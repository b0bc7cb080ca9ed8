import numpy as np
import pytest
from scipy.io import savemat

from pcnet_cli.datasets.ruemonge import RUEMONGE
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS, Hints

WINDOW, WALL, BALCONY, DOOR = (255, 0, 0), (255, 255, 0), (128, 0, 255), (255, 128, 0)
ROOF, SKY, SHOP, BLACK = (0, 0, 255), (128, 255, 255), (0, 255, 0), (0, 0, 0)
# Along the wall, into it, and up. The last point is a balcony's.
FACADE = np.array([*((x, 0, z) for x in (0, 4, 8) for z in (0, 6)), (4, -1, 3)], float)


def in_street(points, degrees, at=(0, 0, 0)):
    """Rows of `x y z nx ny nz` with -y up, for a façade that has been turned about the vertical and moved."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y, z = (points @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] + at).T
    return np.column_stack([x, -z, y, np.tile((sin, 0, -cos), (len(x), 1))])


def write_ply(path, floats, colors, prefix=""):
    properties = [f"float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")[: floats.shape[1]]]
    properties += [f"uchar {prefix}{name}" for name in ("red", "green", "blue")]
    header = ["ply", "format ascii 1.0", "comment any", f"element vertex {len(floats)}"]
    header += [*(f"property {text}" for text in properties), "end_header"]
    table = np.hstack([floats, np.broadcast_to(colors, (len(floats), 3))])
    np.savetxt(path, table, "%.9g", header="\n".join(header), comments="")


def write_street(root, rows, train=WALL, test=BLACK, numbers=None, prefix=""):
    root.mkdir(exist_ok=True)
    write_ply(root / "pcl.ply", rows, (255, 0, 255), prefix)
    for split, colors in ("train", train), ("test", test):
        write_ply(root / f"pcl_gt_{split}.ply", rows[:, :3], colors, prefix)
    if numbers is not None:
        savemat(root / "pcl_split.mat", {"splitLabels": np.array(numbers, float)[:, None]})
    return root


def read(root):
    sources = RUEMONGE.find(root, NO_HINTS)
    assert all(source.name.startswith(source.split) for source in sources)
    return {source.name: source.read()[0][0] for source in sources}


@pytest.mark.parametrize("prefix", ["", "diffuse_"])
def test_colours_are_the_labels(tmp_path, prefix):
    colors = [WINDOW, WALL, BALCONY, DOOR, ROOF, SKY, SHOP]
    write_street(tmp_path / "ruemonge428", in_street(FACADE, 0), colors, numbers=[1] * 7, prefix=prefix)
    [cloud] = read(tmp_path).values()
    names = [RUEMONGE.classes.names[code] for code in cloud.codes]
    assert names == ["window", "wall", "balcony", "door", "roof", "sky", "shop"]
    assert (cloud.codes.tolist(), cloud.color[0].tolist()) == (list(range(7)), [65535, 0, 65535])


@pytest.mark.parametrize("degrees", [0, 35, 90, 180, 215, 300])
def test_any_facade_ends_upright_in_the_same_plane(tmp_path, degrees):
    [cloud] = read(write_street(tmp_path, in_street(FACADE, degrees, (50, -20, 7)), numbers=[1] * 7)).values()
    np.testing.assert_allclose(cloud.xyz, FACADE + np.array([0, 0.5, 0]), atol=1e-5)


def test_no_test_label_reaches_training_and_none_is_lost(tmp_path, caplog):
    rows = np.vstack([in_street(FACADE, 0), in_street(FACADE, 0, (30, 0, 0))])
    train = [WALL, WALL, DOOR, BLACK, BLACK, BLACK, BLACK] + [BLACK] * 7
    test = [BLACK, BLACK, ROOF, ROOF, SKY, BLACK, BLACK] + [SHOP] * 7
    clouds = read(write_street(tmp_path, rows, train, test, numbers=[3] * 7 + [9] * 6 + [0]))
    assert {name: cloud.codes.tolist() for name, cloud in clouds.items()} == {
        "train/facade_3": [1, 1, -1, -1],
        "test/facade_3": [4, 4, 5, -1, -1],
        "test/facade_9": [6] * 7,
    }
    assert "for test only: 1." in caplog.text


def test_without_facade_numbers_both_sides_of_a_bent_street_are_cut_flat(tmp_path):
    wall = np.array([(x, 0, z) for x in np.arange(0, 100, 0.5) for z in (0, 10)])
    poses = [(0, (0, 12, 0)), (180, (100, 0, 0)), (40, (100, 12, 3)), (220, (184, 67, 3))]
    clouds = read(write_street(tmp_path, np.vstack([in_street(wall, *pose) for pose in poses]))).values()
    assert sum(map(len, clouds)) == 4 * len(wall) and len(clouds) < 40
    assert max(np.ptp(cloud.xyz[:, 0]) for cloud in clouds) < 35
    assert np.mean(np.abs(np.concatenate([cloud.xyz[:, 1] for cloud in clouds]) - 0.5) < 0.5) > 0.85


def test_an_unlisted_colour_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"pcl_gt_test\.ply has the colour \(1, 2, 3\)"):
        read(write_street(tmp_path, in_street(FACADE, 0), test=(1, 2, 3)))


def test_all_files_must_have_the_same_rows(tmp_path):
    rows = in_street(FACADE, 0)
    with pytest.raises(InputError, match=r"pcl_split\.mat.*does not number the 7 points"):
        read(write_street(tmp_path, rows, numbers=[1] * 6))
    write_ply(tmp_path / "pcl_gt_test.ply", rows[:6, :3], BLACK)
    with pytest.raises(InputError, match="6 labels for the 7 points"):
        read(tmp_path)


def test_hints_other_folders_and_half_a_download_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"(?s)pcl\.ply.*pcl_gt_train\.ply"):
        read(tmp_path)
    write_street(tmp_path, in_street(FACADE, 0))
    with pytest.raises(InputError, match="fixed layout"):
        RUEMONGE.find(tmp_path, Hints(up="y"))
    (tmp_path / "pcl_split.mat").write_bytes(b"MATLAB")
    with pytest.raises(InputError, match=r"pcl_split\.mat is cut short"):
        read(tmp_path)
    (tmp_path / "pcl_gt_test.ply").unlink()
    with pytest.raises(InputError, match=r"pcl_gt_test\.ply is missing"):
        read(tmp_path)

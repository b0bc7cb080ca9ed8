"""The kind `ruemonge`: one cloud of a street in Paris, labelled by colour, and cut here into façades."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import UNLABELLED, Array, Cloud
from pcnet_cli.datasets.downloads import damaged, locate, parsing, present
from pcnet_cli.datasets.kind import Blocks, Kind, Source, refuse_hints
from pcnet_cli.datasets.splits import TRAIN_AND_TEST, SplitName
from pcnet_cli.datasets.store import STRAY_SHARE
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, read_cloud, z_up

log = logging.getLogger(__name__)

COLORS = {
    "window": (255, 0, 0),
    "wall": (255, 255, 0),
    "balcony": (128, 0, 255),
    "door": (255, 128, 0),
    "roof": (0, 0, 255),
    "sky": (128, 255, 255),
    "shop": (0, 255, 0),
}
NAME = "RueMonge2014"
TREES = {"pcl*.ply": "pcl.ply\npcl_gt_train.ply\npcl_gt_test.ply\npcl_split.mat (optional)"}
CUBE = 1
WIDEST_SPREAD = (1.5, 8.0)
"""Of a stretch that counts as one façade: standard deviations across and along it, in metres. 8 is about 28 m long."""


def _find(source: Path, hints: Hints) -> list[Source]:
    refuse_hints(hints, NAME)
    root, _ = locate(source, NAME, TREES)
    street = read_cloud(present(root / "pcl.ply"))
    xyz = z_up(street.xyz, "-y")
    normals = None if street.normals is None else z_up(street.normals, "-y")
    paths = {split: present(root / f"pcl_gt_{split}.ply") for split in TRAIN_AND_TEST}
    train, test = (_read_codes(path, len(street)) for path in paths.values())
    if twice := np.count_nonzero((train != UNLABELLED) & (test != UNLABELLED)):
        log.warning("Points that are labelled for both train and test are kept for test only: %d.", twice)
    codes = np.where(test != UNLABELLED, test, train)
    labelled = codes != UNLABELLED
    in_split = {"train": labelled & (test == UNLABELLED), "test": test != UNLABELLED}

    def read(facade: Array, split: SplitName) -> tuple[list[Cloud], int]:
        placed = _in_plane(xyz[facade], None if normals is None else normals[facade])
        own = in_split[split][facade] | ~labelled[facade]
        color = None if street.color is None else street.color[facade[own]]
        return [Cloud(placed[own], codes[facade[own]], color)], int(own.sum())

    return [
        Source(f"{split}/facade_{number}", paths[split], split, partial(read, facade, split))
        for number, facade in _facades(root / "pcl_split.mat", xyz, np.flatnonzero(street.placed()))
        for split in TRAIN_AND_TEST
        if in_split[split][facade].any()
    ]


def _read_codes(path: Path, count: int) -> Array:
    if (color := read_cloud(path).color) is None:
        raise damaged(path, "it has no colours, which are the labels")
    if len(color) != count:
        raise damaged(path, f"it has {len(color):,} labels for the {count:,} points of pcl.ply")
    color, codes = color >> 8, np.full(count, UNLABELLED, np.int32)
    for code, rgb in enumerate(COLORS.values()):
        codes[(color == rgb).all(1)] = code
    if (strays := color[(codes == UNLABELLED) & color.any(1)]).size:
        raise InputError(
            f"{path} has the colour {tuple(strays[0].tolist())}, which is no class of {NAME}. Use the original file."
        )
    return codes


def _facades(path: Path, xyz: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """Each façade's number, and those of `rows` that are in it."""
    from scipy.io import loadmat
    from scipy.spatial import KDTree

    if not path.is_file():
        log.info("There is no %s, so the street is cut into flat stretches instead of its façades.", path.name)
        return enumerate(_flat_stretches(xyz, rows), 1)
    with parsing(path):
        numbers = loadmat(path)["splitLabels"].ravel().astype(np.int64)
    if len(numbers) != len(xyz) or not numbers.any():
        raise damaged(path, f"it does not number the {len(xyz):,} points of pcl.ply")
    # A labelled point in no façade still counts in the score.
    numbered, loose = rows[numbers[rows] != 0], rows[numbers[rows] == 0]
    numbers[loose] = numbers[numbered[KDTree(xyz[numbered]).query(xyz[loose])[1]]]
    return ((number, rows[numbers[rows] == number]) for number in np.unique(numbers[rows]).tolist())


def _flat_stretches(xyz: Array, rows: Array) -> Iterator[Array]:
    """Halve the street across its longer axis. Once a piece is wider than long, that parts the two sides."""
    axis, spread = _principal_axis(xyz[rows])
    if (spread <= WIDEST_SPREAD).all():
        yield rows
    else:
        along = xyz[rows, :2] @ axis
        for half in (along < along.mean(), along >= along.mean()):
            yield from _flat_stretches(xyz, rows[half])


def _principal_axis(xyz: Array) -> tuple[Array, Array]:
    """The horizontal unit vector (2,) along the points, and their standard deviations across and along it."""
    variances, axes = np.linalg.eigh(np.cov(xyz[:, :2].T, bias=True))
    return axes[:, 1], np.sqrt(variances.clip(0))


def _in_plane(xyz: Array, normals: Array | None) -> Array:
    """A façade turned about z to run along x and face -y, with its foot at z = 0."""
    (cos, sin), _ = _principal_axis(xyz)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    if normals is not None and np.nansum(normals @ turn[:, 1]) > 0:
        turn[:, :2] *= -1
    x, y, z = (xyz @ turn).T
    # The wall goes through the middle of a layer of cubes, not between two.
    return np.column_stack([x - x.min(), y - np.median(y) + CUBE / 2, z - np.quantile(z, STRAY_SHARE, method="lower")])


RUEMONGE = Kind(
    find=_find,
    where_from="The real RueMonge2014 is given on request at varcity.ethz.ch/3dchallenge.",
    network="psicnn",
    sample_scan="facade.laz",
    classes=Classes.of_legend(dict(enumerate(COLORS))),
    blocks=Blocks(CUBE, cubes=True),
    has_small_scans=True,
)

"""The kinds of dataset. Each has a file here and a line in this table."""

from pcnet_cli.datasets.kind import Kind, ShapeKind
from pcnet_cli.datasets.modelnet import MODELNET10, MODELNET40
from pcnet_cli.datasets.ruemonge import RUEMONGE
from pcnet_cli.datasets.s3dis import S3DIS
from pcnet_cli.datasets.scannet import SCANNET
from pcnet_cli.datasets.scans import SCANS
from pcnet_cli.datasets.shapenet import SHAPENET
from pcnet_cli.datasets.shapes import SHAPES
from pcnet_cli.errors import InputError

KINDS: dict[str, Kind | ShapeKind] = {
    "scans": SCANS,
    "shapes": SHAPES,
    "s3dis": S3DIS,
    "scannet": SCANNET,
    "ruemonge": RUEMONGE,
    "modelnet10": MODELNET10,
    "modelnet40": MODELNET40,
    "shapenet": SHAPENET,
}


def kind_named(name: str) -> Kind | ShapeKind:
    if name not in KINDS:
        raise InputError(f"There is no kind of dataset named {name!r}. Choose from: {', '.join(KINDS)}.")
    return KINDS[name]

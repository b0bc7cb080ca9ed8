"""Add a kind of dataset: scans in .npz files, in millimetres, with the split at the start of each name."""

from pathlib import Path

import numpy as np

from pcnet_cli import Cloud, read_cloud
from pcnet_cli.classes import Classes
from pcnet_cli.datasets.kind import Kind, Source
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.formats import Hints
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.workspace import DEFAULT_WORKDIR, Workspace


def find(folder: Path, hints: Hints) -> list[Source]:
    return [source_of(path) for path in sorted(folder.glob("*.npz"))]


def source_of(path: Path) -> Source:
    def read() -> tuple[list[Cloud], int]:
        """A scan too large for memory can come as a generator of several chunks."""
        with np.load(path) as file:
            cloud = Cloud(file["millimetres"] / 1000, file["labels"].astype(np.int32))
        return [cloud], len(cloud)

    return Source(path.name, path, "test" if path.name.startswith("test") else "train", read)


ARCHIVES = Kind(find, classes=Classes.parse("ground=2 tree=5 house=6"))

# Some files of that kind, made from the synthetic sample.
folder = Path("archives")
folder.mkdir()
for scan in SAMPLE_DATA.glob("scans/*/*.laz"):
    cloud = read_cloud(scan)
    np.savez(folder / f"{scan.parent.name}-{scan.stem}", millimetres=(1000 * cloud.xyz).round(), labels=cloud.codes)

dataset = prepare(Workspace(DEFAULT_WORKDIR), ARCHIVES, folder)
print(f"Next: pcnet train psiunet --data {dataset.name} --minutes 1")

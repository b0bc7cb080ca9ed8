"""A prepared dataset of scans: a store of unthinned points with their raw codes, and a table of regions."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from pydantic import Field

from pcnet_cli.cloud import Array
from pcnet_cli.datasets.dataset import Dataset, Manifest, SourceFile, require_end_to_end
from pcnet_cli.datasets.footprints import Footprint, Layout
from pcnet_cli.datasets.grid import MAX_PITCH, MIN_PITCH
from pcnet_cli.datasets.portion import Portion
from pcnet_cli.datasets.splits import SPLITS, SplitName, assign_regions
from pcnet_cli.datasets.store import Entry, StoredScan, open_columns
from pcnet_cli.datasets.survey import MIN_SPACING
from pcnet_cli.models.settings import Task

REGIONS_FILE = "regions.npz"


class ScanFile(SourceFile):
    entry: Entry
    group: str | None
    """Set if validation may only take it whole, and only together with the others of this group."""


class ScanManifest(Manifest):
    spacing: float = Field(gt=MIN_SPACING, allow_inf_nan=False)
    extent: float = Field(ge=0, allow_inf_nan=False)
    block: float = Field(ge=MIN_PITCH, le=MAX_PITCH)
    height: float | None = Field(ge=MIN_PITCH, le=MAX_PITCH)
    cubes: bool
    stride: float | None = Field(ge=MIN_PITCH / 100, le=MAX_PITCH)
    files: list[ScanFile]

    def assign(self, scans: Array, counts: Array, test: str | None = None) -> Array:
        """Each region's split."""
        return assign_regions(scans, counts, self.splits(test), [file.group for file in self.files])


class ScanSet(Dataset[Portion]):
    manifest: ScanManifest
    task = Task.SEGMENTATION

    def __init__(self, folder: Path, manifest: ScanManifest) -> None:
        super().__init__(folder, manifest)
        columns = open_columns(folder)
        with np.load(folder / REGIONS_FILE) as regions:
            self.regions = {name: regions[name] for name in ("scan", "key", "counts", "split")}
        for name, values in columns.items():
            require_end_to_end(
                [file.entry.runs if name == "runs" else file.entry.rows for file in manifest.files], values
            )
        if self.regions["counts"].shape[1] != len(self.classes):
            raise ValueError("the regions were counted for other classes")
        self.scans = [StoredScan(columns, file.entry) for file in manifest.files]

    def split(self, name: SplitName, test: str | None = None) -> list[Portion]:
        scans, keys, counts, assigned = (self.regions[column] for column in ("scan", "key", "counts", "split"))
        if test is not None:
            assigned = self.manifest.assign(scans, counts, test)
        chosen = np.flatnonzero(assigned == SPLITS.index(name))
        by_scan = np.split(chosen, np.flatnonzero(np.diff(scans[chosen])) + 1) if len(chosen) else []
        return [Portion(self.scans[scans[own[0]]], self.manifest.block, keys[own], counts[own]) for own in by_scan]

    def with_neighbours(self, portions: list[Portion], reach: float) -> list[Portion]:
        """The same portions, whose scans take context from each other."""
        if not (portions and reach):
            return portions
        names = {file.entry.rows: PurePosixPath(file.name) for file in self.manifest.files}
        scans = [portion.scan for portion in portions]
        layout = Layout([Footprint(names[s.entry.rows], s.survey.crs, s.survey.box, s.survey.points) for s in scans])
        return [
            replace(portion, scan=replace(portion.scan, neighbours=tuple(scans[other] for other in others)))
            for portion, others in zip(portions, layout.neighbours(reach), strict=True)
        ]

    def count_per_class(self, items: list[Portion]) -> Array:
        return sum((portion.counts.sum(0) for portion in items), np.zeros(len(self.classes), np.int64))

    @property
    def scale(self) -> tuple[float, float]:
        return self.manifest.spacing, self.manifest.extent

    def _geometry(self) -> object:
        return [file.entry.survey.high for file in self.manifest.files], self.manifest.block

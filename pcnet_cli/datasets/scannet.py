"""The kind `scannet`: the vertices of ScanNet v2's meshes, with their nyu40 ids."""

import csv
import logging
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import UNLABELLED, Array, Cloud
from pcnet_cli.datasets.downloads import damaged, locate, parsing, present, read_json, read_lines, visible
from pcnet_cli.datasets.kind import Blocks, Kind, Source, refuse_hints
from pcnet_cli.datasets.splits import SplitName
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, read_cloud

log = logging.getLogger(__name__)

NYU40_IDS = {
    **{"wall": 1, "floor": 2, "cabinet": 3, "bed": 4, "chair": 5, "sofa": 6, "table": 7, "door": 8, "window": 9},
    **{"bookshelf": 10, "picture": 11, "counter": 12, "desk": 14, "curtain": 16, "refrigerator": 24},
    **{"shower curtain": 28, "toilet": 33, "sink": 34, "bathtub": 36, "otherfurniture": 39},
}
UNANNOTATED = 0
# The test scans have no public labels, so papers report on the validation scans.
LISTS: dict[SplitName, str] = {"train": "scannetv2_train.txt", "test": "scannetv2_val.txt"}
LABEL_TABLE = "scannetv2-labels.combined.tsv"
SCENE = "scene????_??"
TREE = """scannetv2_train.txt, scannetv2_val.txt
scans/scene0000_00/scene0000_00_vh_clean_2.ply
scans/scene0000_00/scene0000_00_vh_clean_2.labels.ply"""


def _find(source: Path, hints: Hints) -> list[Source]:
    refuse_hints(hints, "ScanNet")
    scans = _scans_folder(source)
    places = (source, scans, scans.absolute().parent)
    splits = _listed(scans, places)
    label_table = cache(partial(_read_label_table, places))
    return [_open(scans / name, split, label_table) for name, split in sorted(splits.items())]


def _scans_folder(source: Path) -> Path:
    if visible(source, SCENE):
        return source
    try:
        return locate(source, "ScanNet", {f"scans/{SCENE}": TREE})[0] / "scans"
    except InputError:
        if source.suffix == ".pickle" or "pointnet2" in source.name or any(source.rglob("scannet_*.pickle")):
            raise InputError(
                f"{source} has the pickles of scannet_data_pointnet2. pcnet does not read them, because loading a "
                "pickle runs code. Get ScanNet v2 itself, as github.com/ScanNet/ScanNet describes."
            ) from None
        raise


def _listed(scans: Path, places: tuple[Path, ...]) -> dict[str, SplitName]:
    remedy = "It is not in ScanNet's download: copy it there from Tasks/Benchmark in github.com/ScanNet/ScanNet."
    splits = {name: split for split, file in LISTS.items() for name in read_lines(_one_of(places, file, remedy))}
    folders = {path.name for path in visible(scans, SCENE)}
    if missing := sorted(splits.keys() - folders):
        raise InputError(
            f"{scans} lacks {len(missing)} of the {len(splits)} listed scans, such as {missing[0]}. "
            f"Finish the download, or take them out of {' and '.join(LISTS.values())}."
        )
    if unlisted := sorted(folders - splits.keys()):
        log.warning("Scans that are in neither list are left out: %d, such as %s.", len(unlisted), unlisted[0])
    return splits


def _one_of(places: tuple[Path, ...], name: str, remedy: str) -> Path:
    paths = (place / folder / name for place in places for folder in ("", "Tasks/Benchmark"))
    if not (found := next(filter(Path.is_file, paths), None)):
        raise InputError(f"{places[0]} has no {name}. {remedy}")
    return found


def _open(folder: Path, split: SplitName, label_table: Callable[[], dict[str, int]]) -> Source:
    name = folder.name
    mesh, labels = present(folder / f"{name}_vh_clean_2.ply"), folder / f"{name}_vh_clean_2.labels.ply"
    segments, objects = folder / f"{name}_vh_clean_2.0.010000.segs.json", folder / f"{name}.aggregation.json"
    if labels.is_file() or not segments.is_file():
        read_ids = partial(_ids_of_vertices, present(labels))
    else:
        labels, read_ids = segments, partial(_ids_of_segments, segments, present(objects), label_table())

    def read() -> tuple[list[Cloud], int]:
        cloud, ids = read_cloud(mesh), read_ids()
        if len(ids) != len(cloud):
            raise damaged(labels, f"it has {len(ids):,} labels for the {len(cloud):,} vertices of {mesh.name}")
        codes = np.where(ids == UNANNOTATED, UNLABELLED, ids).astype(np.int32)
        return [Cloud(_aligned(cloud.xyz, folder / f"{name}.txt"), codes, cloud.color)], len(cloud)

    # The path is not the folder, which would be hashed with its gigabytes of video.
    return Source(name, labels, split, read, group=name.partition("_")[0])


def _ids_of_vertices(path: Path) -> Array:
    if (ids := read_cloud(path).codes) is None:
        raise damaged(path, "its vertices have no `label`")
    return ids


def _ids_of_segments(segments: Path, objects: Path, id_of_label: dict[str, int]) -> Array:
    with parsing(objects):
        label_of = {index: item["label"] for item in read_json(objects)["segGroups"] for index in item["segments"]}
    if unknown := set(label_of.values()).difference(id_of_label):
        log.warning("%s has labels that %s lacks, such as %r. They are ignored.", objects, LABEL_TABLE, min(unknown))
    with parsing(segments):
        indices, of_vertex = np.unique(read_json(segments)["segIndices"], return_inverse=True)
    return np.array([id_of_label.get(label_of.get(index, ""), UNANNOTATED) for index in indices.tolist()])[of_vertex]


def _read_label_table(places: tuple[Path, ...]) -> dict[str, int]:
    path = _one_of(places, LABEL_TABLE, "Scans without a .labels.ply need it: download either of the two.")
    with parsing(path), path.open(encoding="utf-8-sig", newline="") as file:
        return {row["raw_category"]: int(row["nyu40id"] or UNANNOTATED) for row in csv.DictReader(file, delimiter="\t")}


def _aligned(xyz: Array, info: Path) -> Array:
    """With the walls along the axes, where the scan says how."""
    if not info.is_file():
        return xyz
    with parsing(info):
        if not (line := re.search(r"^axisAlignment\s*=(.*)", info.read_text("latin-1"), re.MULTILINE)):
            return xyz
        matrix = np.array(line[1].split(), float).reshape(4, 4)
    aligned: Array = xyz @ matrix[:3, :3].T + matrix[:3, 3]
    return aligned


SCANNET = Kind(
    find=_find,
    where_from="The real ScanNet is given to those who sign its terms: see github.com/ScanNet/ScanNet.",
    network="acnn",
    sample_scan="scan.las",
    classes=Classes.of_legend({code: name for name, code in NYU40_IDS.items()}),
    blocks=Blocks(1.5),
    has_small_scans=True,
)

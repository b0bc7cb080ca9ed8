"""Writes objects, homes and façades in the layouts of their benchmarks."""

import json
from pathlib import Path

import numpy as np
from homes import NYU40_IDS, STUDIO
from numpy.random import Generator
from objects import OBJECTS, Parts, mesh, surface
from plyfile import PlyData, PlyElement
from rooms import Room, scan
from scipy.io import savemat
from solids import Pose, turned
from street import WIDTH, facade

MODELNET10 = ["bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table", "toilet"]
MODELNET40 = ["airplane", "bottle", "chair", "lamp"]
SYNSETS = {"chair": "03001627", "lamp": "03636649", "table": "04379243"}
SPLITS = ["train"] * 7 + ["test"] * 2
PART_SPLITS = ["train"] * 6 + ["val"] + ["test"] * 2
LABEL_COLOURS = [(255, 0, 0), (255, 255, 0), (128, 0, 255), (255, 128, 0), (0, 0, 255), (128, 255, 255), (0, 255, 0)]
FACADE_SPLITS = ["train", "train", "test", "train", "train"]


def new(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def rows_of(table: np.ndarray, row: str) -> str:
    # Adding zero turns -0.0 into 0.0.
    return "".join(row % tuple(values) + "\n" for values in np.round(table, 3) + 0)


def write_text(path: Path, text: str) -> None:
    new(path).write_text(text, newline="\n")


def write_off(path: Path, parts: Parts) -> None:
    vertices, faces, _ = mesh(parts)
    write_text(
        path, f"OFF\n{len(vertices)} {len(faces)} 0\n{rows_of(vertices, '%g %g %g')}{rows_of(faces, '3 %d %d %d')}"
    )


def write_ply(path: Path, xyz: np.ndarray, rgb: np.ndarray | None = None, **others: np.ndarray) -> None:
    columns = dict(zip("xyz", xyz.T.round(3).astype("f4") + 0, strict=True))
    if rgb is not None:
        columns |= zip(("red", "green", "blue"), rgb.T, strict=True)
    columns |= others
    vertices = np.rec.fromarrays(list(columns.values()), names=list(columns))
    PlyData([PlyElement.describe(vertices, "vertex")], byte_order="<").write(new(path))


def write_modelnet(folder: Path, rng: Generator, classes: list[str]) -> None:
    for name in classes:
        for number, split in enumerate(SPLITS, 1):
            write_off(folder / name / split / f"{name}_{number:04}.off", OBJECTS[name](rng))


def write_shapes(folder: Path, rng: Generator) -> None:
    for name in ("bottle", "chair", "table"):
        for number, split in enumerate(SPLITS, 1):
            path, parts = folder / split / name / f"{name}_{number}", OBJECTS[name](rng)
            if number % 4 == 0:
                write_ply(path.with_suffix(".ply"), surface(rng, parts, 1024)[0])
            elif number == 1:
                write_text(path.with_suffix(".xyz"), rows_of(surface(rng, parts, 1024)[0], "%g %g %g"))
            else:
                write_off(path.with_suffix(".off"), parts)


def write_shapenet(folder: Path, rng: Generator) -> None:
    lists: dict[str, list[str]] = {split: [] for split in PART_SPLITS}
    for name, synset in SYNSETS.items():
        for number, split in enumerate(PART_SPLITS, 1):
            xyz, parts = surface(rng, OBJECTS[name](rng), 1024)
            y_up = xyz[:, (0, 2, 1)] * (1, 1, -1)
            write_text(folder / synset / "points" / f"{name}{number}.pts", rows_of(y_up, "%g %g %g"))
            write_text(folder / synset / "points_label" / f"{name}{number}.seg", rows_of(parts[:, None] + 1, "%d"))
            lists[split].append(f"shape_data/{synset}/{name}{number}")
    for split, entries in lists.items():
        write_text(folder / "train_test_split" / f"shuffled_{split}_file_list.json", json.dumps(entries))
    write_text(folder / "synsetoffset2category.txt", "".join(f"{n.title()}\t{s}\n" for n, s in SYNSETS.items()))


def write_scannet(folder: Path, rng: Generator) -> None:
    names = [f"scene{number:04}_00" for number in range(4)]
    for name in names:
        room = Room(rng, STUDIO)
        xyz, rgb, owners = scan(rng, room, count=13_000)
        ids = np.array([NYU40_IDS[item.label] for item in room.items], "u2")[owners]
        seen = ids != NYU40_IDS["ceiling"]  # a hand-held scanner rarely looks up
        heading = rng.uniform(0, 2 * np.pi)
        xyz, alignment = turned(xyz[seen], heading), np.eye(4)
        alignment[:3, :3] = turned(np.eye(3), heading)
        scene = folder / "scans" / name
        write_ply(scene / f"{name}_vh_clean_2.ply", xyz, rgb[seen])
        write_ply(scene / f"{name}_vh_clean_2.labels.ply", xyz, label=ids[seen])
        write_text(scene / f"{name}.txt", f"axisAlignment = {' '.join(f'{value:.6f}' for value in alignment.flat)}\n")
    for split, listed in ("train", names[:3]), ("val", names[3:]):
        write_text(folder / f"scannetv2_{split}.txt", "\n".join(listed) + "\n")


def write_ruemonge(folder: Path, rng: Generator) -> None:
    count, clouds, truths = 2_000, [], {"train": [], "test": []}
    for index, split in enumerate(FACADE_SPLITS):
        xyz, rgb, labels = facade(rng, count)
        # Three on one side of a rising street, and two facing them.
        pose = Pose(index * WIDTH, 9, 0.1 * index) if index < 3 else Pose((index - 2) * WIDTH, 0, heading=np.pi)
        placed, normals = pose.place(xyz), turned(np.tile((0, -1, 0), (count, 1)), pose.heading)
        xyz, normals = (turned(vectors, 0.5)[:, (0, 2, 1)] * (1, -1, 1) for vectors in (placed, normals))
        clouds.append(np.hstack([xyz, normals, rgb]).round(2))
        for name, truth in truths.items():
            truth.append(np.hstack([xyz, np.take(LABEL_COLOURS, labels, 0) * (name == split)]).round(2))
    write_text_ply(folder / "pcl.ply", np.vstack(clouds), ["x", "y", "z", "nx", "ny", "nz"])
    for name, truth in truths.items():
        write_text_ply(folder / f"pcl_gt_{name}.ply", np.vstack(truth), ["x", "y", "z"])
    numbers = np.repeat(np.arange(1, len(FACADE_SPLITS) + 1, dtype="u1"), count)
    savemat(folder / "pcl_split.mat", {"splitLabels": numbers[:, None]})
    with (folder / "pcl_split.mat").open("r+b") as file:
        file.write(b"MATLAB 5.0 MAT-file".ljust(116))  # in place of the time, which would change it on every run


def write_text_ply(path: Path, table: np.ndarray, floats: list[str]) -> None:
    properties = [f"float {name}" for name in floats] + ["uchar red", "uchar green", "uchar blue"]
    header = ["ply", "format ascii 1.0", f"element vertex {len(table)}", *(f"property {p}" for p in properties)]
    write_text(path, "\n".join([*header, "end_header", rows_of(table, " ".join(["%g"] * len(properties)))]))

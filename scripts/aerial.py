"""Trains the bundled model, or measures how its recipe travels to a source that it has not seen.

python scripts/aerial.py DATA                                  writes pcnet_cli/models/aerial/model.safetensors
python scripts/aerial.py DATA --without ahn --epochs 30        scores that source, and writes nothing

DATA holds the folders of SOURCES; docs/aerial.md says where they come from. A stopped run goes on when it is repeated.
"""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np

from pcnet_cli import read_cloud
from pcnet_cli.classes import Classes
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine.devices import choose_device
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.scoring.scores import Confusion
from pcnet_cli.engine.tensor_files import write_tensors
from pcnet_cli.engine.training import runs
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.resumption import resumed_run
from pcnet_cli.workspace import BUNDLED, BUNDLED_MODEL, MODEL_FILE, Workspace

STANDING = 100
# Water counts as ground, so that a terrain model covers it. A bridge (17) must not.
CLASSES = Classes.parse(f"other=1 ground=2,9 vegetation=5,3,4 building=6 other|building=17 other|vegetation={STANDING}")
EPOCHS, TEACHER_EPOCHS = 142, 30
SURE = 0.7
CHANGES = ["voxel=0.2", "validation=false"]
HALO = 16
"""In voxels. From the air, a wider one makes block edges no better."""
SPACING = 0.45
"""The middle of what it learns from, thinned crops included."""


@dataclass(frozen=True)
class Source:
    folders: tuple[str, ...]
    credit: str
    mixes: bool = False
    """Whether its class 1 holds vegetation too."""
    scored_as: str = "other=1 ground=2 vegetation=5,3,4 building=6"


SOURCES = {
    "lidarhd": Source(
        ("lidarhd/train", "airborne/lidarhd-forest", "airborne/lidarhd-sparse"),
        "IGN Lidar HD, Licence Ouverte 2.0.",
    ),
    "ahn": Source(("airborne/ahn",), "AHN3, CC0 1.0.", True, "ground=2 building=6 rest=1,3,4,5"),
    "neon": Source(("airborne/neon",), "NSF NEON, CC0 1.0.", True, "ground=2 vegetation=5,3,4"),
    "westport": Source(
        ("airborne/westport",),
        "Westport, CC BY 4.0: Copyright in the underlying dataset from which this work has been derived is owned by "
        "West Coast Regional Council.",
    ),
}


def files_of(source: Source, data: Path) -> list[Path]:
    return sorted(path for folder in source.folders for path in (data / folder).glob("*.laz"))


def settled(scan: laspy.LasData, path: Path, teacher: Model) -> np.ndarray:
    """Mixed points that the teacher is sure of get its class. Left open, a whole source's trees can become `other`."""
    prediction, codes = teacher.predict(read_cloud(path), force=True), np.asarray(scan.classification)
    is_sure = (codes == STANDING) & np.isin(prediction.labels, (1, 3, 4, 5)) & (prediction.confidence > SURE)
    return np.where(is_sure, prediction.labels, codes).astype(np.uint8)


def write_recoded(sources: dict[str, Source], data: Path, folder: Path, teacher: Model | None) -> None:
    """All of it is trained on. One file stands in `val`, or regions of every file would be carved out for that."""
    files = [(name, path) for name, source in sources.items() for path in files_of(source, data)]
    for number, (name, path) in enumerate(files):
        scan = laspy.convert(laspy.read(path), point_format_id=6, file_version="1.4")
        if teacher and sources[name].mixes:
            scan.classification[np.asarray(scan.classification) == 1] = STANDING
            scan.classification = settled(scan, path, teacher)
        target = folder / ("train" if number else "val") / f"{name}-{path.stem}.las"
        target.parent.mkdir(parents=True, exist_ok=True)
        scan.write(target)


def trained(sources: dict[str, Source], data: Path, epochs: int, workspace: Workspace) -> Model:
    name = f"{'-'.join(sources)}-{epochs}"
    if not (workspace.datasets.folder / name).exists():
        has_mixtures = any(source.mixes for source in sources.values())
        teacher = trained({"lidarhd": SOURCES["lidarhd"]}, data, TEACHER_EPOCHS, workspace) if has_mixtures else None
        write_recoded(sources, data, workspace.root / "recoded" / name, teacher)
        prepare(workspace, "scans", workspace.root / "recoded" / name, name=name, classes=CLASSES)
    folder, device = workspace.runs.folder / name, choose_device()
    if not (folder / MODEL_FILE).exists():
        request = runs.Request(network="psiunet", data=name, epochs=epochs, changes=CHANGES)
        run = (resumed_run if folder.exists() else runs.new_run)(workspace, request, name)
        Trainer(run, device).train(lambda status: print(f"{status.done:.1%}, loss {status.loss:.3f}", end="\r"))
    model = Model(folder / MODEL_FILE, device)
    trained_on = model.card.trained_on.model_copy(update={"name": "open airborne LiDAR", "spacing": SPACING})
    credits = tuple(source.credit for source in sources.values())
    classes = Classes(CLASSES.names, ((1,), (2,), (5, 3, 4), (6,)))
    sampling = model.card.sampling.model_copy(update={"halo": HALO * model.card.sampling.voxel})
    changes = {"trained_on": trained_on, "credits": credits, "classes": classes, "sampling": sampling, "refines": True}
    model.card = model.card.model_copy(update=changes)
    return model


def score(model: Model, source: Source, data: Path) -> str:
    tally = Confusion(Classes.parse(source.scored_as))
    for cloud in map(read_cloud, files_of(source, data)):
        tally.add(cloud.codes, model.predict(cloud, force=True).labels)
    return ", ".join(f"{name} {100 * row['iou']:.1f}" for name, row in tally.scores()["classes"].items() if row["iou"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", nargs="+", choices=list(SOURCES)[1:], default=[])
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--workdir", type=Path, default=Path("pcnet-work") / BUNDLED)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    used = {name: source for name, source in SOURCES.items() if name not in options.without}
    model = trained(used, options.data, options.epochs, Workspace(options.workdir))
    for name in options.without:
        print(f"IoU on {name}: {score(model, SOURCES[name], options.data)}")
    if not options.without:
        BUNDLED_MODEL.parent.mkdir(exist_ok=True)
        write_tensors(BUNDLED_MODEL, model.card, model.weights)
        print(f"Wrote {BUNDLED_MODEL}")

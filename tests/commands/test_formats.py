from pathlib import Path

import laspy
import numpy as np
import pytest

from pcnet_cli import read_cloud
from pcnet_cli.classes import Classes
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine.scoring.comparison import compare
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints
from pcnet_cli.workspace import Workspace
from tests.formats.samples import cartesian, label, write_e57, write_pcd, write_ply, write_text
from tests.scenes import TILE, write_scene


@pytest.fixture
def predict(pcnet, trained):
    return lambda *words: pcnet("predict", *words, "--model", "psicnn", "--workdir", trained.root)


def write_las(path, xyz):
    header = laspy.LasHeader(point_format=6)
    header.offsets, header.scales = xyz.min(axis=0).round(), np.full(3, 0.0001)
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    las.write(path)


def write_named(path, names, seed=0):
    cloud = read_cloud(write_scene(path.parent.parent / "scene.las", seed, codes=range(len(names))))
    rows = (f"{x},{y},{z},{names[code]}\n" for (x, y, z), code in zip(cloud.xyz, cloud.codes, strict=True))
    return write_text(path, "x,y,z,label\n" + "".join(rows))


def test_a_scan_gets_the_same_labels_in_every_format_and_unit(predict, model):
    xyz = read_cloud(TILE).xyz
    xyz = xyz[(xyz[:, :2] < np.quantile(xyz[:, :2], 0.4, axis=0)).all(axis=1)]
    expected = model.predict(xyz).labels
    assert np.bincount(expected).max() < 0.9 * len(xyz)
    for unit, stored in ("m", xyz), ("ft", xyz / 0.3048):
        (folder := Path(unit)).mkdir()
        write_las(folder / "a.las", stored)
        write_las(folder / "b.laz", stored)
        write_ply(folder / "c.ply", stored)
        write_pcd(folder / "d.pcd", stored)
        write_e57(folder / "e.e57", (cartesian(stored), {}))
        np.savetxt(folder / "f.xyz", stored, "%.4f")
        written = predict(folder, "-o", f"{unit} out", "--units", unit, "--json").json()["written"]
        assert [Path(path).name for path in written] == ["a.las", "b.laz", "c.ply", "d.ply", "e.ply", "f.xyz"]
        for path in written:
            cloud = read_cloud(path, units="m")
            np.testing.assert_allclose(cloud.xyz, stored, rtol=0, atol=1e-4)
            assert (cloud.codes == expected).mean() >= 0.98, path


def test_an_output_without_a_stamp_is_replaced_only_when_asked_and_is_never_an_input(predict):
    write_named(Path("survey/a.csv"), ["ground", "tree"])
    write_text(Path("survey/README.txt"), "One tile.")
    assert predict("survey", "-o", "survey/out").status == 0
    first = Path("survey/out/a.csv").read_text()
    write_text(Path("survey/out/a.csv"), corrected := first.replace("ground", "lawn"))
    assert "--overwrite" in predict("survey", "-o", "survey/out").err
    assert Path("survey/out/a.csv").read_text() == corrected
    assert len(predict("survey", "-o", "survey/out", "--overwrite", "--json").json()["written"]) == 1
    assert Path("survey/out/a.csv").read_text() == first


def test_names_are_the_same_classes_in_files_that_hold_different_ones(tmp_path):
    write_named(tmp_path / "survey/a.csv", ["tree", "Ground"])
    write_named(tmp_path / "survey/b.csv", ["ground", "shrub", "Tree"], seed=1)
    workspace = Workspace(tmp_path / "work")

    def counts(classes=None):
        dataset = prepare(workspace, "scans", tmp_path / "survey", classes=classes)
        points = dataset.count_per_class(dataset.split("train") + dataset.split("val"))
        return dataset.classes.legend, (points / 500).round().tolist()

    assert counts() == ({2: "Ground", 64: "shrub", 65: "tree"}, [5, 2, 5])
    assert counts(Classes.parse("ground=2 tree+shrub=5")) == ({2: "ground", 5: "tree+shrub"}, [5, 7])
    write_scene(tmp_path / "survey/c.las", seed=2)
    with pytest.raises(InputError, match=r"some labels are names.*--classes"):
        counts()
    assert counts(Classes.parse("ground=2 tree=6"))[1] == [8, 8]


@pytest.mark.parametrize("name", ["out.laz", "out.ply", "out.csv", "out.txt", "out.npy"])
def test_true_names_are_compared_with_the_names_of_the_predicted_codes(tmp_path, name):
    truth = write_text(tmp_path / "in.csv", "x,y,z,label\n0,0,0,Ground\n1,0,0,building\n2,0,0,car\n3,0,0,\n")
    predicted, classes = label(truth, name, codes=(70, 80)), None
    if name == "out.npy":
        with pytest.raises(InputError, match="--classes"):
            compare(truth, predicted)
        classes = Classes.parse("Ground=70 building=80 car=1")
    scores = compare(truth, predicted, classes).scores()
    assert {name: row["iou"] for name, row in scores["classes"].items()} == {"Ground": 0.5, "building": 1, "car": 0}


def test_the_options_describe_the_truth_and_not_what_pcnet_wrote(tmp_path):
    truth = write_text(tmp_path / "in.xyz", "0.5 0 0 2\n1 0 0 2\n")
    hints = Hints.parse(columns="x,y,z,label")
    assert compare(truth, label(truth, "out.xyz"), hints=hints).scores()["overall_accuracy"] == 0.5
    assert compare(truth, truth, hints=hints).scores()["overall_accuracy"] == 1


def test_every_real_file_is_described_and_labelled(real_data, pcnet, predict):
    paths = sorted(real_data.glob("formats/*/*"))
    usable = [path for path in paths if path.name not in ("no-points.las", "no_vertex.ply", "epsg_4326.las")]
    assert len(usable) == len(paths) - 3
    for path in usable:
        count = pcnet("info", path, "--json").json()["points"]
        assert predict(path, "-o", f"{path.name}.ply", "--force", "--json").json()["points"] == count

"""Classification and parts, from `prepare` to `predict`."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from pcnet_cli import InputError, load_model, read_cloud
from pcnet_cli.cloud import Cloud
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.runs import Request, new_run
from pcnet_cli.formats import read_shape
from pcnet_cli.samples import SAMPLE_DATA
from pcnet_cli.workspace import Workspace
from tests.scenes import TILE, write_scene

CHAIR, CHAIR_POINTS = SAMPLE_DATA / "chair.off", SAMPLE_DATA / "chair.ply"
CHAIR_PARTS = {12, 13, 14, 15}


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, device):
    """A workspace with the runs `parts` and, newer, `classes`."""
    workspace = Workspace(tmp_path_factory.mktemp("shapes"))
    for name, kind, epochs in (("parts", "shapenet", 25), ("classes", "modelnet10", 25)):
        prepare(workspace, kind, points=256)
        request = Request(network="psicnn", epochs=epochs, changes=["batch_size=8"])
        Trainer(new_run(workspace, request, name), device).train()
    return workspace.root


@pytest.fixture
def pcnet(pcnet, shelf):
    shutil.copytree(shelf, "pcnet-work")
    return pcnet


def test_a_classifier_is_scored_by_shape_with_its_votes_apart_and_the_paper_beside_it(pcnet):
    single, voted = (pcnet("eval", "--votes", votes, "--json").json() for votes in (1, 3))
    assert single["overall_accuracy"] > 0.8 and single["shapes"] == len(list(SAMPLE_DATA.glob("modelnet10/*/test/*")))
    assert voted["single_pass"]["overall_accuracy"] == single["overall_accuracy"] and voted["votes"] == 3
    assert single["published"]["overall_accuracy"] == 0.946 and not single["published"]["comparable"]
    assert single["confusion_matrix"] != voted["confusion_matrix"] and imread(single["confusion_matrix"]).std() > 0
    shown = pcnet("eval", "--votes", 3).out
    assert all(words in shown for words in ("Single pass", "3 votes", "94.6%", "Not comparable", "synthetic"))


def test_a_mesh_is_classified_without_an_output_and_alike_in_any_units_and_with_y_up(pcnet):
    assert pcnet("predict", CHAIR).out.startswith(f"{CHAIR}: chair ")
    x, y, z = read_shape(CHAIR).xyz.T
    np.save("turned.npy", np.column_stack([x, z, -y]) * 1000 + 5)
    mesh, turned = (
        pcnet("predict", *words, "--json").json()["shapes"][0] for words in ([CHAIR], ["turned.npy", "--up", "y"])
    )
    assert turned["top"] == pytest.approx(mesh["top"], abs=0.01)
    ranking = load_model().classify(read_shape(CHAIR))
    assert sum(ranking.values()) == pytest.approx(1) and list(ranking)[:3] == list(mesh["top"])


def test_a_folder_goes_into_a_table_that_stays_text_and_is_never_replaced_unasked(pcnet):
    Path("=in").mkdir()
    for name in ("a,  b.off", "c.off"):
        shutil.copy(CHAIR, Path("=in", name))
    assert pcnet("predict", "=in", "-o", "=in/found.csv").status == 0
    assert "exists" in pcnet("predict", "=in", "-o", "=in/found.csv").err
    assert pcnet("predict", "=in", "-o", "=in/found.csv", "--overwrite").status == 0
    with Path("=in/found.csv").open(newline="") as file:
        rows = [(Path(row["file"]).as_posix(), row["class"]) for row in csv.DictReader(file)]
    assert rows == [("'=in/a,  b.off", "chair"), ("'=in/c.off", "chair")]

    np.savetxt("=in/shape.csv", read_shape(CHAIR).xyz[:500], delimiter=",")
    assert "one of the inputs" in pcnet("predict", "=in", "-o", "=in/shape.csv", "--overwrite").err


def test_a_table_of_a_folder_is_the_classifiers_even_if_a_labeller_is_newer(pcnet):
    Path("pcnet-work/runs/parts/model.safetensors").touch()
    assert pcnet("predict", SAMPLE_DATA / "shapes/test", "-o", "found.csv", "--json").json()["models"] == ["classes"]
    assert pcnet("eval", "classes").err.endswith("--model classes\n")


def test_classes_meet_those_of_other_data_by_name(pcnet):
    for name in ("sofa", "table"):
        shutil.copytree(SAMPLE_DATA / "modelnet10" / name, Path("own", name.title()))
    pcnet("prepare", "shapes", "own")
    expected, found = (pcnet("eval", *words, "--json").json()["classes"] for words in ([], ["--data", "own"]))
    assert found["Table"]["accuracy"] == expected["table"]["accuracy"] > 0
    pcnet("prepare", "shapes")
    assert "count as errors: bottle." in pcnet("eval", "--data", "shapes-sample").err
    assert "is for classification" in pcnet("eval", "--data", "shapenet-sample").err


def test_parts_are_scored_on_every_point_and_predict_agrees(pcnet):
    scores = pcnet("eval", "parts", "--json").json()
    assert scores["instance_iou"] > 0.6 and scores["published"]["categories"]["Chair"] == 0.91
    counts = pcnet("info", "shapenet-sample", "--json").json()["classes"]
    assert scores["points"] == sum(row["test"] for row in counts.values()) > 256 * scores["shapes"]


@pytest.mark.parametrize("source", [CHAIR, CHAIR_POINTS])
def test_each_vertex_or_point_gets_a_part_of_the_given_category(pcnet, source):
    assert pcnet("predict", source, "-o", "parts.ply", "--category", "chair").status == 0
    labelled = read_cloud("parts.ply")
    assert np.array_equal(labelled.xyz, read_cloud(source).xyz)
    assert len(set(labelled.codes)) > 1 and set(labelled.codes) <= CHAIR_PARTS
    assert "exists" in pcnet("predict", source, "-o", "parts.ply", "--category", "lamp").err


def test_votes_and_the_order_of_the_points_keep_each_label_on_its_point(pcnet):
    model, xyz = load_model("parts"), read_cloud(CHAIR_POINTS).xyz
    labels, order = model.predict(xyz, category="Chair").labels, np.random.default_rng(0).permutation(len(xyz))
    assert np.array_equal(model.predict(xyz[order], category="Chair").labels, labels[order])
    assert np.mean(model.predict(xyz, category="Chair", votes=4).labels == labels) > 0.85
    with pytest.raises(InputError, match="predict"):
        model.classify(xyz)


def test_a_las_code_that_the_model_knows_as_a_part_is_no_noise(pcnet):
    # In ShapeNet, 7 is a part of a cap and 18 of an earphone.
    model, xyz = load_model("parts"), read_cloud(CHAIR_POINTS).xyz
    classes = model.card.classes
    claiming = replace(classes, codes=((*classes.codes[0], 7), *classes.codes[1:]))
    model.card = model.card.model_copy(update={"classes": claiming})
    coded = Cloud(xyz, np.where(xyz[:, 2] > np.median(xyz[:, 2]), 7, 1).astype(np.int32), asprs=True)
    found, plain = (model.predict(cloud, category="Chair", force=True).labels for cloud in (coded, xyz))
    assert np.array_equal(found, plain)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["predict", CHAIR, "-o", "out.ply"], "--category, one of: Chair, Lamp, Table"),
        (["predict", CHAIR, "-o", "out.ply", "--category", "boat"], "--category, one of"),
        (["predict", CHAIR, "--model", "classes", "--category", "chair"], "Leave out --category"),
        (["predict", CHAIR, "--model", "classes", "-o", "out.ply"], "Name a .csv"),
        (["predict", TILE], "it is a survey"),
        (["predict", TILE, "-o", "out.ply", "--model", "parts"], "it is a survey"),
        (["prepare", "shapes", "--blocks", "1x1"], "Leave out"),
        (["train", "psicnn", "--set", "features=color"], "cannot have the feature color"),
        (["train", "psicnn", "--set", "features="], "at least one feature"),
    ],
)
def test_what_makes_no_sense_for_shapes_is_refused(pcnet, words, message):
    result = pcnet(*words)
    assert result.status == 1 and message in result.err
    assert not Path("out.ply").exists() and len(list(Path("pcnet-work/runs").iterdir())) == 2


@pytest.mark.parametrize("name", ["classes", "parts"])
def test_a_batch_of_one_shape_trains(pcnet, name):
    data = load_model(name).card.trained_on.name
    assert (
        pcnet("train", "psicnn", "--data", data, "--epochs", 1, "--set", "batch_size=1", "--set", "widths=8,8").status
        == 0
    )


def test_a_scan_goes_to_a_model_of_scans_past_those_of_shapes(pcnet, trained):
    shutil.copytree(trained.runs.folder / "psicnn", "pcnet-work/runs/psicnn")
    for newer in Path("pcnet-work/runs").glob("[cp][la]*/model.safetensors"):
        newer.touch()
    assert pcnet("predict", TILE, "-o", "out.laz", "--json").json()["models"] == ["aerial"]
    assert pcnet("predict", TILE, "--model", "psicnn").status == 2


def test_a_small_las_scan_goes_to_a_model_of_scans_before_one_of_parts(pcnet):
    scan = write_scene(Path("yard.las"), side=30)
    assert pcnet("predict", scan, "-o", "out.las", "--json").json()["models"] == ["aerial"]
    assert pcnet("predict", scan, "-o", "parts.las", "--category", "chair", "--json").json()["models"] == ["parts"]

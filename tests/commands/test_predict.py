import shutil
from pathlib import Path

import laspy
import numpy as np
import plyfile
import pytest

from pcnet_cli import read_cloud
from pcnet_cli.commands.predict import Format
from pcnet_cli.formats import WRITABLE
from pcnet_cli.formats import scan as scan_module
from pcnet_cli.formats.las import LasScan
from tests.scenes import TILE, UNSEEN, write_scene


@pytest.fixture
def predict(pcnet, trained):
    return lambda *words: pcnet("predict", *words, "--model", "psicnn", "--workdir", trained.root)


@pytest.mark.parametrize("name", ["out.las", "out.LAZ", "out.ply"])
def test_the_output_is_the_input_in_its_order_with_the_labels_of_the_python_api(
    predict, model, name, tmp_path, monkeypatch
):
    source = read_cloud(TILE)
    expected = model.predict(source).labels
    monkeypatch.setattr(scan_module, "CHUNK", 30_000)
    done = predict(TILE, "-o", name, "--json")
    if name.endswith("ply"):
        vertices = plyfile.PlyData.read(name)["vertex"]
        xyz, labels = np.column_stack([vertices[axis] for axis in "xyz"]), vertices["scalar_classification"]
    else:
        xyz, labels = laspy.read(name).xyz, laspy.read(name).classification
    assert np.array_equal(xyz, source.xyz)
    assert np.array_equal(labels, expected)
    assert done.json()["classes"]["ground"]["points"] == (expected == 2).sum()
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert "psicnn" in done.err.splitlines()[0] and "demonstration" in done.err


def test_an_output_is_skipped_when_up_to_date_and_otherwise_replaced_only_when_asked(predict, tmp_path):
    scan, out = write_scene(tmp_path / "scan.las"), tmp_path / "out.las"
    assert predict(scan, "-o", out, "--json").json()["written"] == [str(out)]
    first = out.read_bytes()
    for flags in ([], ["--overwrite"]):
        assert predict(scan, "-o", out, "--json", *flags).json()["up_to_date"] == [str(out)]
    assert predict(scan, "-o", out, "--votes", 2).status == 1
    write_scene(scan, seed=1)
    assert predict(scan, "-o", out).status == 1
    assert out.read_bytes() == first
    assert predict(scan, "-o", out, "--overwrite").status == 0
    assert out.read_bytes() != first


def test_corrections_by_hand_survive_a_second_run(predict, tmp_path):
    scan = write_scene(tmp_path / "scan.las")
    predict(scan, "-o", "out.las")
    corrected = laspy.read("out.las")
    corrected.classification[:10] = 9
    corrected.write("out.las")
    assert predict(scan, "-o", "out.las").status == 0
    assert 9 in laspy.read("out.las").classification
    assert predict(scan, "-o", "out.las", "--overwrite").status == 0
    assert 9 not in laspy.read("out.las").classification


def test_a_folder_goes_into_a_folder_and_nothing_collides(predict, tmp_path):
    first, second = (write_scene(tmp_path / "tiles [é]" / part / "tile.las", n) for n, part in enumerate("ab"))
    assert "would both go" in predict(first, second, "-o", "out").err
    assert predict("tiles [é]", "-o", "out", "--format", "laz").status == 0
    assert np.array_equal(laspy.read("out/b/tile.laz").xyz, laspy.read(second).xyz)
    assert "one of the inputs" in predict("tiles [é]", "-o", "tiles [é]", "--overwrite").err


def test_a_model_file_works_alone(pcnet, model):
    shutil.copy(model.path, "copy.safetensors")
    assert pcnet("predict", UNSEEN, "-o", "out.laz", "--model", "copy.safetensors").status == 0
    assert np.mean(laspy.read("out.laz").classification == laspy.read(UNSEEN).classification) > 0.9


def test_the_newest_run_that_fits_is_chosen(pcnet, trained, tmp_path):
    shutil.copytree(trained.runs.folder, "pcnet-work/runs")
    room = write_scene(tmp_path / "room.las", side=4, points=20_000)
    pcnet("prepare", "scans", room)
    pcnet("train", "psicnn", "--epochs", 1, "--name", "indoor")
    assert pcnet("predict", room, TILE, "-o", "out", "--json").json()["models"] == ["aerial", "indoor"]
    assert len(pcnet("predict", room, TILE, "-o", "out", "--json").json()["up_to_date"]) == 2
    assert "--force" in pcnet("predict", TILE, "-o", "t.laz", "--model", "indoor").err
    pcnet("prepare", "scans", UNSEEN)
    pcnet("train", "psicnn", "--epochs", 1, "--name", "outdoor")
    assert pcnet("predict", room, TILE, "-o", "new", "--json").json()["models"] == ["indoor", "outdoor"]


def test_a_model_that_needs_colour_refuses_a_black_scan(pcnet, tmp_path):
    pcnet("prepare", "scans", write_scene(tmp_path / "coloured.las", red=1000))
    pcnet("train", "psicnn", "--epochs", 1, "--set", "feature_dropout=0")
    command = "predict", write_scene(tmp_path / "black.las"), "-o", "out.las", "--model", "psicnn"
    assert "needs color" in pcnet(*command).err
    assert pcnet(*command, "--force").status == 0


def test_an_output_folder_inside_the_input_never_costs_an_original(predict, tmp_path):
    write_scene(tmp_path / "tiles" / "a.las")
    assert predict("tiles/a.las", "-o", "tiles/out/").status == 0
    assert predict("tiles", "-o", "tiles/out", "--json").json()["up_to_date"] == [str(Path("tiles/out/a.las"))]
    write_scene(tmp_path / "tiles" / "out" / "a.las", seed=1)
    assert "one of the inputs" in predict("tiles", "-o", "tiles/out", "--overwrite").err


def test_a_scan_in_feet_gets_the_same_labels(predict, model):
    scan = laspy.create(point_format=6)
    xyz = read_cloud(UNSEEN).xyz % 1000
    scan.header.scales, scan.xyz = np.full(3, 1e-5), xyz / 0.3048
    scan.write("feet.las")
    predict("feet.las", "-o", "out.las", "--units", "ft")
    assert np.mean(laspy.read("out.las").classification == model.predict(xyz).labels) > 0.995


def test_a_compressed_scan_is_decompressed_once(predict, monkeypatch):
    calls, decompressing = [], LasScan._decompressing
    monkeypatch.setattr(LasScan, "_decompressing", lambda *words: calls.append(words) or decompressing(*words))
    assert predict(TILE, "-o", "out.laz").status == 0
    assert len(calls) == 1 and np.array_equal(laspy.read("out.laz").intensity, laspy.read(TILE).intensity)


def test_no_output_is_named_as_copc_and_the_copy_that_qgis_leaves_is_not_a_second_tile(pcnet):
    shutil.copy(write_scene(Path("tiles/a.laz")), "tiles/a.copc.laz")
    write_scene(Path("tiles/b.COPC.LAZ"), seed=1)
    done = pcnet("predict", "tiles", "-o", "out")
    assert done.status == 0 and "COPC copies of the files beside them: a.copc.laz" in done.err
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.laz", "b.LAZ"]
    assert pcnet("eval", "--truth", "tiles", "--predicted", "out").status == 0
    assert "name it c.laz" in pcnet("predict", "tiles/a.laz", "-o", "c.copc.laz").err


def test_where_nothing_fits_a_run_on_a_sample_is_not_the_one_to_force(pcnet, trained):
    words = "predict", write_scene(Path("mm.las"), side=50_000), "-o", "out.las", "--workdir", trained.root
    assert "aerial does not fit" in pcnet(*words).err
    assert pcnet(*words, "--force", "--json").json()["models"] == ["aerial"]


def test_a_written_format_can_be_asked_for():
    assert {f".{name}" for name in Format} == set(WRITABLE)

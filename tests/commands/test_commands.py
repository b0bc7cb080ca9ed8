import subprocess
import sys

import laspy
import pytest

from tests.scenes import TILE, UNSEEN, write_scene


def test_own_codes_go_through_prepare_train_eval_and_predict(pcnet, tmp_path):
    for seed, split in enumerate(("train", "test")):
        write_scene(tmp_path / "survey" / split / "scan.laz", seed, codes=(2, 65))
    prepared = pcnet("prepare", "scans", "survey", "--classes", "ground=2 [red]:smile:=65", "--blocks", "10x10")
    assert "[red]:smile:" in prepared.out and "Next: pcnet train" in prepared.err
    trained = pcnet("train", "psicnn", "--epochs", 30, "--json")
    assert trained.json()["validation_iou"] > 0.95 and "samples/s" in trained.err
    assert pcnet("eval", "--json").json()["mean_iou"] > 0.95
    pcnet("predict", "survey/test/scan.laz", "-o", "out.las")
    assert set(laspy.read("out.las").classification) == {2, 65}


def test_eval_of_a_model_equals_eval_of_its_output(pcnet, trained):
    pcnet("predict", UNSEEN.parent, "-o", "out", "--format", "ply", "--model", trained.model())
    of_files = pcnet("eval", "--truth", UNSEEN.parent, "--predicted", "out", "--json").json()
    of_model = pcnet("eval", "--json", "--workdir", trained.root).json()
    assert of_model.pop("confusion_matrix") != of_files.pop("confusion_matrix")
    assert of_model == of_files | {"models": ["psicnn"], "split": "test"}
    pooled = pcnet("eval", "psicnn", "psicnn", "--json", "--workdir", trained.root).json()
    assert pooled["points"] == 2 * laspy.read(UNSEEN).header.point_count


def test_info_describes_each_kind_of_thing(pcnet, trained):
    def info(*thing):
        assert pcnet("info", *thing, "--workdir", trained.root).status == 0
        return pcnet("info", *thing, "--json", "--workdir", trained.root).json()

    header = laspy.read(TILE).header
    assert (info(TILE)["points"], info(TILE)["high"]) == (header.point_count, pytest.approx(header.maxs))
    assert info("scans-sample")["files"] == 5
    assert info("psicnn")["trained_on"] == "scans-sample"
    assert (info()["datasets"], info()["models"]) == (["scans-sample"], ["psicnn"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict missing.laz -o out.laz", "missing.laz does not exist"),
        ("predict empty.laz -o out.laz", "empty.laz is empty"),
        ("predict cut.laz -o out.laz", "cut.laz is cut short"),
        ("predict good.las -o out.laz --model nobody", "no model named 'nobody'"),
        ("predict good.las -o out.laz --model cut.laz", "not a pcnet model"),
        ("predict good.las -o nowhere/out.laz", "no folder nowhere"),
        ("predict good.las -o good.las/out.laz", "Cannot write"),
        ("predict good.las -o out.docx", "extension"),
        ("predict good.las -o good.las --overwrite", "the input itself"),
        ("predict good.las -o cut.laz", "--overwrite"),
        ("predict good.las -o out.laz --device tpu", "no device"),
        ("prepare scans missing", "missing does not exist"),
        ("prepare scans cut.laz", "cut.laz is cut short"),
        ("prepare scans raw.las", "raw.las has no labels"),
        ("prepare scans good.las --classes a=2", "fewer than two classes"),
        ("prepare scans good.las --blocks 5", "--blocks"),
        ("prepare scans good.las --blocks 0.1x0.1", "next to nothing of good.las"),
        ("prepare scans good.las --stride 1e-9", "--stride must be between"),
        ("prepare scans good.las --label-field X", "classes, and the limit is 256"),
        ("prepare scans good.las --name ../out", "cannot name a dataset"),
        ("train psicnn --name ../out", "cannot name a model"),
        ("eval --data ../datasets/scans-sample", "no dataset named"),
        ("train psicnn --set stride=1e-300", "--set stride must be between"),
        ("train psicnn --set widths=4096,4096", "over 250,000,000 weights"),
        ("train psicnn --minutes inf", "Ask for fewer"),
        pytest.param("info " + "a" * 300 + ".las", "a" * 300, id="too long a name"),
        ("prepare pictures", "no kind of dataset"),
        ("train pointnet", "no network named 'pointnet'"),
        ("train psicnn --data nothing", "no dataset named 'nothing'"),
        ("train psicnn --recipe paper", "No paper"),
        ("train psicnn --name psicnn", "exists already"),
        ("eval nobody", "no model named 'nobody'"),
        ("eval --truth good.las --predicted raw.las", "coordinates differ"),
        ("eval --truth blank.las --predicted blank.las", "no labelled points"),
        ("info nothing", "is no file"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing_behind(pcnet, trained, tmp_path, command, message):
    write_scene(tmp_path / "good.las")
    write_scene(tmp_path / "raw.las", seed=1, codes=(0, 1))
    write_scene(tmp_path / "blank.las", codes=(0,))
    (tmp_path / "empty.laz").touch()
    (tmp_path / "cut.laz").write_bytes(TILE.read_bytes()[:50_000])

    def everything():
        return {
            path: path.is_file() and path.stat().st_mtime_ns
            for top in (tmp_path, trained.root)
            for path in top.rglob("*")
        }

    before = everything()
    done = pcnet(*command.split(), "--workdir", trained.root)
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert done.err.startswith("Error: ") and message in done.err
    assert everything() == before


@pytest.mark.parametrize("command", ["predict -o out.las", "eval --truth a.las", "train psicnn --epochs 0"])
def test_wrong_usage_has_status_2(pcnet, command):
    assert pcnet(*command.split()).status == 2


@pytest.mark.parametrize("words", [["--help"], ["info", TILE], ["prepare", "scans"]], ids=lambda words: words[0])
def test_commands_that_run_no_network_load_neither_torch_nor_numba(words, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "pcnet_cli", *words]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in imported and not {"torch", "numba"} & imported
    assert words != ["--help"] or not {"rich.console", "numpy"} & imported

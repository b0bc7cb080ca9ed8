"""What `info`, `eval --truth`, `render` and the writers hold must not grow with the file."""

import subprocess
import sys
import tracemalloc

import laspy
import numpy as np
import pytest

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Prediction
from pcnet_cli.formats import open_scan, write_labelled
from tests.formats.samples import UTM, write_ply

SMALL, LARGE = 40_000, 400_000


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("pcnet_cli.formats.scan.CHUNK", 10_000)
    monkeypatch.setattr("pcnet_cli.datasets.survey.SAMPLE_SIZE", 2000)
    monkeypatch.setattr("pcnet_cli.figures.sheet.INNER", 240)
    monkeypatch.setattr("pcnet_cli.figures.sheet.HEIGHTS", (60, 80))


def write_points(path, count):
    xyz = UTM + np.random.default_rng(0).uniform(0, (100, 100, 1), (count, 3))
    codes = np.resize(np.uint8([2, 6]), count)
    if path.suffix == ".ply":
        return write_ply(path, xyz, byte_order=">", label=codes)
    las = laspy.create(point_format=6)
    las.x, las.y, las.z = xyz.T
    las.classification = codes
    las.write(path)
    return path


def growth(work, folder, suffix):
    """Bytes of peak memory for each further point. The first run only does the imports."""
    peaks = []
    for count in (SMALL, SMALL, LARGE):
        path = write_points(folder / f"scan{suffix}", count)
        if peaks:
            tracemalloc.start()
        work(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return (peaks[2] - peaks[1]) / (LARGE - SMALL)


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
@pytest.mark.parametrize("words", ["info {}", "eval --truth {} --predicted {}", "render {} --truth {} -o a.png"])
def test_a_command_holds_less_than_a_byte_for_each_point(pcnet, tmp_path, words, suffix):
    def run(path):
        assert pcnet(*words.replace("{}", path.name).split()).status == 0

    assert growth(run, tmp_path, suffix) < 1


@pytest.mark.parametrize(("source", "target"), [(".laz", ".las"), (".las", ".ply"), (".ply", ".laz")])
def test_a_writer_holds_less_than_a_byte_for_each_point(tmp_path, source, target):
    def write(path):
        scan = open_scan(path)
        prediction = Prediction(*(np.broadcast_to(value, scan.count) for value in (np.int32(2), np.float32(1))))
        write_labelled(scan, tmp_path / f"out{target}", prediction, Classes(("ground",), ((2,),)), "stamp")

    assert growth(write, tmp_path, source) < 1


def test_render_leaves_no_scratch_after_an_error(pcnet, tmp_path):
    write_points(tmp_path / "given.las", SMALL)
    true = laspy.read(tmp_path / "given.las")
    true.X[-1] += 100
    true.write(tmp_path / "true.las")
    assert "coordinates differ" in pcnet("render", "given.las", "--truth", "true.las", "-o", "a.png").err
    assert {path.name for path in tmp_path.iterdir()} == {"given.las", "true.las"}


def test_labels_that_number_the_points_are_not_counted_to_the_end(pcnet, tmp_path, monkeypatch):
    monkeypatch.setattr("pcnet_cli.engine.scoring.comparison.MAX_PAIRS", 50)
    write_ply(tmp_path / "a.ply", label=np.arange(100, dtype=np.int32))
    assert "too many different labels" in pcnet("eval", "--truth", "a.ply", "--predicted", "a.ply").err


def test_files_are_described_compared_and_drawn_without_torch(tmp_path):
    write_points(tmp_path / "a.laz", 100)
    script = """if True:
        import sys
        from pcnet_cli.main import app
        for words in "info a.laz", "eval --truth a.laz --predicted a.laz", "render a.laz -o a.png":
            app(words.split(), standalone_mode=False)
        assert not {"torch", "numba"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "a.png").exists()


def test_of_labels_that_number_the_points_only_the_lowest_are_counted(pcnet, tmp_path, monkeypatch):
    monkeypatch.setattr("pcnet_cli.formats.scan.CHUNK", 30)
    monkeypatch.setattr("pcnet_cli.datasets.survey.MOST_CODES", 3)
    write_ply(tmp_path / "a.ply", label=np.arange(100, dtype=np.int32)[::-1] % 50)
    counts = {name: row["points"] for name, row in pcnet("info", "a.ply", "--json").json()["classes"].items()}
    assert counts == {"class 0": 2, "class 1": 2, "class 2": 2, "higher codes": 94}

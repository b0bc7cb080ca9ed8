import errno
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

import laspy
import numpy as np
import plyfile
import pytest

from pcnet_cli.datasets import footprints, lows
from pcnet_cli.datasets.columns import Column
from pcnet_cli.engine import lots, tiler
from pcnet_cli.engine.labelling import forecast, prediction
from pcnet_cli.formats import scan as scan_module
from pcnet_cli.formats.labelling import Labelling
from pcnet_cli.formats.las import LasScan
from tests.scenes import write_scene
from tests.surveys import agreement, quarters, write_tiles

TILES, OUT = Path("tiles"), Path("out")
BOUNDS = slice(179, 227)


@pytest.fixture
def tiles(pcnet, survey):
    return write_tiles(TILES, survey[0], quarters(survey[0]))


def names(paths):
    return [Path(path).stem for path in paths]


@pytest.mark.parametrize("cut", [{}, {"margin": 3}, {"turn": 0.05}], ids=["square", "with margins", "turned"])
def test_tiles_get_the_labels_of_the_whole_survey(pcnet, survey, cut):
    tiles = write_tiles(TILES, survey[0], quarters(survey[0], **cut))
    assert pcnet("predict", TILES, "-o", OUT).status == 0
    assert agreement(OUT, tiles, survey[1]) > 0.9999
    assert sorted(path.stem for path in OUT.iterdir()) == list(tiles)


@pytest.mark.parametrize(("excess", "cores"), [(0, [200]), (1, [100] * 4)])
def test_tiles_label_the_blocks_of_the_whole_survey_once_each(pcnet, survey, tiles, monkeypatch, excess, cores):
    monkeypatch.setattr(lots, "SPARSE", len(survey[1]) - excess)
    cut, cut_blocks = [], tiler.cut_blocks
    monkeypatch.setattr(tiler, "cut_blocks", lambda *words: cut.append(words[2].core) or cut_blocks(*words))
    pcnet("predict", TILES, "-o", OUT)
    assert cut == cores


def test_a_tile_alone_does_not(pcnet, survey, tiles):
    for name in tiles:
        pcnet("predict", TILES / f"{name}.laz", "-o", f"{OUT}/")
    assert agreement(OUT, tiles, survey[1]) < 0.999


def test_with_votes_and_in_crowded_blocks_too(pcnet, survey, tiles, monkeypatch):
    monkeypatch.setattr(lots, "CROWDED", len(survey[1]) // 3)
    monkeypatch.setattr(lots, "SPARSE", len(survey[1]) // 4)
    survey[0].write("whole.las")
    pcnet("predict", "whole.las", "-o", "whole.laz", "--votes", 2)
    for module in (lows, lots):
        monkeypatch.setattr(module, "HANDY", 20_000)
    pcnet("predict", TILES, "-o", OUT, "--votes", 2)
    assert agreement(OUT, tiles, np.array(laspy.read("whole.laz").classification)) > 0.9999


def test_a_shuffled_file_in_many_chunks_gets_the_same_labels_and_keeps_what_is_withheld(pcnet, survey, monkeypatch):
    monkeypatch.setattr(scan_module, "CHUNK", 7000)
    scan, labels = survey
    order = np.random.default_rng(0).permutation(np.append(np.arange(len(labels)), np.arange(500)))
    is_copy = np.ones(len(order), bool)
    is_copy[np.unique(order, return_index=True)[1]] = False
    shuffled = scan[order]
    shuffled.withheld, shuffled.classification = is_copy, np.where(is_copy, 9, 1)
    shuffled.write("shuffled.las")
    pcnet("predict", "shuffled.las", "-o", "out.las")
    assert np.array_equal(laspy.read("out.las").classification, np.where(is_copy, 9, labels[order]))


@pytest.mark.parametrize("fault", ["zeros", "the whole survey's", "a stray point's"])
def test_neighbours_are_found_whatever_bounds_the_headers_claim(pcnet, survey, tiles, fault):
    low, high = survey[0].header.mins * (fault == "the whole survey's"), survey[0].header.maxs * (fault != "zeros")
    for path in TILES.iterdir():
        content = bytearray(path.read_bytes())
        content[BOUNDS] = struct.pack("<6d", *np.column_stack([high, low]).ravel())
        path.write_bytes(content)
    pcnet("predict", TILES, "-o", OUT)
    assert agreement(OUT, tiles, survey[1]) > 0.9999


def test_another_survey_of_the_same_place_gives_no_context(pcnet, survey):
    scan, labels = survey
    tiles, raised = write_tiles(TILES / "2019", scan, quarters(scan)), scan[np.arange(len(scan))]
    raised.z += 3
    write_tiles(TILES / "2023", raised, tiles)
    pcnet("predict", TILES, "-o", OUT)
    assert min(agreement(OUT / year, tiles, labels) for year in ("2019", "2023")) > 0.999


def test_a_dense_sliver_at_the_edge_is_not_taken_for_a_room(pcnet):
    write_scene(TILES / "tile.las", side=30, points=30_000)
    sliver = laspy.read(write_scene(TILES / "sliver.las", side=4, points=4000))
    sliver.x += 30
    sliver.write(TILES / "sliver.las")
    assert "a room" in pcnet("predict", TILES / "sliver.las", "-o", "alone.las").err
    assert pcnet("predict", TILES, "-o", OUT).status == 0


def test_eval_takes_context_within_a_split_only(pcnet, survey):
    scan, classes = survey[0][np.arange(len(survey[1]))], "other=1 ground=2 vegetation=5,3,4 building=6"
    scan.classification = survey[1]
    halves = {"west": np.flatnonzero(scan.x < np.median(scan.x)), "east": np.flatnonzero(scan.x >= np.median(scan.x))}

    def scores(name, test, train=None):
        write_tiles(Path(name, "test"), scan, test)
        write_tiles(Path(name, "train"), scan, train) if train else write_scene(Path(name, "train", "far.las"))
        assert pcnet("prepare", "scans", name, "--classes", classes).status == 0
        return pcnet("eval", "aerial", "--json").json()["classes"]

    assert scores("tiled", quarters(scan)) == scores("whole", {"all": np.arange(len(scan))})
    assert scores("beside", {"west": halves["west"]}, {"east": halves["east"]}) == scores("lone", {"w": halves["west"]})


def test_each_tile_is_decompressed_once_and_its_scratch_goes_when_its_neighbours_are_done(pcnet, monkeypatch):
    TILES.mkdir()
    for n in range(8):
        scan = laspy.read(write_scene(Path("one.las"), n, side=400, points=10_000))
        scan.x += 400 * n
        scan.write(TILES / f"{n}.laz")
    calls, decompressing, label, live = [], LasScan._decompressing, prediction.write_labelled, []
    monkeypatch.setattr(LasScan, "_decompressing", lambda *words: calls.append(words) or decompressing(*words))
    monkeypatch.setattr(
        prediction, "write_labelled", lambda *words: live.append(len(list(OUT.glob(".*/*/*/")))) or label(*words)
    )
    monkeypatch.setattr(footprints, "POINTS_PER_ROW", 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert pcnet("predict", TILES, "-o", OUT, "--force").status == 0
    assert len(calls) == 8 and live == [2, 3, 3, 3, 3, 3, 3, 2]


def test_it_first_says_what_to_expect(pcnet, survey, tiles, monkeypatch):
    monkeypatch.setattr(forecast, "WORTH_A_TRIAL", 0)
    first, second = pcnet("predict", TILES, "-o", OUT).err.splitlines()[:2]
    assert first.startswith("Labelling 4 scans with aerial")
    assert second.startswith(f"Expect {len(survey[1]):,} points, about ") and "MB of scratch" in second


def test_bad_tiles_are_listed_and_the_rest_labelled_and_running_again_finishes_the_job(pcnet, survey, tiles):
    bad, good = TILES / "t_1_1.laz", (TILES / "t_1_1.laz").read_bytes()
    bad.write_bytes(good[: len(good) // 2])
    (TILES / "empty.las").touch()
    (OUT / "t_0_1.laz").mkdir(parents=True)
    done = pcnet("predict", TILES, "-o", OUT, "--json")
    assert done.status == 1 and names(done.json()["written"]) == ["t_0_0", "t_1_0"]

    assert names(done.json()["failed"]) == ["empty", "t_0_1", "t_1_1"]
    assert "cut short" in done.json()["failed"][str(bad)]

    assert str(bad) in pcnet("predict", TILES, "-o", OUT).out

    bad.write_bytes(good)
    (TILES / "empty.las").unlink()
    (OUT / "t_0_1.laz").rmdir()
    done = pcnet("predict", TILES, "-o", OUT, "--json")
    assert done.status == 0 and names(done.json()["up_to_date"]) == ["t_0_0", "t_1_0"]
    assert "a seam may show" in done.err
    # Only these two were labelled without one of their neighbours.
    assert names(pcnet("predict", TILES, "-o", OUT, "--overwrite", "--json").json()["written"]) == ["t_0_0", "t_1_0"]
    assert agreement(OUT, tiles, survey[1]) > 0.9999


def test_a_tile_that_fails_while_it_is_read_gives_no_context_and_stops_no_other(pcnet, tiles, monkeypatch):
    chunks = LasScan.chunks_in_file_units

    def failing(scan):
        yield from chunks(scan)
        if scan.path.stem == "t_0_0":
            raise scan.damaged("a test")

    monkeypatch.setattr(LasScan, "chunks_in_file_units", failing)
    done = pcnet("predict", TILES, "-o", OUT, "--json")
    assert names(done.json()["failed"]) == ["t_0_0"] and len(list(OUT.iterdir())) == 3
    assert done.err.count("gets no context from") == 3


def test_an_edited_tile_is_never_replaced_with_or_without_its_stamp(pcnet, tiles):
    pcnet("predict", TILES, "-o", OUT)
    for name, has_stamp in (("t_0_0", True), ("t_0_1", False)):
        edited = laspy.read(OUT / f"{name}.laz")
        edited.classification[:9] = 9
        edited.vlrs[:] = [record for record in edited.vlrs if has_stamp or record.user_id != "pcnet"]
        edited.write(OUT / f"{name}.laz")
    before = {path: path.read_bytes() for path in OUT.iterdir()}
    (OUT / "t_1_1.laz").unlink()
    done = pcnet("predict", TILES, "-o", OUT, "--json").json()
    assert (names(done["written"]), names(done["failed"])) == (["t_1_1"], ["t_0_1"])
    assert {path: path.read_bytes() for path in OUT.iterdir()} == before


@pytest.mark.parametrize("writes", [3, 8, 20])
def test_a_full_disk_leaves_only_right_tiles(pcnet, survey, tiles, monkeypatch, writes):
    write, room = Column.write, iter(range(writes))

    def filling(*words):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*words)

    with monkeypatch.context() as full:
        full.setattr(Column, "write", filling)
        done = pcnet("predict", TILES, "-o", OUT)
    assert done.status == 1 and "No space left" in done.err and not list(OUT.iterdir())
    assert pcnet("predict", TILES, "-o", OUT).status == 0 and agreement(OUT, tiles, survey[1]) > 0.9999


@pytest.mark.subprocess
def test_after_a_kill_the_same_command_finishes_the_job_and_clears_up(pcnet, survey, tiles):
    command = [sys.executable, "-m", "pcnet_cli", "predict", TILES, "-o", OUT, "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(OUT.glob("t*")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert list(OUT.glob(".*.partial"))
    assert pcnet("predict", TILES, "-o", OUT, "--json").json()["up_to_date"]
    assert len(list(OUT.iterdir())) == 4 and agreement(OUT, tiles, survey[1]) > 0.9999


def test_a_pattern_keeps_the_folders_below_its_first_wildcard(pcnet, tiles):
    (TILES / "more").mkdir()
    shutil.move(TILES / "t_0_1.laz", TILES / "more")
    written = pcnet("predict", TILES / "**" / "t_0_?.laz", "-o", OUT, "--json").json()["written"]
    assert written == [str(OUT / "more" / "t_0_1.laz"), str(OUT / "t_0_0.laz")]
    TILES.rename("odd [1]")
    assert pcnet("predict", Path("odd [1]", "t_1*.laz"), "-o", OUT).status == 0 and len(list(OUT.glob("*.laz"))) == 3
    assert "no file matches" in pcnet("predict", TILES / "*.las", "-o", OUT).err


def test_kept_classes_stay_and_change_no_other_label(pcnet, survey):
    scan, labels = survey[0][np.arange(len(survey[1]))], survey[1]
    scan.classification = given = np.random.default_rng(0).choice([1, 2, 9], len(labels))
    scan.write("scan.las")
    done = pcnet("predict", "scan.las", "-o", "out.las", "--keep", "2,9", "--json")
    assert done.json()["classes"]["water"]["points"] == (given == 9).sum()
    assert np.array_equal(laspy.read("out.las").classification, np.where(given == 1, labels, given))
    assert np.array_equal(laspy.read("out.las").confidence > 0, given == 1)
    assert pcnet("predict", "scan.las", "-o", "out.las", "--keep", "9 2").status == 0
    assert pcnet("predict", "scan.las", "-o", "out.las", "--keep", "2").status == 1
    assert pcnet("predict", "scan.las", "-o", "new.las", "--keep", "water").status == 2


def test_keep_needs_labels_and_an_output_that_can_hold_them(pcnet, survey):
    np.savetxt("bare.xyz", xyz := survey[0].xyz[:5000], "%.2f")
    assert "no labels to keep" in pcnet("predict", "bare.xyz", "-o", "out.ply", "--keep", 2).err
    np.savetxt("own.txt", np.column_stack([xyz, np.full(5000, 300)]), "%.2f", header="x y z label", comments="")
    assert "cannot hold class code 300" in pcnet("predict", "own.txt", "-o", "out.las", "--keep", 300, "--force").err
    pcnet("predict", "own.txt", "-o", "out.ply", "--keep", 300, "--force")
    assert set(plyfile.PlyData.read("out.ply")["vertex"]["scalar_classification"]) == {300}


def test_a_tile_that_is_replaced_meanwhile_is_not_read_by_its_old_header(pcnet, survey, tiles, monkeypatch):
    def replace_tile(*_):
        survey[0].write(TILES / "t_1_1.laz")

    monkeypatch.setattr("pcnet_cli.engine.labelling.tiles.note_units", replace_tile)
    assert "changed" in pcnet("predict", TILES, "-o", OUT, "--json").json()["failed"][str(TILES / "t_1_1.laz")]
    assert not (OUT / "t_1_1.laz").exists()


def test_a_file_that_appears_during_the_writing_is_not_replaced(pcnet, tiles, monkeypatch):
    paired_with, target = Labelling.paired_with, Path("out.laz")

    def intruding(job, chunks):
        target.write_text("another's")
        return paired_with(job, chunks)

    monkeypatch.setattr(Labelling, "paired_with", intruding)
    assert pcnet("predict", TILES / "t_0_0.laz", "-o", target).status == 1
    assert target.read_text() == "another's"


def test_a_seam_is_named_also_when_a_newer_run_has_to_be_ruled_out_first(pcnet, tiles, trained):
    pcnet("predict", TILES / "t_0_0.laz", "-o", f"{OUT}/")
    done = pcnet("predict", TILES, "-o", OUT, "--workdir", trained.root)
    assert f"a seam may show: {OUT / 't_0_0.laz'}" in done.err

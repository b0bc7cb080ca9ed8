import os

import laspy
import numpy as np
import plyfile
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli.classes import Classes
from pcnet_cli.datasets.excerpt import Excerpt
from pcnet_cli.datasets.kind import Blocks
from pcnet_cli.datasets.opening import open_dataset
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.datasets.prepare_scans import parse_blocks
from pcnet_cli.datasets.sampler import BlockSampler
from pcnet_cli.datasets.splits import SPLITS
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints
from pcnet_cli.models.recipes import load_recipe
from pcnet_cli.models.settings import Sampling
from pcnet_cli.workspace import Workspace
from tests.scenes import write_scene


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "work")


@pytest.fixture
def source(tmp_path):
    for seed, name in enumerate(["train/a.las", "train/deep/a.LAZ", "Test/c.las"]):
        write_scene(tmp_path / "survey" / name, seed, codes=(2, 3, 5, 9, 7))
    return tmp_path / "survey"


def files_in(dataset, split, test=None):
    return {dataset.manifest.files[dataset.scans.index(part.scan)].name for part in dataset.split(split, test)}


def test_every_listed_point_is_in_exactly_one_split(workspace, source):
    dataset = prepare(workspace, "scans", source, classes=Classes.parse("ground=2 plants=5,3"))
    codes = np.concatenate([laspy.read(path).classification for path in source.rglob("*.*")])
    counts = [dataset.count_per_class(dataset.split(split)) for split in SPLITS]
    assert sum(counts).tolist() == [(codes == 2).sum(), np.isin(codes, (3, 5)).sum()]
    assert np.all(counts)
    assert files_in(dataset, "test") == {"Test/c.las"}


def test_default_classes_are_the_codes_that_occur_less_noise(workspace, source):
    assert prepare(workspace, "scans", source).classes.names == ("ground", "low vegetation", "high vegetation", "water")


def test_a_val_folder_is_the_validation_split(workspace, source):
    write_scene(source / "val" / "v.las", seed=9)
    assert files_in(prepare(workspace, "scans", source), "val") == {"val/v.las"}


def test_of_many_scans_whole_ones_are_held_out(workspace, tmp_path):
    for seed in range(20):
        write_scene(tmp_path / "many" / f"{seed}.las", seed, points=300)
    dataset = prepare(workspace, "scans", tmp_path / "many")
    assert len(files_in(dataset, "val")) == 3
    assert not files_in(dataset, "val") & files_in(dataset, "train")


def test_a_pattern_picks_the_test_files_at_prepare_or_later(workspace, source):
    assert files_in(prepare(workspace, "scans", source, test="deep"), "test") == {"train/deep/a.LAZ"}
    dataset = prepare(workspace, "scans", source)
    assert files_in(dataset, "test", "*/a.las") == {"train/a.las"}
    assert files_in(dataset, "train", "*/a.las") == {"train/deep/a.LAZ", "Test/c.las"}
    with pytest.raises(InputError, match="matches no file"):
        dataset.split("test", "z*")


def places(excerpt, rows):
    return zip(*(excerpt[axis][rows] for axis in "xyz"), strict=True)


def test_training_blocks_carry_no_label_of_a_validation_point_and_are_repeatable(workspace, source):
    dataset = prepare(workspace, "scans", source)
    sampling = Sampling(core=dataset.manifest.block, voxel=0.001, features=("xyz",))
    sampler = BlockSampler(
        dataset.split("train"),
        dataset.classes,
        sampling,
        load_recipe("psicnn", "tuned", "scans", "segmentation"),
        seed=0,
    )
    held_out = {
        place
        for part in dataset.split("val")
        for excerpt in Excerpt.all_of(part.scan)
        for place in places(excerpt, part.holds(excerpt, slice(None)))
    }
    seen, taught = set(), set()
    for step in range(40):
        block, labels = sampler.draw(step, 0)
        seen.update(places(block.excerpt, block.rows))
        taught.update(places(block.excerpt, block.rows[labels[block.voxels] >= 0]))
    assert seen & held_out and taught and not taught & held_out
    assert sampler.draw(3, 1)[0].points.equal(sampler.draw(3, 1)[0].points)
    assert not sampler.draw(3, 1)[0].points.equal(sampler.draw(3, 2)[0].points)


def test_nothing_is_replaced(workspace, source):
    assert [prepare(workspace, "scans", source).name for _ in range(2)] == ["survey", "survey-2"]
    with pytest.raises(InputError, match="exists"):
        prepare(workspace, "scans", source, name="survey")
    with pytest.raises(InputError, match="cannot name"):
        prepare(workspace, "scans", source, name="../outside")


def test_a_copy_of_a_test_file_among_the_training_files_is_refused(workspace, source):
    laspy.read(source / "Test/c.las").write(source / "train/copy.laz")
    with pytest.raises(InputError, match="same scan in two splits"):
        prepare(workspace, "scans", source)


def test_an_edited_source_is_noticed_and_a_touched_or_missing_one_is_no_fault(workspace, source):
    dataset = prepare(workspace, "scans", source)
    os.utime(source / "train/a.las", (0, 0))
    (source / "Test/c.las").unlink()
    dataset.require_current()
    write_scene(source / "train/a.las", seed=5)
    with pytest.raises(InputError, match="has changed"):
        dataset.require_current()


def test_a_damaged_or_newer_dataset_is_refused(workspace, source):
    folder = prepare(workspace, "scans", source).folder
    os.truncate(folder / "z.bin", 800)
    with pytest.raises(InputError, match="damaged"):
        open_dataset(folder)
    (folder / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format version 99"):
        open_dataset(folder)


def test_a_linked_folder_is_read_and_a_circle_of_links_is_not(workspace, source, tmp_path):
    (source / "val").symlink_to(write_scene(tmp_path / "elsewhere" / "v.las", seed=9).parent)
    (source / "train" / "up").symlink_to(source)
    dataset = prepare(workspace, "scans", source)
    assert (files_in(dataset, "val"), len(dataset.scans)) == ({"val/v.las"}, 4)


def write_ply(path, labels):
    xyz = np.random.default_rng(0).uniform(0, 20, (len(labels), 3))
    vertices = np.rec.fromarrays([*xyz.T, np.float32(labels)], names="x,y,z,scalar_Classification")
    plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).write(path)
    return path


def test_0_and_7_are_classes_in_ply_but_unclear_beside_las(workspace, source):
    ply = write_ply(source / "train" / "p.ply", [0, 7, 300] * 500)
    assert prepare(workspace, "scans", ply).classes.listed_codes == (0, 7, 300)
    with pytest.raises(InputError, match="code 7 means no class"):
        prepare(workspace, "scans", source)
    write_ply(ply, [0] * 1500)
    with pytest.raises(InputError, match="no labels"):
        prepare(workspace, "scans", source)


def test_a_raw_tile_is_no_example_of_other_unless_the_codes_are_ones_own(workspace, source):
    write_scene(source / "train" / "raw.las", seed=9, codes=(1,))
    with pytest.raises(InputError, match=r"raw\.las has no labels"):
        prepare(workspace, "scans", source, classes=Classes.parse("other=1 ground=2 building=6"))
    dataset = prepare(workspace, "scans", source, classes=Classes.parse("ceiling=0 floor=1 wall=2 table=6"))
    assert any("raw" in file.name for file in dataset.manifest.files)


def test_units_are_converted(workspace, source):
    metres, feet = (prepare(workspace, "scans", source, hints=Hints((unit, unit))).manifest for unit in (1, 0.3048))
    assert feet.extent == pytest.approx(0.3048 * metres.extent)


def test_a_rare_class_is_drawn_far_more_often_than_it_occurs(workspace, tmp_path):
    scan = laspy.read(write_scene(tmp_path / "data/train/a.las", codes=(2,), points=20_000, side=100))
    scan.classification[(scan.x < 500_005) & (scan.y < 5_400_005)] = 6
    scan.write(tmp_path / "data/train/a.las")
    write_scene(tmp_path / "data/val/b.las")
    dataset = prepare(workspace, "scans", tmp_path / "data", blocks=Blocks(10))

    def share_of_blocks_with_it(*changes):
        recipe, sampling = (
            load_recipe("psicnn", "tuned", "scans", "segmentation", changes),
            Sampling(core=10, voxel=1, features=("xyz",)),
        )
        sampler = BlockSampler(dataset.split("train"), dataset.classes, sampling, recipe, seed=0)
        return np.mean([1 in sampler.draw(step, 0)[1] for step in range(60)])

    assert share_of_blocks_with_it() > 0.3 > 0.1 > share_of_blocks_with_it("balance=0")


def test_gaps_in_colour_and_classes_are_reported(workspace, tmp_path, caplog):
    write_scene(tmp_path / "survey/train/coloured.las", red=900, classification=[9] + [2, 6] * 1499 + [2])
    write_scene(tmp_path / "survey/train/plain.las", 1, codes=(2, 5))
    write_scene(tmp_path / "survey/val/a.las", 2, codes=(2, 6, 17), red=900)
    prepare(workspace, "scans", tmp_path / "survey")
    assert "1 of 3 files have no colour: train/plain.las" in caplog.text
    for gap in ("'water' is rare", "'bridge deck' has no training", "'high vegetation' has no validation"):
        assert gap in caplog.text


centimetres = st.integers(10, 100_000).map(lambda size: size / 100)


@given(centimetres, st.none() | centimetres, st.sampled_from(["x", "X", " × "]))
def test_block_sizes_read_back(side, height, times):
    assert parse_blocks(times.join(f"{size:g}" for size in (side, side, height) if size)) == Blocks(side, height)


@given(st.text(max_size=8) | st.lists(st.text("0159.-e²٣", max_size=4), max_size=3).map(lambda s: "x".join(s[:1] + s)))
def test_any_blocks_are_of_a_usable_size_or_refused(text):
    try:
        blocks = parse_blocks(text)
    except InputError as error:
        assert repr(text) in str(error)
    else:
        assert 0.1 <= blocks.side <= 1000 and (blocks.height is None or 0.1 <= blocks.height <= 1000)

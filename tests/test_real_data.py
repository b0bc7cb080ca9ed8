"""Real scans. These run when PCNET_DATA names a folder with `lidarhd`, `airborne` and `formats`."""

import laspy
import numpy as np

CLASSES = "other=1 ground=2 vegetation=5,3,4 building=6"
HELD_OUT = "urban_77055_627760.laz"


def test_a_short_training_labels_a_town_tile_that_it_has_not_seen(pcnet, real_data):
    source = real_data / "lidarhd" / "train"
    assert pcnet("prepare", "scans", source, "--classes", CLASSES, "--test", HELD_OUT).status == 0
    assert pcnet("train", "psicnn", "--epochs", 15).status == 0
    scores = pcnet("eval", "--json").json()
    assert all(scores["classes"][name]["iou"] > 0.7 for name in ("ground", "vegetation", "building"))

    pcnet("predict", source / HELD_OUT, "-o", "out.laz")
    before, after = laspy.read(source / HELD_OUT), laspy.read("out.laz")
    untouched = set(before.point_format.dimension_names) - {"classification"}
    assert all(np.array_equal(before[name], after[name]) for name in untouched)
    compared = pcnet("eval", "--truth", source / HELD_OUT, "--predicted", "out.laz", "--classes", CLASSES, "--json")
    assert compared.json()["classes"] == scores["classes"]


def test_the_bundled_model_labels_a_scan_in_feet_from_a_country_that_it_has_not_seen(pcnet, real_data):
    source = real_data / "formats" / "las" / "autzen_trim.laz"
    assert pcnet("predict", source, "-o", "out.laz").status == 0
    true, found = (np.asarray(laspy.read(path).classification) for path in (source, "out.laz"))
    assert (found[true == 2] == 2).mean() > 0.95 and (found == 5).mean() > 0.1


def test_the_bundled_model_calls_trees_vegetation_in_a_source_that_mixes_them_with_other(pcnet, real_data):
    source = real_data / "airborne" / "ahn" / "delft_2.laz"
    assert pcnet("predict", source, "-o", "out.laz").status == 0
    scan, found = laspy.read(source), np.asarray(laspy.read("out.laz").classification)
    assert (found[(scan.classification == 1) & (scan.z > 8)] == 5).mean() > 0.95

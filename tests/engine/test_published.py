from types import SimpleNamespace as Stub

import pytest

from pcnet_cli.engine.scoring.evaluation import Exam
from pcnet_cli.engine.scoring.published import published
from tests.scenes import whole_shapes

ROOMS = {"Area_1": 44, "Area_2": 40, "Area_3": 23, "Area_4": 49, "Area_5": 68, "Area_6": 48}


def exam(network, kind, names, splits, follows_paper=True, split="test"):
    manifest = Stub(kind=kind, is_sample=False, files=[Stub(name=name) for name in names], splits=lambda test: splits)
    card = Stub(network=network, sampling=whole_shapes(), follows_paper=follows_paper, trained_on=Stub(fingerprint=1))
    return Exam(Stub(card=card), Stub(manifest=manifest, fingerprint=1), split, [], None)


def modelnet(network, train=9840, test=2468, **changes):
    return [exam(network, "modelnet40", [], ["train"] * train + ["test"] * test, **changes)]


def fold(area):
    names = [f"{name}/room_{number}" for name, rooms in ROOMS.items() for number in range(rooms)]
    return exam("acnn", "s3dis", names, ["test" if name.startswith(area) else "train" for name in names])


@pytest.mark.parametrize(
    ("exams", "votes", "accuracy", "difference"),
    [
        (modelnet("acnn"), 12, 0.926, None),
        (modelnet("acnn"), 1, 0.926, "12 votes"),
        (modelnet("acnn", test=2467), 12, 0.926, "whole splits"),
        (modelnet("acnn", train=5000), 12, 0.926, "whole splits"),
        (modelnet("acnn", follows_paper=False), 12, 0.926, "recipe"),
        (modelnet("acnn", split="val"), 12, 0.926, "val split"),
        (modelnet("psicnn"), 1, 0.92, "10,000 points"),
        ([fold(area) for area in ROOMS], 1, 0.873, None),
        ([fold("Area_5")], 1, 0.855, None),
        ([fold("Area_6")], 1, 0.873, "six folds"),
        ([fold("Area_5")] * 6, 1, 0.873, "six folds"),
        ([exam("acnn", "scannet", [], ["train"] * 1201 + ["test"] * 312)], 1, 0.854, "voxels"),
    ],
)
def test_a_score_is_comparable_only_under_the_papers_own_protocol(exams, votes, accuracy, difference):
    found = published(exams, votes)
    assert (found["overall_accuracy"], found["comparable"]) == (accuracy, difference is None)
    assert difference is None or difference in found["differences"][-1]


def test_a_pair_that_no_paper_has_gets_no_figure():
    assert published([exam("psicnn", "s3dis", [], [])], 1) is None

import numpy as np
import pytest

from pcnet_cli.classes import Category, Classes
from pcnet_cli.engine.scoring.scores import Confusion, PartConfusion


def test_scores_of_a_case_worked_out_on_paper():
    confusion = Confusion(Classes.parse("a=1 b=2,3 absent=4"))
    confusion.add(np.array([1, 1, 1, 1, 2, 3, 9]), np.array([1, 1, 4, 77, 3, 1, 1]))
    scores = confusion.scores()
    assert (scores["points"], scores["overall_accuracy"], scores["mean_class_accuracy"]) == (6, 0.5, 0.5)
    assert [row["iou"] for row in scores["classes"].values()] == [0.4, 0.5, None]
    assert scores["mean_iou"] == pytest.approx(0.45)


def test_a_shape_scores_the_mean_over_all_parts_of_its_category_and_one_for_a_part_rightly_absent():
    categories = Category("cup", (0, 1, 2)), Category("hat", (3, 4)), Category("bag", (5,))
    tally = PartConfusion(Classes.of_codes(range(6), asprs=False), categories)
    tally.add_shape("cup", np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]))
    tally.add_shape("cup", np.array([0, 0]), np.array([0, 2]))
    tally.add_shape("hat", np.array([3, 4]), np.array([4, 3]))
    first, second = (1 / 2 + 2 / 3 + 1) / 3, (1 / 2 + 1 + 0) / 3
    scores = tally.scores()
    assert scores["instance_iou"] == pytest.approx((first + second + 0) / 3)
    assert scores["category_iou"] == pytest.approx(((first + second) / 2 + 0) / 2)
    assert list(scores["categories"]) == ["cup", "hat"]

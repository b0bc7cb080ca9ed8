import numpy as np
import pytest

from pcnet_cli.classes import Classes
from pcnet_cli.engine.scores import Confusion


def test_scores_of_a_case_worked_out_on_paper():
    confusion = Confusion(Classes.parse("a=1 b=2,3 absent=4"))
    confusion.add(np.array([1, 1, 1, 1, 2, 3, 9]), np.array([1, 1, 4, 77, 3, 1, 1]))
    scores = confusion.scores()
    assert (scores["points"], scores["overall_accuracy"], scores["mean_class_accuracy"]) == (6, 0.5, 0.5)
    assert [row["iou"] for row in scores["classes"].values()] == [0.4, 0.5, None]
    assert scores["mean_iou"] == pytest.approx(0.45)

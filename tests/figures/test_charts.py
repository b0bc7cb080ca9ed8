import numpy as np
import pytest
from matplotlib.image import imread

from pcnet_cli.figures.canvas import shortened
from pcnet_cli.figures.confusion import save_confusion
from pcnet_cli.figures.curves import save_curves

pytestmark = pytest.mark.filterwarnings("error")

HEADER = "step,epoch,seconds,learning_rate,loss,validation\n"
AWKWARD = ["$\\frac{$", "_hidden", "建物 ก \U0001f3e0", "undecodable \udcff", "long " * 200]


def test_curves_show_each_column_and_mark_the_best_score(tmp_path, drawn):
    log = tmp_path / "metrics.csv"
    log.write_text(HEADER + "1,1,5,0.1,2,0.5\n2,2,9,0.2,1.5,\n3,3,14,0.1,1,0.75\n4,4,19,0.01,nan,0.7\n")
    save_curves(log, tmp_path / "curves.png", AWKWARD[0], metric="mIoU")
    loss, score, rate = drawn[0].axes
    assert loss.lines[0].get_xydata()[:3].tolist() == [[1, 2], [2, 1.5], [3, 1]]
    assert [line.get_xydata().tolist() for line in score.lines] == [[[1, 0.5], [3, 0.75], [4, 0.7]], [[3, 0.75]]]
    assert score.get_ylabel() == "Validation mIoU"
    assert rate.lines[0].get_ydata().tolist() == [0.1, 0.2, 0.1, 0.01]


def test_of_equal_scores_the_one_whose_weights_are_kept_is_marked(tmp_path, drawn):
    (tmp_path / "metrics.csv").write_text(HEADER + "1,1,5,0.1,2,1\n2,2,9,0.2,1.5,1\n3,3,14,0.1,1,0.75\n")
    save_curves(tmp_path / "metrics.csv", tmp_path / "curves.png", "run")
    assert drawn[0].axes[1].lines[1].get_xydata().tolist() == [[2, 1]]


def test_one_row_without_validation_shows_as_a_dot(tmp_path, drawn):
    (tmp_path / "metrics.csv").write_text(HEADER + "1,0.5,5,0.1,2,\n")
    save_curves(tmp_path / "metrics.csv", tmp_path / "curves.png", "run", metric="accuracy")
    assert [panel.get_ylabel() for panel in drawn[0].axes] == ["Training loss", "Learning rate"]
    red, _, blue, _ = imread(tmp_path / "curves.png").T
    assert (blue - red > 0.5).any()


@pytest.mark.parametrize(
    ("unlisted", "columns", "cells"),
    [
        (0, ["a", "b"], {(0, 0): "75", (1, 0): "25"}),
        (4, ["a", "b", "(no class)"], {(0, 0): "38", (1, 0): "12", (2, 0): "50"}),
    ],
)
def test_confusion_rows_are_shares_of_the_true_class(tmp_path, drawn, unlisted, columns, cells):
    save_confusion(np.array([[3, 1, unlisted], [0, 0, 0]]), ["a", "b"], tmp_path / "matrix.png", "run")
    panel = drawn[0].axes[0]
    assert [label.get_text() for label in panel.get_xticklabels()] == columns
    assert {text.get_position(): text.get_text() for text in panel.texts} == cells


def test_a_matrix_of_many_classes_names_some_and_numbers_none(tmp_path, drawn):
    save_confusion(np.ones((256, 257), int) + 99 * np.eye(256, 257), list(map(str, range(256))), tmp_path / "m.png", "")
    panel = drawn[0].axes[0]
    assert [label.get_text() for label in panel.get_yticklabels()] == list(map(str, range(0, 256, 4)))
    assert not panel.texts


def test_awkward_names_stay_text_and_stay_in_the_picture(tmp_path, drawn):
    save_confusion(np.eye(5, 6, dtype=int), AWKWARD, tmp_path / "matrix.png", " ".join(AWKWARD))
    assert [label.get_text() for label in drawn[0].axes[0].get_yticklabels()][:3] == AWKWARD[:3]
    image = imread(tmp_path / "matrix.png")
    assert (image[:, (0, -1)] == 1).all() and (image[(0, -1), :] == 1).all()


def test_a_long_name_keeps_both_ends():
    assert shortened("survey\nof the north bank, tile 17", 12) == "survey…le 17"

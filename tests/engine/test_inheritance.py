import pytest
import torch

from pcnet_cli import read_cloud
from pcnet_cli.classes import Classes
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine.model import Model, load_model
from pcnet_cli.engine.scoring.evaluation import evaluate, set_exam
from pcnet_cli.engine.training import loop
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.resumption import resumed_run
from pcnet_cli.engine.training.runs import Request, new_run
from pcnet_cli.errors import InputError
from pcnet_cli.workspace import Workspace
from tests.scenes import TILE

CPU = torch.device("cpu")


@pytest.fixture
def workspace(tmp_path):
    prepare(Workspace(tmp_path), "scans", classes=Classes.parse("roofs=6 plants=3,4,5 soil=2 rest=1 boats=70"))
    return Workspace(tmp_path)


def request(*changes, **options):
    return Request(**{"network": "psiunet", "parent": "aerial", "epochs": 1, "changes": list(changes)} | options)


def test_a_child_starts_with_its_parents_sampling_credits_and_classes_in_its_own_order(workspace):
    run, parent = new_run(workspace, request()), load_model("aerial")
    assert (run.state.card.sampling, run.state.card.credits) == (parent.card.sampling, parent.card.credits)
    rows = run.tensors["weights/classifier.weight"]
    assert rows[:4].equal(parent.weights["classifier.weight"][[3, 2, 1, 0]]) and not rows[4].any()


def fine_tuned(workspace, device, *changes):
    """The run, its model, and what `eval` gives that on the validation split."""
    run = new_run(workspace, request(*changes))
    child = Model(Trainer(run, device).train(), device)
    score = evaluate([set_exam(workspace, child, split="val")]).scores()["mean_iou"]
    assert score == pytest.approx(child.card.validation_score, abs=1e-3)
    return run, child, score


def test_fine_tuning_that_goes_wrong_returns_the_parent_under_the_datasets_codes(workspace, device):
    (run, child, after), parent = fine_tuned(workspace, device, "learning_rate=0.9"), load_model("aerial")
    before = evaluate([set_exam(workspace, parent, split="val")]).scores()["mean_iou"]
    assert (after, run.state.parent_score) == pytest.approx((before, before), abs=1e-3)
    assert child.weights["classifier.weight"].equal(parent.weights["classifier.weight"])
    assert set(child.predict(read_cloud(TILE)).labels) == {1, 2, 3, 6}


def test_fine_tuning_learns_what_the_parent_gets_wrong(workspace, device):
    prepare(workspace, "scans", classes=Classes.parse("ground=2 building=5,3,4 vegetation=6"))
    run, _, after = fine_tuned(workspace, device, "learning_rate=0.01", "crop=2000")
    assert after > run.state.parent_score + 0.2


def test_a_resumed_child_ends_with_the_weights_of_an_unbroken_one(workspace, monkeypatch):
    def stop(status):
        if status.done >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    asked = request("crop=2000", "batch_size=8", "validation=false")
    with pytest.raises(KeyboardInterrupt):
        Trainer(new_run(workspace, asked), CPU).train(stop)
    resumed = Trainer(resumed_run(workspace, asked), CPU).train()
    assert resumed.read_bytes() == Trainer(new_run(workspace, asked), CPU).train().read_bytes()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (request(network="acnn"), "pcnet train psiunet --from aerial"),
        (request("widths=8,8"), "has the widths of aerial"),
        (request("voxel=1"), "has the voxel of aerial"),
        (request(parent="nothing"), "no model named 'nothing'"),
    ],
)
def test_what_cannot_be_inherited_is_refused_before_the_run_has_a_folder(workspace, asked, message):
    with pytest.raises(InputError, match=message):
        new_run(workspace, asked)
    assert not workspace.runs.folder.exists()


@pytest.mark.parametrize(("kind", "message"), [("s3dis", "does not fit"), ("shapes", "datasets of scans")])
def test_an_airborne_model_is_no_start_for_rooms_or_shapes(workspace, kind, message):
    prepare(workspace, kind)
    with pytest.raises(InputError, match=message):
        new_run(workspace, request())

import copy
import csv
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from pcnet_cli.classes import Classes
from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine.forward import RULED_OUT
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.scoring.evaluation import evaluate, set_exam
from pcnet_cli.engine.training import loop
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.loss import cloud_iou_loss, labelling_loss
from pcnet_cli.engine.training.resumption import resumed_run
from pcnet_cli.engine.training.runs import Request, new_run
from pcnet_cli.errors import InputError
from pcnet_cli.workspace import Workspace

CPU = torch.device("cpu")
TINY = ["widths=8,8", "point_width=8", "head=8", "dropout=0.2", "voxel_spacings=4"]


@pytest.fixture
def workspace(trained, tmp_path):
    shutil.copytree(trained.datasets.folder, tmp_path / "datasets")
    return Workspace(tmp_path)


def request(**options):
    return Request(**{"network": "psicnn", "changes": TINY} | options)


def metrics_of(model):
    with model.with_name("metrics.csv").open() as file:
        return [(row["step"], row["learning_rate"], row["validation"]) for row in csv.DictReader(file)]


def stop_halfway(workspace, monkeypatch):
    def stop(status):
        if status.done >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        Trainer(new_run(workspace, request(epochs=3)), CPU).train(stop)


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(workspace, monkeypatch):
    stop_halfway(workspace, monkeypatch)
    run = resumed_run(workspace, Request(network="psicnn"))
    assert run.state.step > 0
    resumed = Trainer(run, CPU).train()
    assert resumed.read_bytes() == Trainer(new_run(workspace, request(epochs=3)), CPU).train().read_bytes()
    assert sorted(path.name for path in resumed.parent.iterdir()) == ["metrics.csv", "model.safetensors", "run.json"]
    assert metrics_of(resumed) == metrics_of(workspace.model("psicnn-2"))


def test_resuming_never_starts_over_silently(workspace, monkeypatch):
    stop_halfway(workspace, monkeypatch)
    with pytest.raises(InputError, match="epochs 3, not 4"):
        resumed_run(workspace, request(epochs=4))
    with pytest.raises(InputError, match="processes 1, not 2"):
        resumed_run(workspace, request(processes=2))
    with pytest.raises(InputError, match="not finished"):
        workspace.model("psicnn")
    os.truncate(workspace.runs.folder / "psicnn" / "checkpoint.safetensors", 3000)
    with pytest.raises(InputError, match="damaged"):
        resumed_run(workspace, request())


def test_resuming_takes_a_finished_run_only_for_the_command_that_made_it(workspace, caplog):
    Trainer(new_run(workspace, request(epochs=1)), CPU).train()
    assert resumed_run(workspace, request(epochs=1)).is_finished
    assert resumed_run(workspace, Request(network="psicnn")).is_finished
    with pytest.raises(InputError, match="epochs 1, not 2"):
        resumed_run(workspace, request(epochs=2), "psicnn")
    assert not caplog.text
    assert resumed_run(workspace, request()).folder.name == "psicnn-2"
    assert "'psicnn-2' starts from the beginning" in caplog.text


def test_resuming_passes_over_a_run_that_is_alive(workspace, monkeypatch):
    monkeypatch.setattr("pcnet_cli.workspace.CLAIM_SECONDS", 0)
    stopped, alive = new_run(workspace, request()), new_run(workspace, request())
    stopped.claim.close()
    with alive.claim, (resumed := resumed_run(workspace, request())).claim:
        assert resumed.folder == stopped.folder
        for name in (None, "psicnn", "psicnn-2"):
            with pytest.raises(InputError, match="Another command is training"):
                resumed_run(workspace, request(), name)
        assert resumed_run(workspace, request(seed=1)).folder.name == "psicnn-3"


@pytest.mark.parametrize(("minutes", "step_seconds"), [(1, 3), (None, 9)], ids=["asked for", "on a sample"])
def test_minutes_stretch_the_whole_schedule_over_the_budget(workspace, monkeypatch, minutes, step_seconds):
    clock, rates = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))
    trainer = Trainer(new_run(workspace, request(minutes=minutes)), CPU)

    def tick(status):
        rates.append(trainer.optimizer.param_groups[0]["lr"] / trainer.schedule.learning_rate)
        clock.now += step_seconds

    trainer.train(tick)
    assert len(rates) == 21
    assert max(rates) > 0.95 and rates[-2] < 0.06


def test_the_weights_kept_are_those_that_validated_best(workspace, monkeypatch):
    trainer, seen = Trainer(new_run(workspace, request(epochs=6)), CPU), []

    def second_is_best(network, card):
        seen.append(network.head[-1].weight.detach().clone())
        return 0.9 if len(seen) == 2 else 0.1

    monkeypatch.setattr(trainer.validator, "score", second_is_best)
    model = Model(trainer.train(), CPU)
    assert model.card.validation_score == 0.9
    assert [weight.equal(model.scorer.network.head[-1].weight) for weight in seen[:3]] == [False, True, False]


def test_the_validation_score_is_the_one_that_eval_gives(trained, model):
    scores = evaluate([set_exam(trained, model, split="val")]).scores()
    assert scores["mean_iou"] == pytest.approx(model.card.validation_score, abs=1e-3)


def test_the_loss_is_weighted_cross_entropy_plus_soft_iou():
    torch.manual_seed(0)
    logits, labels, weights = torch.randn(6, 3), torch.tensor([0, 1, -1, 1, 0, 0]), torch.tensor([1.0, 3.0, 9.0])
    entropy = torch.nn.functional.cross_entropy(logits, labels, weights, ignore_index=-1)
    torch.testing.assert_close(labelling_loss(logits, labels, weights, 0), entropy)
    p, known = logits.softmax(1), labels >= 0
    ious = [p[labels == c, c].sum() / ((labels == c).sum() + p[known & (labels != c), c].sum()) for c in (0, 1)]
    torch.testing.assert_close(labelling_loss(logits, labels, weights, 2), entropy + 2 * (1 - sum(ious) / 2))


def test_smoothing_is_torchs_and_spares_the_parts_that_are_ruled_out():
    torch.manual_seed(0)
    logits, labels = torch.randn(6, 3), torch.tensor([0, 1, -1, 1, 2, 0])
    expected = torch.nn.functional.cross_entropy(logits, labels, ignore_index=-1, label_smoothing=0.2)
    wider = torch.nn.functional.pad(logits, (0, 1), value=RULED_OUT)
    torch.testing.assert_close(labelling_loss(wider, labels, torch.ones(4), 0, 0.2), expected)


def test_the_loss_per_shape_counts_only_its_own_parts_and_punishes_one_that_it_lacks():
    found, labels = torch.tensor([0] * 15 + [1] * 5 + [2] * 4), torch.tensor([0] * 20 + [2] * 4)
    logits = 50.0 * torch.nn.functional.one_hot(found, 4)
    logits[:20, 2:] = logits[20:, :2] = RULED_OUT
    first, second = ((15 + 5) / (20 + 5) + (0 + 5) / (5 + 5)) / 2, 1
    assert cloud_iou_loss(logits, labels, torch.tensor([0, 20, 24])) == pytest.approx(1 - (first + second) / 2)


class NoStrayTensor(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        assert not getattr(result, "is_meta", False), f"{function} made a tensor without naming its device"
        return result


def test_a_training_step_makes_every_tensor_on_the_device_it_is_given(workspace):
    trainer = Trainer(new_run(workspace, request()), CPU)
    with torch.device("meta"), NoStrayTensor():
        assert trainer._step(*trainer._load(0)) > 0


def test_a_training_step_on_the_gpu_matches_the_cpu(workspace, device):
    if device.type != "cuda":
        pytest.skip("needs --device cuda")
    trainers = [Trainer(new_run(workspace, request(changes=[])), place) for place in (CPU, device)]
    losses = [trainer._step(*trainer._load(0)) for trainer in trainers]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    cpu, gpu = (torch.cat([p.grad.flatten().cpu() for p in trainer.network.parameters()]) for trainer in trainers)
    assert (gpu - cpu).norm() / cpu.norm() < 1e-2


def test_after_one_step_a_network_predicts_with_that_batchs_statistics(workspace):
    trainer = Trainer(new_run(workspace, request(changes=[*TINY, "dropout=0", "learning_rate=1e-12"])), CPU)
    batch, structure, labels = trainer._load(0)
    trainer._step(batch, structure, labels)
    learnt = copy.deepcopy(trainer.network).eval()(batch, structure)
    torch.testing.assert_close(learnt, trainer.network(batch, structure), atol=0.02, rtol=0)


def test_a_stepped_rate_halves_on_time(workspace):
    trainer = Trainer(new_run(workspace, request(changes=[*TINY, "decay_interval=16", "learning_rate=0.004"])), CPU)
    rates = []
    for trainer.state.step in (0, 1, 2, 4, 1000):
        rates.append(trainer._learning_rate())
    assert rates == [0.004, 0.004, 0.002, 0.001, 1e-5]


def test_a_run_that_diverges_says_so_and_leaves_no_model(workspace):
    with pytest.raises(InputError, match="diverged"):
        Trainer(new_run(workspace, request(epochs=3, changes=[*TINY, "learning_rate=1e30"])), CPU).train()
    assert not workspace.runs.holding("model.safetensors")


def test_scoring_a_scan_that_was_trained_on_is_pointed_out(workspace, model, caplog):
    set_exam(workspace, model)
    set_exam(workspace, model, split="val")
    assert not caplog.text
    set_exam(workspace, model, prepare(workspace, "scans", test="village_1*").name)
    assert "learnt from 1 of these 1 scans" in caplog.text


def test_a_label_for_a_set_of_classes_asks_only_that_their_sum_be_high():
    torch.manual_seed(0)
    logits, classes = torch.randn(4, 3, requires_grad=True), Classes.parse("a=1 b=2 c=3 a|c=9")
    labels = torch.from_numpy(classes.targets_of(np.array([9, 2, 7, 9])))
    loss = labelling_loss(logits, labels, torch.ones(3), 0, allowed=torch.from_numpy(classes.allowed))
    p = logits.softmax(1)
    expected = -torch.stack([p[0, 0] + p[0, 2], p[1, 1], p[3, 0] + p[3, 2]]).log().mean()
    torch.testing.assert_close(*(torch.autograd.grad(value, logits) for value in (loss, expected)))


def test_the_iou_term_does_not_reward_giving_a_set_to_its_rarest_class():
    logits, classes = torch.randn(4, 2, requires_grad=True), Classes.parse("a=1 b=2 a|b=9")
    loss = labelling_loss(logits, torch.tensor([0, 1, 1, 2]), torch.ones(2), 1, allowed=torch.tensor(classes.allowed))
    assert torch.autograd.grad(loss, logits)[0][3].abs().max() < 1e-6


def test_metrics_that_a_spreadsheet_holds_do_not_stop_a_training(workspace, monkeypatch, caplog):
    def replace(path, target):
        if target.name == "metrics.csv":
            raise PermissionError(13, "Access is denied")
        os.replace(path, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", replace)
    assert Trainer(new_run(workspace, request(epochs=1)), CPU).train().exists()
    assert "no program has it open" in caplog.text

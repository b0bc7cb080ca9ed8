import pytest
import torch

from pcnet_cli.batch import Batch
from pcnet_cli.models.psicnn import PsiCNN, PsiShape
from pcnet_cli.models.recipes import load_recipe
from pcnet_cli.models.settings import Sampling, Task
from pcnet_cli.nn.layers import for_inference
from tests.reference import psicnn as reference

SMALL = {"point_width": 4, "widths": (5, 6, 7), "head": (8, 6)}
SAMPLING = Sampling(core=1, voxel=0.25, features=())
VARIANTS = {
    "classifier": (Task.CLASSIFICATION, {}),
    "published segmenter": (Task.SEGMENTATION, {}),
    "tuned segmenter": (Task.SEGMENTATION, {"shared_weight": True, "leaf_voxels": 2}),
}


@pytest.mark.parametrize(
    ("kind", "task", "features", "classes", "parameters"),
    [
        ("modelnet40", Task.CLASSIFICATION, 3, 40, 2_966_952),
        ("modelnet10", Task.CLASSIFICATION, 3, 10, 2_959_242),
        ("shapenet", Task.SEGMENTATION, 3, 50, 26_391_474),
        ("ruemonge", Task.SEGMENTATION, 6, 7, 7_055_047),
    ],
)
def test_published_networks_have_the_published_size(kind, task, features, classes, parameters):
    network = PsiCNN(PsiShape(**load_recipe("psicnn", "paper", kind, task).network), task, features, classes, None)
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters


@pytest.fixture
def batch(device):
    torch.manual_seed(0)
    points = torch.randint(-512, 512, (101, 3), device=device) / 256  # sums of these are exact
    return Batch(points, torch.randn(101, 2, device=device), torch.tensor([0, 60, 61, 101], device=device))


@pytest.fixture(params=VARIANTS)
def network(request, batch):
    task, changes = VARIANTS[request.param]
    network = PsiCNN(PsiShape(**SMALL, **changes), task, 2, 3, SAMPLING).to(batch.points.device)
    for _ in range(3):  # moves the batch norms away from the identity
        logits(network, batch)
    return network.eval()


def logits(network, batch):
    return network(batch, network.structure(batch))


def test_the_savings_leave_the_function_and_its_gradient_unchanged(network, batch):
    fast, naive = logits(network, batch), reference.forward(network, batch)
    torch.testing.assert_close(fast, naive)
    gradients = (torch.autograd.grad(result.square().sum(), list(network.parameters())) for result in (fast, naive))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_folding_batch_norm_leaves_the_function_unchanged(network, batch):
    folded = for_inference(network)
    assert not any(isinstance(module, torch.nn.BatchNorm1d) for module in folded.modules())
    torch.testing.assert_close(logits(folded, batch), logits(network, batch))


def test_point_order_changes_nothing(network, batch):
    order = torch.cat([torch.randperm(60), torch.arange(60, 101)]).to(batch.points.device)
    shuffled = logits(network, Batch(batch.points[order], batch.features[order], batch.row_splits))
    torch.testing.assert_close(shuffled, logits(network, batch)[slice(None) if network.classifies else order])


def test_translation_changes_nothing(network, batch):
    moved = Batch(batch.points + batch.points.new_tensor([2, -4, 6]), batch.features, batch.row_splits)
    torch.testing.assert_close(logits(network, moved), logits(network, batch))


def test_a_cloud_does_not_depend_on_the_rest_of_its_batch(network, batch):
    alone = logits(network, Batch(batch.points[:60], batch.features[:60], batch.row_splits[:2]))
    torch.testing.assert_close(alone, logits(network, batch)[: len(alone)])


def test_a_single_point_trains(network, batch):
    single = Batch(batch.points[:1], batch.features[:1], batch.row_splits.new_tensor([0, 1]))
    logits(network.train(), single).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())

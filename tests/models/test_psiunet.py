import pytest
import torch

from pcnet_cli.batch import Batch
from pcnet_cli.models.psiunet import PsiUNet, UNetShape
from pcnet_cli.models.settings import Sampling, Task
from pcnet_cli.nn import depthwise, tall
from pcnet_cli.nn.layers import for_inference
from tests.reference import stencils as reference

SMALL = UNetShape(point_width=4, widths=(5, 6, 7), depths=(2,))


@pytest.fixture
def batch(device):
    torch.manual_seed(0)
    points = torch.randint(-512, 512, (101, 3), device=device) / 256  # sums of these are exact
    return Batch(points, torch.randn(101, 2, device=device), torch.tensor([0, 60, 61, 101], device=device))


@pytest.fixture(params=[Task.SEGMENTATION, Task.CLASSIFICATION])
def network(request, batch):
    network = PsiUNet(SMALL, request.param, 2, 3, Sampling(core=1, voxel=0.25, features=())).to(batch.points.device)
    for _ in range(3):  # moves the batch norms away from the identity
        logits(network, batch)
    return network.eval()


def logits(network, batch):
    return network(batch, network.structure(batch))


def test_the_kernels_give_the_function_and_the_gradient_of_plain_torch(network, batch, monkeypatch):
    def plain(layer, values, links):
        edges = reference.edges_of(links.forward)
        return reference.convolve(values, layer.taps.view(layer.bins, -1), edges, len(links.forward))

    monkeypatch.setattr(tall, "HAS_WIDE_VECTORS", True)
    fast = logits(network, batch)
    monkeypatch.setattr(tall, "HAS_WIDE_VECTORS", False)
    monkeypatch.setattr(depthwise.DepthwiseConv, "forward", plain)
    naive = logits(network, batch)
    torch.testing.assert_close(fast, naive)
    gradients = (torch.autograd.grad(result.square().sum(), list(network.parameters())) for result in (fast, naive))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("with_kernel", [True, False])
def test_folding_leaves_the_function_and_the_gradient_of_its_input_unchanged(network, batch, monkeypatch, with_kernel):
    monkeypatch.setattr(tall, "HAS_WIDE_VECTORS", with_kernel)
    batch.features.requires_grad_()
    results = logits(for_inference(network), batch), logits(network, batch)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.sum(), batch.features) for result in results))


def test_point_order_and_a_shift_by_whole_roots_change_nothing(network, batch):
    order = torch.cat([torch.randperm(60), torch.arange(60, 101)]).to(batch.points.device)
    moved = Batch(batch.points[order] + batch.points.new_tensor([2, -4, 6]), batch.features[order], batch.row_splits)
    expected = logits(network, batch)[slice(None) if network.classifies else order]
    torch.testing.assert_close(logits(network, moved), expected)


def test_a_cloud_does_not_depend_on_the_rest_of_its_batch(network, batch):
    alone = logits(network, Batch(batch.points[:60], batch.features[:60], batch.row_splits[:2]))
    torch.testing.assert_close(alone, logits(network, batch)[: len(alone)])


def test_torchs_own_products_may_be_in_bfloat16(network, batch, monkeypatch):
    monkeypatch.setattr(tall, "HAS_WIDE_VECTORS", False)
    with torch.autocast(batch.points.device.type, torch.bfloat16):
        rounded = logits(network, batch)
    torch.testing.assert_close(rounded.float(), logits(network, batch), atol=0.1, rtol=0.1)
    rounded.sum().backward()


def test_a_single_point_trains(network, batch):
    single = Batch(batch.points[:1], batch.features[:1], batch.row_splits.new_tensor([0, 1]))
    logits(network.train(), single).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())

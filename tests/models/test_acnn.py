import pytest
import torch
from torch.nn.functional import linear

from pcnet_cli.batch import Batch
from pcnet_cli.models.acnn import ACNN, AnnularShape
from pcnet_cli.models.recipes import load_recipe
from pcnet_cli.models.settings import Sampling, Task
from pcnet_cli.nn.layers import for_inference
from tests.reference import acnn as reference
from tests.scenes import whole_shapes

SMALL = {"centres": (64, 16), "width": 4, "global_widths": (8,), "point_widths": (5, 6), "head": (8,), "scale": 2}


def size_of(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize(
    ("kind", "task", "features", "classes", "parameters"),
    [
        ("modelnet40", Task.CLASSIFICATION, 0, 40, 1_774_792),
        ("modelnet10", Task.CLASSIFICATION, 0, 10, 1_767_082),
        ("shapenet", Task.PARTS, 3, 50, 1_434_162),
        ("shapenet", Task.PARTS, 0, 50, 1_432_914),
        ("s3dis", Task.SEGMENTATION, 3, 13, 3_500_237),
    ],
)
def test_published_networks_have_the_published_size(kind, task, features, classes, parameters):
    shape = AnnularShape(**load_recipe("acnn", "paper", kind, task).network)
    assert size_of(ACNN(shape, task, features, classes, whole_shapes(16 * (task is Task.PARTS)))) == parameters


def test_the_plain_twin_is_the_same_size():
    assert size_of(reference.Classifier(40)) == 1_774_792


@pytest.fixture
def batch(device):
    torch.manual_seed(0)
    points = torch.randn(341, 3, device=device)
    splits, categories = torch.tensor([0, 300, 301, 341], device=device), torch.tensor([1, 0, 1], device=device)
    return Batch(points / points.norm(dim=1, keepdim=True), torch.randn(341, 2, device=device), splits, categories)


def build(batch, task=Task.SEGMENTATION, sampling=None, categories=0, **changes):
    torch.manual_seed(0)
    network = ACNN(AnnularShape(**SMALL | changes), task, 2, 3, sampling or whole_shapes(categories)).to(
        batch.points.device
    )
    logits(network, batch)  # moves the batch norms away from the identity
    return network.eval()


def logits(network, batch):
    return network(batch, network.structure(batch))


@pytest.mark.parametrize(("task", "rows"), [(Task.CLASSIFICATION, 1), (Task.SEGMENTATION, 300)])
def test_a_cloud_does_not_depend_on_its_batch_or_on_folding(batch, task, rows):
    network = build(batch, task, categories=2)
    alone = Batch(batch.points[:300], batch.features[:300], batch.row_splits[:2], batch.categories[:1])
    torch.testing.assert_close(logits(for_inference(network), alone), logits(network, batch)[:rows])


def test_every_weight_gets_a_gradient(batch):
    network = build(batch, categories=2)
    logits(network, batch).square().sum().backward()
    assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in network.parameters())


def test_projecting_before_upsampling_changes_nothing(batch):
    network = build(batch)
    layer, upsampling = network.decoder.first.layer, network.structure(batch).upsampling[0]
    coarse = torch.randn(upsampling.sources, 24, device=batch.points.device)
    plain = torch.cat([(coarse[upsampling.rows] * upsampling.weights[..., None]).sum(1), batch.features], 1)
    torch.testing.assert_close(layer(coarse, upsampling, batch.features), linear(plain, layer.weight, layer.bias))


def test_radii_follow_the_block_size(batch):
    small, large = (build(batch, sampling=Sampling(core=core, voxel=0.01, features=())) for core in (1, 32))
    large.load_state_dict(small.state_dict())
    enlarged = Batch(batch.points * 32, batch.features, batch.row_splits)
    torch.testing.assert_close(logits(large, enlarged), logits(small, batch))


def outer_ring(batch, **changes):
    """The members of the second layer's first outer ring, as offsets from their centre."""
    rings = build(batch, **changes).structure(batch).rings[1][1]
    return rings.offsets[: rings.loops.segments.splits[1]].unflatten(1, (-1, 3))


def test_each_ablation_removes_its_own_idea(batch):
    ring, unordered = outer_ring(batch)[:, 1].norm(dim=1), outer_ring(batch, ordered=False)[:, 1].norm(dim=1)
    assert ring.min() >= 0.3 and outer_ring(batch, overlap=True)[:, 1].norm(dim=1).min() == 0
    assert unordered.equal(ring.sort().values) and not unordered.equal(ring)
    assert outer_ring(batch, annular=False).shape == (len(ring), 1, 3)
    assert size_of(build(batch, annular=False)) < size_of(build(batch))

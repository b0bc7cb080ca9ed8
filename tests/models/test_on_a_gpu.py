"""Every network, for scans and for shapes, on a GPU beside the CPU."""

import copy

import pytest
import torch

from pcnet_cli.batch import Batch
from pcnet_cli.models import NETWORKS, network_named
from pcnet_cli.models.settings import ShapeSampling, Task


@pytest.fixture(params=NETWORKS)
def name(request, device):
    if device.type != "cuda":
        pytest.skip("needs --device cuda")
    return request.param


@pytest.fixture(params=[Task.CLASSIFICATION, Task.SEGMENTATION])
def network(request, name):
    torch.manual_seed(0)
    kind = network_named(name)
    return kind(kind.Shape(), request.param, 3, 5, ShapeSampling(points=3000)).eval()


def batch_on(device):
    generator = torch.Generator().manual_seed(0)
    clouds = [torch.randint(-256, 256, (size, 3), generator=generator) / 256 for size in (3000, 1, 700)]
    return Batch.pack(clouds, clouds, device)


def test_logits_and_gradients_match_the_cpus(network, device):
    found = []
    for place in (torch.device("cpu"), device):
        own, batch = copy.deepcopy(network).to(place), batch_on(place)
        (logits := own(batch, own.structure(batch))).square().mean().backward()
        found.append([logits.cpu(), torch.cat([weight.grad.flatten().cpu() for weight in own.parameters()])])
    assert all((gpu - cpu).norm() < 1e-3 * cpu.norm() for cpu, gpu in zip(*found, strict=True))


@pytest.mark.parametrize("bfloat16", [False, True])
def test_no_layer_waits_for_the_gpu(network, device, bfloat16):
    batch = batch_on(device)
    structure = network.to(device).train().structure(batch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16, bfloat16):
            logits = network(batch, structure)
        logits.float().square().mean().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(weight.grad.isfinite().all() for weight in network.parameters())

"""`--device` picks where the kernel and layer tests run: cpu, cuda, or the CUDA simulator."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings


def pytest_addoption(parser):
    parser.addoption("--device", choices=("cpu", "cuda", "simulator"), default="cpu")


def pytest_configure(config):
    simulated = config.getoption("--device") == "simulator"
    examples = 10 if simulated else 40
    settings.register_profile(
        "quick", derandomize=True, deadline=None, max_examples=examples, suppress_health_check=list(HealthCheck)
    )
    settings.load_profile("quick")
    if simulated:
        simulate_cuda()


def simulate_cuda():
    """Send CPU tensors through the CUDA drivers, with few threads, since each is a Python thread."""
    assert os.environ.get("NUMBA_ENABLE_CUDASIM") == "1", "the simulator needs NUMBA_ENABLE_CUDASIM=1"
    from pcnet_cli.kernels.backend import cpu, functions, gpu, shares

    functions.LANES = gpu.LANES = shares.LANES = 2
    gpu.BLOCK = 4

    def launch(body, layout, count, arguments):
        views = tuple(np.from_dlpack(a.detach()) if torch.is_tensor(a) else a for a in arguments)
        gpu.driver(body, layout)[gpu.block_count(count, layout), gpu.BLOCK](count, views)

    cpu.launch = launch


@pytest.fixture(scope="session")
def device(request):
    return torch.device("cuda" if request.config.getoption("--device") == "cuda" else "cpu")


@pytest.fixture(scope="session")
def real_data():
    if "PCNET_DATA" not in os.environ:
        pytest.skip("PCNET_DATA does not point at the real data")
    return Path(os.environ["PCNET_DATA"]).resolve()

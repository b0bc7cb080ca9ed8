"""`--device` picks where the kernel and layer tests run: cpu, cuda, or the CUDA simulator."""

import json
import os

# Before torch starts: threads that spin make the tests ten times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.runs import Request, new_run
from pcnet_cli.main import main
from pcnet_cli.workspace import Workspace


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
    from pcnet_cli.kernels.backend import cpu, functions, gpu, shares, simd

    functions.LANES = gpu.LANES = shares.LANES = simd.LANES = 2
    gpu.BLOCK, gpu.BIDDERS, gpu.HEAT = 4, 4, 2

    def launch(body, layout, count, arguments, is_large):
        views = tuple(np.from_dlpack(a.detach()) if torch.is_tensor(a) else a for a in arguments)
        gpu.driver(body, layout)[gpu.grid_of(count, layout)](count, views)

    cpu.launch = launch


@pytest.fixture(scope="session")
def device(request):
    return torch.device("cuda" if request.config.getoption("--device") == "cuda" else "cpu")


@pytest.fixture(scope="session")
def real_data():
    if "PCNET_DATA" not in os.environ:
        pytest.skip("PCNET_DATA does not point at the real data")
    return Path(os.environ["PCNET_DATA"]).resolve()


@pytest.fixture(scope="session")
def trained(tmp_path_factory, device):
    """A workspace with the bundled sample and a briefly trained run, `psicnn`. Tests leave it as it is."""
    workspace = Workspace(tmp_path_factory.mktemp("trained"))
    prepare(workspace, "scans")
    Trainer(new_run(workspace, Request(network="psicnn", epochs=25, changes=["batch_size=4"])), device).train()
    return workspace


@pytest.fixture(scope="session")
def model(trained, device):
    return Model(trained.model(), device)


@pytest.fixture
def pcnet(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and returns its exit status and output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PCNET_WORKDIR", raising=False)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err, json=lambda: json.loads(out))

    return run

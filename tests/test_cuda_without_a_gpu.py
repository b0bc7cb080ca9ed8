"""The CUDA path, as far as it goes without hardware: its logic in the simulator, its types through the compiler."""

import importlib
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from pcnet_cli import kernels
from pcnet_cli.kernels import (
    adjacency,
    bins,
    heights,
    products,
    sampling,
    segments,
    sorting,
    stencils,
    surfaces,
)
from pcnet_cli.kernels.backend import Kernel
from pcnet_cli.kernels.octree import segments_of

pathfinder = pytest.importorskip("cuda.pathfinder", reason="numba-cuda is not installed")

REGISTERS_PER_BLOCK = 2**16
MODULES = [importlib.import_module(m.name) for m in pkgutil.iter_modules(kernels.__path__, "pcnet_cli.kernels.")]
KERNELS = {value for module in MODULES for value in vars(module).values() if isinstance(value, Kernel)}


def use_every_kernel():
    points = torch.rand(50, 3)
    level = kernels.build_octree(points, 2).levels[0]
    kernels.spherical_bins(points, 1.0)
    surfaces.local_surfaces(points, 5)
    bins.child_bins(points, level)
    kernels.radius_neighbors(points, 0.1)
    kernels.ring_neighbors(points, kernels.estimate_normals(points), kernels.farthest_points(points, 5), 0.0, 0.5, 4)
    with mock.patch.object(sampling, "SMALL", 0):
        kernels.farthest_points(points.double(), 5)
    with mock.patch.object(sorting, "FEWEST_FOR_COUNTING", 0):
        sorting.sort_keys(level.parents, 8)
    around, weights = adjacency.adjacent_nodes(kernels.build_octree(points, 2))[0], torch.rand(27, 3)
    stencils.convolve_back(stencils.convolve(level.positions, weights, around), level.positions, weights, around)
    heights.heights_above(points, level.parents.int(), torch.rand(50, 2), weights[:2])
    products.outer_sum(products.product(points, weights[:3], points, None, 0.0), points)
    segments.invert(level.children)
    segments.segment_sum(points, segments_of(level))
    segments.spread(level.positions, segments_of(level))
    segments.spread_to_winners(*segments.segment_max(points, segments_of(level)), segments_of(level))


@pytest.fixture(scope="module")
def arguments_of():
    with mock.patch.object(Kernel, "__call__", autospec=True, side_effect=Kernel.__call__) as launch:
        use_every_kernel()
    return {
        call.args[0]: [np.float32(a) if isinstance(a, float) else a for a in call.args[2:]]
        for call in launch.call_args_list
    }


@pytest.mark.parametrize("kernel", sorted(KERNELS, key=lambda k: k.body.__name__), ids=lambda k: k.body.__name__)
def test_kernel_compiles_for_sm_90_without_doubles_or_spills(kernel, arguments_of, tmp_path):
    from pcnet_cli.kernels.backend import gpu

    threads, signature = (
        gpu.driver(kernel.body, kernel.layout).py_func,
        gpu.signature(tuple(map(gpu.kind_of, arguments_of[kernel]))),
    )
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=mock.Mock(compute_capability=(9, 0))):
        ptx, _ = gpu.cuda.compile_ptx(threads, signature, cc=(9, 0))
    (tmp_path / "kernel.ptx").write_text(ptx)
    command = [pathfinder.find_nvidia_binary_utility("ptxas"), "-arch=sm_90", "-v", "kernel.ptx", "-o", "kernel.cubin"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert kernel.body.__name__ == "_subtract" or not re.search(r"\.f64\b", ptx)  # that one centres float64 input
    if kernel.body.__name__ in (
        "_nearest",
        "_within",
        "_pick",
        "_pick_among_all",
    ):  # a fused product would break ties unlike the CPU
        assert "mul.rn.f32" in ptx and "fma.rn.f32" not in ptx
    assert not re.search(r"[1-9]\d* bytes (stack frame|spill)", report)
    assert int(re.search(r"Used (\d+) registers", report)[1]) * gpu.grid_of(1, kernel.layout)[1] <= REGISTERS_PER_BLOCK


def test_a_launch_hands_the_driver_the_tensors_own_memory_and_torchs_stream(monkeypatch):
    from numba.cuda import codegen, dispatcher

    from pcnet_cli.kernels.backend import gpu

    kernel, tensors, driver = segments._invert, [torch.arange(300), torch.arange(300)], mock.MagicMock()
    monkeypatch.setattr(gpu, "_compiled", gpu._compiled.__wrapped__)
    monkeypatch.setattr(gpu, "driver", gpu.driver.__wrapped__)
    monkeypatch.setattr(gpu, "_stream", lambda handle: f"stream {handle}")
    monkeypatch.setattr(torch.cuda, "device", mock.MagicMock())
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: mock.Mock(cuda_stream=7))
    monkeypatch.setattr(dispatcher.CUDADispatcher, "enable_caching", lambda self: None)
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: mock.Mock(compute_capability=(9, 0)))
    monkeypatch.setattr(codegen.CUDACodeLibrary, "get_cufunc", lambda self: driver)
    monkeypatch.setattr(codegen.CUDACodeLibrary, "_ensure_cc", lambda self, cc: (9, 0))
    monkeypatch.setattr(dispatcher, "launch", driver.launch)
    monkeypatch.setattr(dispatcher, "LaunchConfig", dict)

    gpu.launch(kernel.body, kernel.layout, 300, tensors, torch.device("cuda", 0))
    stream, config, _, count, *arguments = driver.launch.call_args.args
    assert (stream, config["grid"], count.value) == ("stream 7", (3, 1, 1), 300)
    assert all(tensor.data_ptr() in arguments for tensor in tensors)


def test_the_kernel_tests_pass_in_the_simulator():
    folder = Path(__file__).parent / "kernels"
    command = [sys.executable, "-m", "pytest", "-q", folder, "--device=simulator", "-m", "not subprocess"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

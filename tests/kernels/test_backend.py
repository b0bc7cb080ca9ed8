import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli.kernels.backend import kernel
from pcnet_cli.kernels.backend.simd import WIDEST, append, append_exactly, load, width
from pcnet_cli.kernels.packing import pack
from pcnet_cli.kernels.search import sort_lowest
from tests.strategies import rngs


@kernel
def add(item, values, amount):
    values[item] += amount


def test_a_kernel_works_on_the_tensors_own_memory(device):
    whole = torch.zeros(6, device=device)
    add(2, whole[2:5], 1.5)
    assert whole.tolist() == [0, 0, 1.5, 1.5, 0, 0]


def test_a_tensor_with_gaps_is_refused(device):
    with pytest.raises(ValueError, match="contiguous"):
        add(2, torch.zeros(2, 2, device=device)[:, 0], 1.0)


def test_float32_input_is_not_copied():
    points = np.zeros((5, 3), np.float32)
    assert np.shares_memory(pack(points).points.numpy(), points)


def test_a_reversed_view_of_one_row_is_taken():
    assert pack(np.eye(3, dtype=np.float32)[:1][::-1]).points.tolist() == [[1, 0, 0]]


@pytest.mark.subprocess
def test_the_disk_cache_is_used_and_notices_an_edit_to_a_helper(tmp_path):
    header = "from pcnet_cli.kernels.backend import device_function, kernel\n"
    (tmp_path / "main.py").write_text(
        header + "import logging, torch, helper, body\n"
        "logging.basicConfig(level=logging.INFO); torch.set_num_threads(1)\n"
        "out = torch.zeros(1); body.fill(1, out); print(out.item())"
    )
    (tmp_path / "body.py").write_text(header + "from helper import value\n@kernel\ndef fill(i, out): out[i] = value()")

    def run(value):
        (tmp_path / "helper.py").write_text(header + f"@device_function\ndef value(): return {value}")
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run([sys.executable, tmp_path / "main.py"], capture_output=True, text=True, env=environment)
        return done.stdout.strip(), done.stderr.count("Compiling kernels")

    assert [run(1), run(1), run(2)] == [("1.0", 1), ("1.0", 0), ("2.0", 1)]


@kernel
def keep_exactly_above(item, values, bound, kept, counts):
    for start in range(0, len(values), width()):
        some = load(values, start, len(values), bound)
        counts[item] = append_exactly(kept, counts[item], some, some > bound)


@kernel
def keep_above(item, values, bound, kept, counts):
    for start in range(0, len(values), width()):
        some = load(values, start, len(values), bound)
        counts[item] = append(kept, counts[item], some, some > bound)


@pytest.mark.parametrize("size", [1, WIDEST - 1, WIDEST, 2 * WIDEST + 9])
def test_wide_values_keep_their_order_and_stop_at_the_end(device, size):
    values = torch.arange(size + WIDEST, device=device) * 7 % 11
    kept, counts = torch.zeros_like(values), values.new_zeros(1)
    keep_above(1, values[:size], 4, kept, counts)
    assert kept[: int(counts)].tolist() == [value for value in values[:size].tolist() if value > 4]
    exact = torch.full_like(values, -1)
    keep_exactly_above(1, values[:size], 4, exact, torch.zeros_like(counts))
    assert exact.tolist() == kept[: int(counts)].tolist() + [-1] * (len(values) - int(counts))


@kernel
def sort_some(item, keys, count, k):
    sort_lowest(keys, count, k)


@given(rngs, st.integers(0, 70), st.integers(1, 70))
def test_the_lowest_keys_come_first_in_order(device, rng, count, k):
    values = rng.integers(40, size=count + WIDEST)
    keys = torch.tensor(values, device=device)
    sort_some(1, keys, count, k)
    assert keys[: min(count, k)].tolist() == sorted(values[:count])[:k]

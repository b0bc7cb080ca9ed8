"""Times a model on this machine."""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from pcnet_cli.cloud import Array, Cloud
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.spill import Spill
from pcnet_cli.engine.tiler import POINTS_PER_BATCH, Tiler

FILE_SECONDS = 1.5e-7, 3e-7
"""To read and write a point: the part that one thread does, and the part that all share."""


def seconds_per_point(model: Model, spacing: float) -> float:
    """From file to file. Each thread gets a batch of made-up ground and trees, whose points are this far apart."""
    threads, rng = torch.get_num_threads(), np.random.default_rng(0)
    xyz = rng.random((threads, POINTS_PER_BATCH, 3)) * spacing * math.sqrt(POINTS_PER_BATCH)
    xyz[..., 0] += 1000 * np.arange(threads)[:, None]
    xyz[..., 2] = rng.normal(-5, 10, xyz.shape[:2]).clip(min=0)
    _seconds(model, xyz[0, :100])  # loads the kernels
    labelling = _seconds(model, xyz.reshape(-1, 3)) / (threads * POINTS_PER_BATCH)
    return labelling + FILE_SECONDS[0] + FILE_SECONDS[1] / threads


def _seconds(model: Model, xyz: Array) -> float:
    assert isinstance(model.scorer, Tiler)
    with tempfile.TemporaryDirectory() as folder:
        scan, start = Spill.of([Cloud(xyz)], len(xyz), "The trial", Path(folder)).scan, time.perf_counter()
        list(model.scorer.score(scan, 1, lambda done: None))
        return time.perf_counter() - start

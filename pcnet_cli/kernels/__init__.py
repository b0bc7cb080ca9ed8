"""Point-cloud kernels for NumPy arrays and torch tensors, on the CPU and on CUDA.

A batch is one packed array plus `row_splits`, its B + 1 boundaries. Indices are int64 into the packed array.
"""

from pcnet_cli.kernels.bins import spherical_bins
from pcnet_cli.kernels.octree import Level, Octree, build_octree, voxel_thin

__all__ = ["Level", "Octree", "build_octree", "spherical_bins", "voxel_thin"]

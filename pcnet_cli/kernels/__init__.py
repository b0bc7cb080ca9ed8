"""Point-cloud kernels for NumPy arrays and torch tensors, on the CPU and on CUDA.

A batch is one packed array plus `row_splits`, its B + 1 boundaries. Indices are int64 into the packed array.
Radii, sizes and distances are in the unit of the points, whichever that is.
"""

from pcnet_cli.kernels.bins import spherical_bins
from pcnet_cli.kernels.neighbors import interpolation_weights, knn, radius_neighbors
from pcnet_cli.kernels.normals import estimate_normals
from pcnet_cli.kernels.octree import Level, Octree, build_octree, voxel_thin
from pcnet_cli.kernels.rings import ring_neighbors
from pcnet_cli.kernels.sampling import farthest_points

__all__ = [
    "Level",
    "Octree",
    "build_octree",
    "estimate_normals",
    "farthest_points",
    "interpolation_weights",
    "knn",
    "radius_neighbors",
    "ring_neighbors",
    "spherical_bins",
    "voxel_thin",
]

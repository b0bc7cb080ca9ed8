"""Layers over the kernels' results, as ordinary torch modules."""

from pcnet_cli.nn.annular import AnnularConv, Loops
from pcnet_cli.nn.spherical import SphericalConv, SphericalEdges, spherical_edges

__all__ = ["AnnularConv", "Loops", "SphericalConv", "SphericalEdges", "spherical_edges"]

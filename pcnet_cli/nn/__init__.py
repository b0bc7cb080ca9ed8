"""Layers over the kernels' results, as ordinary torch modules."""

from pcnet_cli.nn.spherical import SphericalConv, SphericalEdges, spherical_edges

__all__ = ["SphericalConv", "SphericalEdges", "spherical_edges"]

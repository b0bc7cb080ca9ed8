"""The sizes, in metres, that tell indoor scans from those of the open air."""

LARGEST_ROOM = 20
"""The extent of one room."""
LARGEST_INDOORS = 40
"""The extent of a floor of rooms."""
DENSEST_AIRBORNE = 0.04
SPARSEST_INDOORS = 0.12
"""Spacings. Between the two, a scan may be either."""
FINEST_OUTDOOR_VOXEL = 0.1
"""Finer ones are for rooms and streets, which are not seen from the air."""

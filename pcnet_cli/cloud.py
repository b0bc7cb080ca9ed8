"""Points in memory, and what a model says about them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[float, float, float, float]
"""West, south, east and north."""

UNLABELLED = -1


@dataclass(frozen=True)
class Cloud:
    """N points. A field that the source does not have is None."""

    xyz: Array
    """(N, 3) float64 in metres, z up."""
    codes: Array | None = None
    """(N,) int32 class codes, UNLABELLED where there is none, and below that for a label that is a name."""
    color: Array | None = None
    """(N, 3) uint16. A scan whose values all stay below 256 is taken to be 8-bit."""
    returns: Array | None = None
    """(N, 2) uint8: the return's number, and how many returns its pulse had."""
    intensity: Array | None = None
    """(N,), as stored."""
    withheld: Array | None = None
    """(N,) bool: points that the producer marked as not to be used."""
    normals: Array | None = None
    """(N, 3), z up, of either sign."""
    asprs: bool = False
    """Whether the codes are those of LAS, where 7 and 18 mean noise."""
    names: dict[int, str] = field(default_factory=dict)
    """What the file itself calls its codes."""
    crs: str | None = None
    """Equal for clouds in the same horizontal coordinate system."""

    def __len__(self) -> int:
        return len(self.xyz)

    def placed(self) -> Array:
        """(N,) bool: the points whose coordinates are all finite."""
        x, y, z = self.xyz.T
        finite: Array = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
        return finite


@dataclass(frozen=True)
class Prediction:
    """One entry per input point, in the input's order."""

    labels: Array
    """(N,) int32 class codes. Withheld points and noise keep their own; a point without a position is UNLABELLED."""
    confidence: Array
    """(N,) float32: the probability of that label, 0 where the model had no say."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, points: slice) -> "Prediction":
        return Prediction(self.labels[points], self.confidence[points])

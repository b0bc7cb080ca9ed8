"""What a network is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """B clouds, packed into N rows."""

    points: Tensor
    """(N, 3) float32, each cloud about its own origin."""
    features: Tensor
    """(N, F) float32."""
    row_splits: Tensor
    """(B + 1,) int64: where each cloud starts."""
    categories: Tensor | None = None
    """(B,) int64: each shape's category, for part segmentation."""
    foreign: Tensor | None = None
    """(N, classes) bool: the parts that a point's category does not have."""
    normals: Tensor | None = None
    """(N, 3), if they are known already."""

    @classmethod
    def pack(cls, points: Sequence[Tensor], features: Sequence[Tensor], device: torch.device) -> Self:
        row_splits = torch.tensor(list(accumulate(map(len, points), initial=0)), device=device)
        return cls(_joined(points).to(device), _joined(features).to(device), row_splits)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))

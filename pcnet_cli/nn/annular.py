"""A-CNN's convolution: each member of a ring is combined with the one before it and the one after it in the loop."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcnet_cli.kernels.segments import Segments
from pcnet_cli.nn.functional import Mixture, mix, take

TAPS = 3


@dataclass(frozen=True)
class Loops:
    """M rows in S closed loops of any lengths. The only member of a loop is its own two neighbours."""

    segments: Segments
    windows: Tensor
    """(M, 3): the row before each, itself, and the row after."""
    uses: Tensor
    """(M, 3): where each row stands in the flattened windows."""

    @classmethod
    def of(cls, splits: Tensor, rows: int) -> Self:
        """From the `splits` (S + 1,) that `ring_neighbors` returns, and the number M of its indices."""
        segments = Segments.consecutive(splits, rows)
        own, first, last = segments.members, splits.take(segments.owners), splits.take(segments.owners + 1) - 1
        before, after = torch.where(own == first, last, own - 1), torch.where(own == last, first, own + 1)
        uses = torch.stack([TAPS * after, TAPS * own + 1, TAPS * before + 2], dim=1)
        return cls(segments, torch.stack([before, own, after], dim=1), uses)

    def unfold(self, values: Tensor) -> Tensor:
        """(M, C) to (M, 3 C): each row's window, side by side."""
        return take(values, self.windows.view(-1), self.uses).view(len(values), TAPS * values.shape[1])


class AnnularConv(nn.Linear):
    """Maps the features of rings' members, (M, in_channels), to (M, out_channels).

    The weight is (out_channels, 3 in_channels): for the previous member, the member itself and the next.
    With `annular=False` it is an ordinary layer on each member alone.
    """

    def __init__(self, in_channels: int, out_channels: int, annular: bool = True) -> None:
        self.taps = TAPS if annular else 1
        super().__init__(self.taps * in_channels, out_channels)

    def forward(self, features: Tensor, loops: Loops) -> Tensor:  # type: ignore[override]
        if len(features) != len(loops.windows):
            raise ValueError(f"these loops have {len(loops.windows)} members, not the {len(features)} given")
        return super().forward(loops.unfold(features) if self.taps > 1 else features)


@dataclass(frozen=True)
class Rings:
    """One ring around each of S centres, with M members in all, taken from N points."""

    loops: Loops
    offsets: Tensor
    """(M, 3 taps): from the centre to each point of a member's window."""
    sources: Mixture
    """For each member, the rows of its window in a table with one row per point and tap."""

    @classmethod
    def of(cls, points: Tensor, centres: Tensor, members: Tensor, splits: Tensor, annular: bool) -> Self:
        loops, taps = Loops.of(splits, len(members)), TAPS if annular else 1
        window = members.take(loops.windows) if annular else members[:, None]
        origins = centres.index_select(0, loops.segments.owners)
        offsets = points.index_select(0, window.view(-1)).view(-1, taps, 3) - origins[:, None]
        rows = window * taps + torch.arange(taps, device=window.device)
        return cls(loops, offsets.flatten(1), Mixture(rows, None, len(points) * taps))


class RingEntry(AnnularConv):
    """The first convolution of a ring, over each member's [features, offset from the centre].

    A point is a member of many rings, so its features are multiplied once per point and the products gathered.
    """

    def __init__(self, features: int, out_channels: int, annular: bool) -> None:
        super().__init__(features + 3, out_channels, annular)

    def forward(self, features: Tensor, rings: Rings) -> Tensor:  # type: ignore[override]
        of_features, of_offsets = self.weight.unflatten(1, (self.taps, -1)).split([features.shape[1], 3], dim=2)
        values = functional.linear(rings.offsets, of_offsets.flatten(1), self.bias)
        if features.shape[1]:
            products = functional.linear(features, of_features.transpose(0, 1).flatten(0, 1))
            values = values.add_(mix(products.view(-1, self.out_features), rings.sources))
        return values

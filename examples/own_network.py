"""Use the kernels and a layer in a PyTorch model of your own: one that tells trees from the rest."""

import torch
from torch import Tensor

from pcnet_cli import kernels, nn, read_cloud
from pcnet_cli.samples import SAMPLE_DATA

TREE = 5


class RingNet(torch.nn.Module):
    def __init__(self, width: int = 16, classes: int = 2) -> None:
        super().__init__()
        self.convolution, self.head = nn.AnnularConv(6, width), torch.nn.Linear(width, classes)

    def forward(self, points: Tensor, row_splits: Tensor) -> Tensor:
        """Packed points (N, 3) in metres and the boundaries (B + 1,) of their clouds, to logits (N, classes)."""
        # The kernels have no weights and take no gradient. They say which rows meet.
        counts = row_splits.diff() // 4
        normals = kernels.estimate_normals(points, row_splits=row_splits)
        centers = kernels.farthest_points(points, counts, row_splits=row_splits)
        members, splits = kernels.ring_neighbors(points, normals, centers, 0, 2, 16, row_splits=row_splits)
        center_splits = torch.cat([row_splits[:1], counts.cumsum(0)])
        nearest, weights = kernels.interpolation_weights(
            points[centers], points, row_splits=center_splits, query_row_splits=row_splits
        )

        offsets = points[members] - points[centers].repeat_interleave(splits.diff(), 0)
        features = torch.cat([offsets, normals[members].abs()], 1)
        per_member = self.convolution(features, nn.Loops.of(splits, len(members))).relu()
        per_center = self.head(torch.segment_reduce(per_member, "mean", offsets=splits))
        return (per_center[nearest] * weights[..., None]).sum(1)


def packed(*names: str) -> tuple[Tensor, Tensor, Tensor]:
    """Every fourth point of these scans, their boundaries, and whether each is of a tree."""
    clouds = [read_cloud(SAMPLE_DATA / "scans" / name) for name in names]
    # Subtract an origin first: float32 holds map coordinates only to the half metre.
    points = [torch.from_numpy(cloud.xyz[::4] - cloud.xyz.mean(0)).float() for cloud in clouds]
    is_tree = torch.cat([torch.from_numpy(cloud.codes[::4] == TREE) for cloud in clouds])
    return torch.cat(points), torch.tensor([0, *map(len, points)]).cumsum(0), is_tree.long()


torch.manual_seed(0)
network = RingNet()
optimizer = torch.optim.Adam(network.parameters(), lr=0.1)
points, row_splits, targets = packed("train/village_1.laz", "train/village_2.laz")
for _ in range(40):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(network(points, row_splits), targets).backward()
    optimizer.step()

points, row_splits, targets = packed("test/village_5.laz")
found = network(points, row_splits).argmax(1)
iou = (found & targets).sum() / (found | targets).sum()
print(f"IoU of the trees in another village: {iou:.2f}")

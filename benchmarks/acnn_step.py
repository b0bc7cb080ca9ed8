"""Times a training step of A-CNN's classifier, on 16 shapes of 1,024 points, beside its plain PyTorch twin.

python benchmarks/acnn_step.py MODELNET_FOLDER [DEVICE]      binary .pcd files of 1,024 xyz points, at any depth
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from timing import race

from pcnet_cli.batch import Batch
from pcnet_cli.models.acnn import ACNN, AnnularShape
from pcnet_cli.models.settings import Augmentation, ShapeSampling, Task

sys.path.append(str(Path(__file__).parents[1]))
from tests.reference.acnn import Classifier

SHAPES, CLASSES, POINTS = 16, 40, 1024


def read_shape(file: Path) -> np.ndarray:
    return np.frombuffer(file.read_bytes().partition(b"DATA binary\n")[2], "<f4", 3 * POINTS).reshape(-1, 3)


def stepper(network: torch.nn.Module, forward: Callable[[], torch.Tensor], labels: torch.Tensor) -> Callable[[], None]:
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(), labels).backward()
        optimizer.step()

    return step


def main(folder: str, device: str = "cpu") -> None:
    files = np.random.default_rng(0).choice(sorted(Path(folder).rglob("*.pcd")), SHAPES)
    shapes = torch.tensor(np.stack([read_shape(file) for file in files])).float().to(device)
    shapes -= shapes.mean(1, keepdim=True)
    shapes /= shapes.norm(dim=2).amax(1)[:, None, None]
    batch = Batch.pack(list(shapes), list(shapes[..., :0]), shapes.device)
    labels = torch.arange(SHAPES, device=device)
    sampling = ShapeSampling(points=1024, features=(), frame="sphere", file_normals=False, voting=Augmentation())
    ours = ACNN(AnnularShape(), Task.CLASSIFICATION, 0, CLASSES, sampling).to(device)
    plain = Classifier(CLASSES).to(device)
    rivals = {
        "pcnet": stepper(ours, lambda: ours(batch, ours.structure(batch)), labels),
        "plain": stepper(plain, lambda: plain(shapes), labels),
        "neighbours": lambda: ours.structure(batch),
    }
    seconds = race(rivals, rounds=7)
    print(*(f"{name} {1000 * value:.1f} ms" for name, value in seconds.items()), sep="  ")
    print(f"ratio {seconds['plain'] / seconds['pcnet']:.1f}, neighbours {seconds['neighbours'] / seconds['pcnet']:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])

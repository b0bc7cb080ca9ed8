"""Times a training step of A-CNN's classifier, on 16 shapes of 1,024 points, beside its plain PyTorch twin.

python benchmarks/acnn_step.py MODELNET_FOLDER [DEVICE]      shapes of 1,024 points or more, at any depth
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from pcnet_cli.batch import Batch
from pcnet_cli.engine.bench.timing import race
from pcnet_cli.formats import find_scans, read_shape
from pcnet_cli.models.acnn import ACNN, AnnularShape
from pcnet_cli.models.settings import ShapeSampling, Task

sys.path.append(str(Path(__file__).parents[1]))
from tests.reference.acnn import Classifier

SHAPES, CLASSES, POINTS = 16, 40, 1024


def stepper(network: torch.nn.Module, forward: Callable[[], torch.Tensor], labels: torch.Tensor) -> Callable[[], None]:
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(forward(), labels).backward()
        optimizer.step()

    return step


def main(folder: str, device: str = "cpu") -> None:
    files = np.random.default_rng(0).choice(find_scans(Path(folder)), SHAPES)
    shapes = torch.tensor(np.stack([read_shape(file).xyz[:POINTS] for file in files])).float().to(device)
    shapes -= shapes.mean(1, keepdim=True)
    shapes /= shapes.norm(dim=2).amax(1)[:, None, None]
    batch = Batch.pack(list(shapes), list(shapes[..., :0]), shapes.device)
    labels = torch.arange(SHAPES, device=device)
    ours = ACNN(AnnularShape(), Task.CLASSIFICATION, 0, CLASSES, ShapeSampling(points=POINTS)).to(device)
    plain = Classifier(CLASSES).to(device)
    rivals = {
        "pcnet": stepper(ours, lambda: ours(batch, ours.structure(batch)), labels),
        "plain": stepper(plain, lambda: plain(shapes), labels),
        "neighbours": lambda: ours.structure(batch),
    }
    for warm_up in rivals.values():
        warm_up()
    seconds = {name: timing.median for name, timing in race(rivals, seconds=10).items()}
    print(*(f"{name} {1000 * value:.1f} ms" for name, value in seconds.items()), sep="  ")
    print(f"ratio {seconds['plain'] / seconds['pcnet']:.1f}, neighbours {seconds['neighbours'] / seconds['pcnet']:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])

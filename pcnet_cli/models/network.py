"""What the engine expects of a network."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from torch import Tensor, nn

from pcnet_cli.batch import Batch
from pcnet_cli.models.settings import AnySampling, Settings, Task


class Network(nn.Module, ABC):
    Shape: ClassVar[type[Settings]]
    """The `network` table of its recipes."""
    takes_any_block: ClassVar[bool] = False
    """Whether it works alike on blocks of any size."""

    @abstractmethod
    def __init__(self, shape: Any, task: Task, features: int, classes: int, sampling: AnySampling) -> None:
        super().__init__()

    @abstractmethod
    def structure(self, batch: Batch) -> Any:
        """Every index array that `forward` needs. It uses no weights, and makes all host synchronisations."""

    @abstractmethod
    def forward(self, batch: Batch, structure: Any) -> Tensor:
        """Logits: (B, classes) for classification, (N, classes) for segmentation."""

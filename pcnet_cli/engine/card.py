"""Everything about a model but its weights, and the safetensors files that hold the two together."""

from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from torch import Tensor

from pcnet_cli.classes import Classes
from pcnet_cli.datasets.features import feature_width
from pcnet_cli.engine.shape_scorer import ShapeScorer
from pcnet_cli.engine.tiler import Tiler
from pcnet_cli.errors import InputError
from pcnet_cli.models import network_named
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import AnySampling, Sampling, Task
from pcnet_cli.stored import Stored
from pcnet_cli.workspace import replacing

Description = TypeVar("Description", bound=Stored)


class TrainingData(BaseModel):
    name: str
    kind: str
    fingerprint: str
    is_sample: bool
    test: str | None
    """The pattern that picked the test files, if they were not the dataset's own."""
    with_val: bool
    """Whether the validation split was trained on too."""
    identities: list[str]
    """Of the scans or shapes that it has learnt from."""
    spacing: float
    extent: float


class Card(Stored):
    network: str
    shape: dict[str, Any]
    task: Task
    classes: Classes
    sampling: AnySampling
    trained_on: TrainingData
    bfloat16: bool
    """Whether it has learnt to multiply in bfloat16, and so may where the processor has it."""
    follows_paper: bool
    """Whether it was trained by the paper's recipe, unchanged and to the end."""
    validation_score: float | None = None

    @property
    def criterion(self) -> str:
        """The score that picks the weights to keep."""
        return {Task.CLASSIFICATION: "mean_class_accuracy", Task.PARTS: "instance_iou"}.get(self.task, "mean_iou")

    @property
    def validation(self) -> dict[str, float | None]:
        return {f"validation_{self.criterion.rpartition('_')[2]}": self.validation_score}

    def build(self) -> Network:
        kind, features = network_named(self.network), feature_width(self.sampling.features)
        return kind(kind.Shape(**self.shape), self.task, features, len(self.classes), self.sampling)

    def scorer(self, network: Network, device: torch.device) -> Tiler | ShapeScorer:
        """Around a network that is ready for inference."""
        if isinstance(self.sampling, Sampling):
            return Tiler(network, self.sampling, self.classes, self.bfloat16, device)
        return ShapeScorer(network, self.sampling, self.classes, self.bfloat16, device)


def write_tensors(path: Path, description: Stored, tensors: dict[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(plain, {"pcnet": description.model_dump_json()}))


def read_tensors(path: Path, kind: type[Description]) -> tuple[Description, dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            description = kind.read((file.metadata() or {})["pcnet"], path)
        return description, safetensors.torch.load(path.read_bytes())
    except (OSError, KeyError, SafetensorError, ValueError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not a pcnet model. Copy it again, or train a new one.")

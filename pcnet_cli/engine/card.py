"""Everything about a model but its weights."""

from typing import Any, Self

import torch
from pydantic import BaseModel, model_validator
from torch.overrides import TorchFunctionMode

from pcnet_cli.classes import Classes
from pcnet_cli.datasets.features import feature_width
from pcnet_cli.datasets.kinds import KINDS
from pcnet_cli.datasets.survey import MIN_SPACING
from pcnet_cli.engine.refinement import refined_classes
from pcnet_cli.engine.sampling import is_workable
from pcnet_cli.engine.shape_scorer import ShapeScorer
from pcnet_cli.engine.tiler import Tiler
from pcnet_cli.errors import InputError
from pcnet_cli.models import NETWORKS, network_named
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import AnySampling, Sampling, Task
from pcnet_cli.stored import Stored

MAX_WEIGHTS = 250_000_000
"""Ten times the papers' largest network."""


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
    parent: str | None = None
    """The model that it was fine-tuned from."""
    credits: tuple[str, ...] = ()
    """For the data that it, or its parent, has learnt from."""
    refines: bool = False
    """Whether its ASPRS codes are refined: vegetation by height, and noise."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        sampling, known = self.sampling, self.trained_on
        if isinstance(sampling, Sampling):
            suits_task = self.task is Task.SEGMENTATION and known.spacing > MIN_SPACING
        else:
            parts = [category.parts for category in sampling.categories]
            suits_task = self.task is (Task.PARTS if parts else Task.CLASSIFICATION)
            suits_task &= all(own and set(own) <= self.classes.legend.keys() for own in parts)
        is_known = self.network in NETWORKS and known.kind in KINDS
        if not (suits_task and is_known and is_workable(sampling) and self.classes):
            raise ValueError("no training could have made this card")
        return self

    @property
    def criterion(self) -> str:
        """The score that picks the weights to keep."""
        return {Task.CLASSIFICATION: "mean_class_accuracy", Task.PARTS: "instance_iou"}.get(self.task, "mean_iou")

    @property
    def validation(self) -> dict[str, float | None]:
        return {f"validation_{self.criterion.rpartition('_')[2]}": self.validation_score}

    @property
    def written(self) -> Classes:
        """The classes of its outputs."""
        return refined_classes(self.classes) if self.refines else self.classes

    def build(self, most_weights: int = MAX_WEIGHTS) -> Network:
        kind, features = network_named(self.network), feature_width(self.sampling.features)
        with _WeightLimit(most_weights):
            return kind(kind.Shape(**self.shape), self.task, features, len(self.classes), self.sampling)

    def scorer(self, network: Network, device: torch.device) -> Tiler | ShapeScorer:
        """Around a network that is ready for inference."""
        if isinstance(self.sampling, Sampling):
            return Tiler(network, self.sampling, self.classes, self.bfloat16, device, self.refines)
        return ShapeScorer(network, self.sampling, self.classes, self.bfloat16, device)


class _WeightLimit(TorchFunctionMode):
    """Counts each tensor before it is allocated. A trial build on the meta device would cost a second of imports."""

    def __init__(self, most: int) -> None:
        self.most, self.count = most, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn):
            self.count += torch.empty(*args, device="meta").numel()
            if self.count > self.most:
                raise InputError(f"That network would have over {self.most:,} weights. --set smaller widths.")
        return func(*args, **(kwargs or {}))

"""A trained model: one file, and what it can be asked."""

import logging
import os
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from pcnet_cli.cloud import Array, Cloud, Prediction
from pcnet_cli.datasets.shape import Shape
from pcnet_cli.engine.card import Card
from pcnet_cli.engine.devices import choose_device
from pcnet_cli.engine.fit import misfit, shape_misfit, warn_if_unfamiliar
from pcnet_cli.engine.shape_scorer import ShapeScorer
from pcnet_cli.engine.spill import Labels, Spill
from pcnet_cli.engine.tensor_files import damaged, read_tensors
from pcnet_cli.engine.tiler import Tiler
from pcnet_cli.errors import InputError
from pcnet_cli.models.network import Network
from pcnet_cli.models.settings import ShapeSampling, Task
from pcnet_cli.nn.layers import for_inference
from pcnet_cli.progress import LABELLING, Progress, silent
from pcnet_cli.stored import file_digest
from pcnet_cli.workspace import BUNDLED, BUNDLED_MODEL, DEFAULT_WORKDIR, MODEL_FILE, WORKDIR_VARIABLE, Workspace

log = logging.getLogger(__name__)


class Model:
    """A trained network on a device, from `load_model`. Its `card` has the classes and what it was trained on."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self.path, self.device = path, device
        self.name = path.parent.resolve().name if path.name == MODEL_FILE else path.name
        self.is_bundled = path == BUNDLED_MODEL
        self.card, self.weights = read_tensors(path, Card)

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    @cached_property
    def scorer(self) -> Tiler | ShapeScorer:
        return self.card.scorer(for_inference(self.network()).to(self.device), self.device)

    def network(self) -> Network:
        """As it was trained."""
        try:
            network = self.card.build(most_weights=sum(tensor.numel() for tensor in self.weights.values()))
            network.load_state_dict(self.weights)
            if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
                raise ValueError("a weight is not finite")
        except (InputError, RuntimeError, ValueError) as error:
            raise damaged(self.path) from error
        return network

    @property
    def parts(self) -> dict[str, tuple[int, ...]]:
        """The codes of the parts that it labels, by category."""
        sampling = self.card.sampling
        return {c.name: c.parts for c in sampling.categories} if isinstance(sampling, ShapeSampling) else {}

    def predict(
        self, cloud: Cloud | Array, *, votes: int = 1, category: str | None = None, force: bool = False
    ) -> Prediction:
        """Label a cloud, or an (N, 3) array of coordinates in metres with z up: (N,) class codes and confidences.

        `votes` averages that many shifted grids of blocks, or varied copies of a shape. A model of parts needs the
        shape's `category`, unless it knows only one. `force` goes on even if the model does not fit the cloud.
        """
        cloud = _checked(cloud, votes)
        if self.card.task is Task.CLASSIFICATION:
            raise InputError(f"{self.name} classifies whole shapes and labels no points. Call classify().")
        with tempfile.TemporaryDirectory() as folder:
            spill = Spill.of([cloud], len(cloud), "The cloud", Path(folder))
            if not force and (reason := misfit(self.card, spill.scan.survey)):
                raise InputError(f"{self.name} does not fit the cloud: {reason}. Pass force=True to go on.")
            return self.label(spill, lambda: cloud, votes, category)[:]

    def classify(self, cloud: Cloud | Array, *, votes: int = 1, force: bool = False) -> dict[str, float]:
        """Each class's probability, the likeliest first, for one shape: a cloud or an (N, 3) array with z up."""
        if self.card.task is not Task.CLASSIFICATION:
            raise InputError(f"{self.name} labels points and classifies no whole shapes. Call predict().")
        return self.rank([self.shape_of(_checked(cloud, votes), "The cloud", force=force)], votes)[0]

    def shape_of(self, cloud: Cloud, name: str, force: bool) -> Shape:
        shape = Shape.of(cloud, name)
        if not force and (reason := shape_misfit(self.card, shape.extent, shape.origin, cloud.asprs)):
            raise InputError(f"{self.name} does not fit {name}: {reason}. Name another --model, or use --force.")
        return shape

    def rank(self, shapes: list[Shape], votes: int) -> list[dict[str, float]]:
        assert isinstance(self.scorer, ShapeScorer)
        names, found = self.card.classes.names, (verdict.probabilities for verdict in self.scorer.score(shapes, votes))
        return [{names[index]: float(own[index]) for index in (-own).argsort(kind="stable")} for own in found]

    def category_named(self, name: str | None) -> str | None:
        """In any letter case. A model that knows one category needs no name."""
        if not self.parts:
            if name is not None:
                raise InputError(f"{self.name} does not label the parts of shapes. Leave out --category.")
            return None
        matching = [known for known in self.parts if name is None or known.casefold() == name.casefold()]
        if len(matching) != 1:
            raise InputError(f"{self.name} needs the shape's --category, one of: {', '.join(self.parts)}.")
        return matching[0]

    def label(
        self, spill: Spill, surface: Callable[[], Cloud], votes: int, category: str | None, progress: Progress = silent
    ) -> Labels:
        """The second pass. A model of parts looks at the whole `surface`."""
        scan, codes, category = spill.scan, self.card.classes.written_codes, self.category_named(category)
        if scan.survey.unplaced:
            log.warning("Points of %s without a finite position get no label: %d.", spill.name, scan.survey.unplaced)
        if isinstance(scorer := self.scorer, Tiler):
            warn_if_unfamiliar(self.card, scorer.sampling, scan, spill.name)
            blocks = scorer.score(scan, votes, progress(LABELLING, votes * scan.entry.rows[1]), spill.folder)
        else:
            shape = Shape.of(surface(), spill.name, category, noise=self.card.classes.noise_codes)
            blocks = scorer.score_stored(scan, shape, votes)
        return Labels.of(spill, blocks, codes)


def _checked(cloud: Cloud | Array, votes: int) -> Cloud:
    cloud = cloud if isinstance(cloud, Cloud) else Cloud(np.asarray(cloud, np.float64))
    if cloud.xyz.ndim != 2 or cloud.xyz.shape[1] != 3 or not len(cloud) or votes < 1:
        raise ValueError(f"need points of the shape (N, 3) and at least one vote, not {cloud.xyz.shape} and {votes}")
    return cloud


def load_model(
    name: str | os.PathLike[str] | None = None, *, workdir: str | os.PathLike[str] | None = None, device: str = "auto"
) -> Model:
    """A run of the workspace by its name, a model file by its path, or "aerial". By default the newest run, if any."""
    workspace = Workspace(Path(workdir or os.environ.get(WORKDIR_VARIABLE) or DEFAULT_WORKDIR))
    default = None if workspace.runs.holding(MODEL_FILE) else BUNDLED
    return Model(workspace.model(default if name is None else os.fspath(name)), choose_device(device))

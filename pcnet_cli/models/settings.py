"""The typed settings that every model shares."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Feature = Literal["xyz", "height", "surface", "returns", "color"]
Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=12)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Task(StrEnum):
    CLASSIFICATION = "classification"
    SEGMENTATION = "segmentation"


class Sampling(Settings):
    """How a scan becomes blocks, in training and in prediction. Lengths are in metres."""

    core: float = Field(gt=0)
    """The side of a block. It divides 1000 m."""
    halo: float = Field(0, ge=0)
    """How far beyond the core the network sees."""
    voxel: float = Field(gt=0)
    points: int | None = Field(None, ge=1)
    """Of more voxels, this many are drawn."""
    height: float | None = Field(None, gt=0)
    """A scan's heights are scaled so that it is this high. None keeps them true."""
    rooms: tuple[float, float, float] | None = None
    """With `height`: the lowest, the typical and the highest true height of the training scans."""
    features: tuple[Feature, ...]
    required: tuple[Feature, ...] = ()
    """The features that the model has not learnt to do without."""

    @property
    def window(self) -> float:
        return self.core + 2 * self.halo

    def is_room_high(self, true_height: float) -> bool:
        """Whether a scan's lowest and highest points can be taken for the floor and the ceiling of one room."""
        return self.rooms is None or 0.8 * self.rooms[0] <= true_height <= 1.25 * self.rooms[2]


class Inputs(Settings):
    """A recipe's wishes for the sampling, before it has met a dataset."""

    voxel_spacings: float = Field(1.0, ge=0.1, le=100)
    """The side of a voxel, in units of the dataset's point spacing."""
    finest_voxel: float = Field(0, ge=0)
    """In metres. Denser data is thinned to this, as long as a block stays 25 voxels wide."""
    window: int = Field(0, ge=0)
    """A block of fewer voxels a side gets a halo to make up this number, of at most half its side."""
    points: int | None = Field(None, ge=1)
    """The most per block."""
    stride: float | None = Field(None, gt=0)
    """Training blocks lie this many metres apart. None puts them anywhere."""
    features: tuple[Feature, ...] = Field(("xyz",), min_length=1)


class Augmentation(Settings):
    rotation: float = Field(0, ge=0, le=180)
    """Degrees about the vertical, either way."""
    mirror: bool = False
    stretch: float = Field(0, ge=0, le=0.5)
    """Width and height each change by up to this share."""
    tilt: float = Field(0, ge=0, le=1)
    """The standard deviation of an added slope."""
    thinning: float = Field(1, gt=0, le=1)
    """Half of the blocks keep a share of their points between this and 1."""
    jitter: float = Field(0, ge=0)
    """The standard deviation of each coordinate's noise, in metres."""
    lighting: Share = 0
    """The standard deviation of the logarithm of a change in exposure."""
    feature_dropout: Share = 0
    """How often a block loses its colour, and how often its returns."""


class Schedule(Settings):
    epochs: int = Field(100, ge=1)
    """An epoch draws as many blocks as it takes to cover the training data."""
    batch_size: int = Field(16, ge=1, le=1024)
    learning_rate: float = Field(1e-3, gt=0)
    halving: int | None = Field(None, ge=1)
    """The rate halves after each so many samples. With None it warms up, then falls to zero in a straight line."""
    weight_decay: float = Field(0, ge=0)
    balance: Share = 0.5
    """A class's weight in the loss is its frequency to the power of minus this. With 0, blocks are drawn evenly too."""
    iou_loss: float = Field(0, ge=0)
    """The weight of a soft IoU term beside the cross-entropy."""
    bfloat16: bool = False
    """Multiply in bfloat16, in training and in prediction, where the processor has it."""
    validation: bool = True
    """Without it the validation split is trained on too, and the last weights are kept."""

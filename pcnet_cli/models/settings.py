"""The typed settings that every model shares."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from pcnet_cli.classes import Category

Feature = Literal["xyz", "height", "relief", "surface", "returns", "color", "normals", "planes"]
Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=12)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Task(StrEnum):
    CLASSIFICATION = "classification"
    PARTS = "parts"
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
    cubes: bool = False
    """Whether each column is cut into cubes, from the scan's floor up."""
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
    voxel: float | None = Field(None, ge=0.001, le=10)
    """The same in metres, whatever the spacing."""
    finest_voxel: float = Field(0, ge=0)
    """In metres. Denser data is thinned to this, as long as a block stays 25 voxels wide."""
    window: int = Field(0, ge=0)
    """A block of fewer voxels a side gets a halo to make up this number, of at most half its side."""
    core: int | None = Field(None, ge=32, le=1024)
    """Blocks are this many voxels wide, at their true heights, whatever the dataset's are."""
    crop: int | None = Field(None, ge=100)
    """Training takes squares of about this many points instead of whole blocks."""
    points: int | None = Field(None, ge=1)
    """The most per block or shape."""
    stride: float | None = Field(None, gt=0)
    """Training blocks lie this many metres apart. None puts them anywhere."""
    features: tuple[Feature, ...] = ("xyz",)
    """Shapes can have xyz, normals, and planes: the products of a normal's components, which have no sign."""
    frame: Literal["sphere", "cube"] = "sphere"
    """A shape is scaled to fit the unit sphere, or the cube from -1 to 1."""
    file_normals: bool = False
    """Take a shape's normals from its file where that has any, instead of estimating them."""


class Augmentation(Settings):
    rotation: float = Field(0, ge=0, le=180)
    """Degrees about the vertical, either way."""
    mirror: bool = False
    mirror_axis: Literal["x", "y"] = "x"
    """The one that runs from left to right in aligned shapes."""
    stretch: float = Field(0, ge=0, le=0.5)
    """Width and height each change by up to this share."""
    squeeze: float = Field(0, ge=0, le=0.5)
    """Length along x changes by up to this share again."""
    zoom: float = Field(1, ge=1, le=2)
    """Everything is scaled by a factor between its inverse and this."""
    shift: float = Field(0, ge=0, le=1)
    """A shape moves by up to this much on each axis."""
    shift_noise: float = Field(0, ge=0, le=1)
    """The standard deviation of a further move."""
    tilt: float = Field(0, ge=0, le=1)
    """The standard deviation of an added slope."""
    thinning: float = Field(1, gt=0, le=1)
    """Half of the samples keep a share of their points between this and 1."""
    jitter: float = Field(0, ge=0, le=1)
    """The standard deviation of each coordinate's noise, in metres or in a shape's radii."""
    lighting: Share = 0
    """The standard deviation of the logarithm of a change in exposure."""
    feature_dropout: Share = 0
    """How often a block loses its colour, and how often its returns."""
    landscape: Share = 0
    """How often an airborne scan gets hills, banks and cliffs."""
    buildings: Share = 0
    """How often it gets buildings, made up or from elsewhere in the data."""
    clutter: Share = 0
    """How often it gets cars, fences or power lines."""
    sensors: Share = 0
    """How often it gets each of noise, outliers and a misaligned strip; half as often, it loses all but its top."""


class ShapeSampling(Settings):
    """How a whole shape becomes a network's input."""

    points: int = Field(ge=1)
    features: tuple[Feature, ...] = ()
    frame: Literal["sphere", "cube"] = "sphere"
    file_normals: bool = False
    voting: Augmentation = Augmentation()
    """How each vote after the first varies the shape."""
    categories: tuple[Category, ...] = ()
    """For part segmentation: a shape must be said to be one of these."""


AnySampling = Sampling | ShapeSampling


class Schedule(Settings):
    epochs: int = Field(100, ge=1)
    """An epoch draws as many shapes as there are, or as many blocks as it takes to cover the scans."""
    batch_size: int = Field(16, ge=1, le=1024)
    learning_rate: float = Field(1e-3, gt=0)
    optimizer: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    decay_interval: int | None = Field(None, ge=1)
    """The rate decays after each so many samples. With None it warms up, then falls to zero in a straight line."""
    decay: Share = 0.5
    weight_decay: float = Field(0, ge=0)
    balance: Share = 0.5
    """A class weighs its frequency to the power of minus this in the loss. Above 0, rare ones are drawn more too."""
    iou_loss: float = Field(0, ge=0)
    """The weight of a soft IoU term beside the cross-entropy."""
    cloud_iou_loss: float = Field(0, ge=0, le=100)
    """That of a soft IoU which is taken in each shape or block apart."""
    smoothing: Share = 0
    """The share of each label that is spread over all classes."""
    settling: Share = 0
    """In this last share of the schedule batch norm keeps its statistics, as it will in prediction."""
    bfloat16: bool = False
    """Multiply in bfloat16, in training and in prediction, where the processor has it."""
    validation: bool = True
    """Without it the validation split is trained on too, and the last weights are kept."""

"""Settles how a run samples its data, from the recipe's wishes and what the dataset holds."""

from typing import Any

import numpy as np

from pcnet_cli.datasets.augmentation import OPTIONAL_FEATURES
from pcnet_cli.datasets.dataset import Dataset
from pcnet_cli.datasets.features import BLOCK_FEATURES
from pcnet_cli.datasets.grid import MAX_PITCH, MIN_PITCH, world_pitch
from pcnet_cli.datasets.portion import Portion
from pcnet_cli.datasets.prepare_scans import check_stride
from pcnet_cli.datasets.sampler import BlockSampler
from pcnet_cli.datasets.scales import FINEST_OUTDOOR_VOXEL, LARGEST_INDOORS
from pcnet_cli.datasets.scan_set import ScanManifest, ScanSet
from pcnet_cli.datasets.shape import MOST_POINTS
from pcnet_cli.datasets.shape_batches import SHAPE_FEATURES
from pcnet_cli.datasets.shape_sampler import ShapeSampler
from pcnet_cli.datasets.shape_set import ShapeSet
from pcnet_cli.errors import InputError
from pcnet_cli.models.recipes import Recipe
from pcnet_cli.models.settings import AnySampling, Inputs, Sampling, ShapeSampling, Task

FEWEST_VOXELS, MOST_VOXELS = 25, 1024
"""Along the side of a block."""


def sampling_for(recipe: Recipe, dataset: Dataset[Any], items: list[Any]) -> AnySampling:
    offered = BLOCK_FEATURES if isinstance(dataset, ScanSet) else SHAPE_FEATURES
    if unknown := [name for name in recipe.inputs.features if name not in offered]:
        raise InputError(f"{dataset.name} cannot have the feature {unknown[0]}. Choose from: {', '.join(offered)}.")
    if isinstance(dataset, ScanSet):
        return _block_sampling(recipe, dataset, items)
    assert isinstance(dataset, ShapeSet)
    return _shape_sampling(recipe, dataset)


def is_workable(sampling: AnySampling) -> bool:
    """Whether it is within the limits of `sampling_for`. One from a file may ask for anything."""
    if not isinstance(sampling, Sampling):
        return sampling.points <= MOST_POINTS and set(sampling.features) <= set(SHAPE_FEATURES)
    return (
        all(MIN_PITCH <= size <= MAX_PITCH for size in (sampling.core, sampling.height or sampling.core))
        and sampling.core / MOST_VOXELS <= sampling.voxel <= sampling.core
        and sampling.halo <= sampling.core
        and bool(sampling.features)
        and set(sampling.features) <= set(BLOCK_FEATURES)
    )


def sampler_for(
    recipe: Recipe, dataset: Dataset[Any], items: list[Any], sampling: AnySampling, seed: int
) -> BlockSampler | ShapeSampler:
    if isinstance(sampling, Sampling):
        return BlockSampler(items, dataset.classes, sampling, recipe, seed)
    return ShapeSampler(items, dataset.classes, dataset.count_per_class(items), sampling, recipe, seed)


def _shape_sampling(recipe: Recipe, dataset: ShapeSet) -> ShapeSampling:
    inputs, has_parts = recipe.inputs, dataset.task is Task.PARTS
    # As in the A-CNN paper, a classifier's votes are not jittered.
    unvaried = {"thinning": 1, "shift": 0, "shift_noise": 0} | ({} if has_parts else {"jitter": 0})
    return ShapeSampling(
        # A denser shape is later thinned to what the network has seen.
        points=min(inputs.points or MOST_POINTS, max(shape.usable for shape in dataset.shapes)),
        features=inputs.features,
        frame=inputs.frame,
        file_normals=inputs.file_normals and any(shape.normals is not None for shape in dataset.shapes),
        voting=recipe.augmentation.model_copy(update=unvaried),
        categories=dataset.manifest.categories if has_parts else (),
    )


def _block_sampling(recipe: Recipe, dataset: ScanSet, portions: list[Portion]) -> Sampling:
    surveys = [portion.scan.survey for portion in portions]
    unknown = set(OPTIONAL_FEATURES).difference(*(survey.features for survey in surveys))
    if not (features := tuple(name for name in recipe.inputs.features if name not in unknown)):
        raise InputError(f"{dataset.name} has none of the features {list(recipe.inputs.features)}. Add height.")
    optional = [name for name in features if name in OPTIONAL_FEATURES]
    always_there = tuple(name for name in optional if all(name in survey.features for survey in surveys))
    required = () if recipe.augmentation.feature_dropout else always_there
    manifest, inputs = dataset.manifest, recipe.inputs
    core, voxels = _own_grid(inputs, manifest) if inputs.core else _prepared_grid(inputs, dataset)
    voxel, halo_voxels = core / voxels, min(max(inputs.window - voxels, 0), voxels) // 2
    height, cubes = (None, False) if inputs.core else (manifest.height, manifest.cubes)
    room_heights = [np.ptp(portion.scan.floor_and_ceiling) for portion in portions if height]
    return Sampling(
        core=core,
        halo=voxel * halo_voxels,
        voxel=voxel,
        points=inputs.points,
        height=height,
        rooms=tuple(np.quantile(room_heights, (0, 0.5, 1))) if room_heights else None,
        cubes=cubes,
        features=features,
        required=required,
    )


def _own_grid(inputs: Inputs, manifest: ScanManifest) -> tuple[float, int]:
    """A block's side, and the voxels along it, for a recipe that says how many those are."""
    assert inputs.core
    # Outdoors, objects are too large for the voxels of a room, however dense the scan.
    finest = max(inputs.finest_voxel, FINEST_OUTDOOR_VOXEL if manifest.extent > LARGEST_INDOORS else 0)
    return world_pitch(inputs.core * _wanted_voxel(inputs, manifest.spacing, finest)), inputs.core


def _prepared_grid(inputs: Inputs, dataset: ScanSet) -> tuple[float, int]:
    """The same, for one that takes the dataset's blocks."""
    manifest, block = dataset.manifest, dataset.manifest.block
    if "relief" in inputs.features and manifest.height:
        raise InputError(f"{dataset.name} has scaled heights, and relief needs true ones. Add --set core=512.")
    if inputs.stride != manifest.stride:
        check_stride(inputs.stride, block, "--set stride")
    finest = min(inputs.finest_voxel, block / FEWEST_VOXELS)
    voxels = max(1, round(block / _wanted_voxel(inputs, manifest.spacing, finest)))
    if voxels > MOST_VOXELS:
        raise InputError(f"Blocks of {block:g} m would be {voxels} voxels wide. Prepare again with smaller --blocks.")
    return block, voxels


def _wanted_voxel(inputs: Inputs, spacing: float, finest: float) -> float:
    return inputs.voxel or max(inputs.voxel_spacings * spacing, finest)

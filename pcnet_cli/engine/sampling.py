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
from pcnet_cli.datasets.scan_set import ScanSet
from pcnet_cli.datasets.shape import MOST_POINTS
from pcnet_cli.datasets.shape_batches import SHAPE_FEATURES
from pcnet_cli.datasets.shape_sampler import ShapeSampler
from pcnet_cli.datasets.shape_set import ShapeSet
from pcnet_cli.errors import InputError
from pcnet_cli.models.recipes import Recipe
from pcnet_cli.models.settings import AnySampling, Sampling, ShapeSampling, Task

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
    heights = [np.ptp(portion.scan.floor_and_ceiling) for portion in portions if dataset.manifest.height]
    unknown = set(OPTIONAL_FEATURES).difference(*(survey.features for survey in surveys))
    if not (features := tuple(name for name in recipe.inputs.features if name not in unknown)):
        raise InputError(f"{dataset.name} has none of the features {list(recipe.inputs.features)}. Add height.")
    optional = [name for name in features if name in OPTIONAL_FEATURES]
    always_there = tuple(name for name in optional if all(name in survey.features for survey in surveys))
    block, inputs = dataset.manifest.block, recipe.inputs
    required = () if recipe.augmentation.feature_dropout else always_there
    if inputs.core:
        # Outdoors, objects are too large for the voxels of a room, however dense the scan.
        finest = max(inputs.finest_voxel, FINEST_OUTDOOR_VOXEL * (dataset.manifest.extent > LARGEST_INDOORS))
        core = world_pitch(
            inputs.core * (inputs.voxel or max(inputs.voxel_spacings * dataset.manifest.spacing, finest))
        )
        halo = core / inputs.core * (min(max(inputs.window - inputs.core, 0), inputs.core) // 2)
        return Sampling(
            core=core, halo=halo, voxel=core / inputs.core, points=inputs.points, features=features, required=required
        )
    if "relief" in features and dataset.manifest.height:
        raise InputError(f"{dataset.name} has scaled heights, and relief needs true ones. Add --set core=512.")
    if inputs.stride != dataset.manifest.stride:
        check_stride(inputs.stride, block, "--set stride")
    finest = min(inputs.finest_voxel, block / FEWEST_VOXELS)
    voxels = max(1, round(block / (inputs.voxel or max(inputs.voxel_spacings * dataset.manifest.spacing, finest))))
    if voxels > MOST_VOXELS:
        raise InputError(f"Blocks of {block:g} m would be {voxels} voxels wide. Prepare again with smaller --blocks.")
    return Sampling(
        core=block,
        halo=block / voxels * (min(max(inputs.window - voxels, 0), voxels) // 2),
        voxel=block / voxels,
        points=inputs.points,
        height=dataset.manifest.height,
        rooms=tuple(np.quantile(heights, (0, 0.5, 1))) if heights else None,
        cubes=dataset.manifest.cubes,
        features=features,
        required=required,
    )

"""Changes an airborne training patch into what the data lacks: other landscapes, buildings, clutter and sensors."""

from collections.abc import Callable

from pcnet_cli.datasets.augmentation import Variation
from pcnet_cli.datasets.patches import Patch
from pcnet_cli.datasets.staging import buildings, clutter, landscape, sensors
from pcnet_cli.datasets.staging.scene import Roles, Scene
from pcnet_cli.models.settings import Sampling

__all__ = ["Roles", "restaged"]

FEWEST_ON_THE_GROUND = 30


def restaged(
    patch: Patch, sampling: Sampling, roles: Roles, variation: Variation, donor: Callable[[int], Patch | None]
) -> Patch:
    """`donor` gives a patch from elsewhere with points of a class."""
    limits, rng = variation.limits, variation.rng
    if not (limits.landscape or limits.buildings or limits.clutter or limits.sensors):
        return patch
    scene = Scene(patch, sampling, roles, rng)
    if (scene.labels == roles.ground).sum() >= FEWEST_ON_THE_GROUND:
        if scene.happens(0.7):
            landscape.extend(scene)
        if scene.happens(limits.landscape * 0.7):
            landscape.pave(scene)
        if scene.happens(limits.landscape * 1.5):
            landscape.surround(scene)
        for label, chance in ((roles.building, limits.buildings), (roles.other, limits.clutter)):
            if label >= 0 and scene.happens(chance / 3) and (other := donor(label)):
                buildings.paste(scene, Scene(other, sampling, roles, rng), label)
        if scene.happens(limits.landscape):
            landscape.reshape(scene)
        if scene.happens(limits.clutter):
            clutter.scatter(scene)
        if scene.happens(limits.buildings):
            buildings.build(scene)
    for change, share in sensors.CHANGES:
        if len(scene) and scene.happens(share * limits.sensors):
            change(scene)
    return scene.patch()

"""An airborne laser scanner that flies once past a village."""

import laspy
import numpy as np
import pyproj
from numpy.random import Generator
from solids import Pose, Rays, turned, unit
from village import GROUND, Part, Village

PULSE_SPACING = 0.316  # 10 pulses per m²
PULSE_INTERVAL = 2**-18  # seconds; a power of two keeps the time steps equal, so that they compress well
ALTITUDE = 500
DEAD_ZONE = 1.0  # the receiver misses an echo that follows another this closely
SPENT_CHANCE = 0.25  # that an echo in foliage takes all that is left of the pulse
RANGE_NOISE = 0.02
CRS = pyproj.CRS.from_epsg(32632)
ECHO = np.dtype([("pulse", int), ("range", float), ("code", int), ("reflectance", float), ("last", bool)])


def survey(rng: Generator, side: float, corner: tuple[float, float, float]) -> laspy.LasData:
    """A labelled square tile of a new village, with its south-west corner at `corner`."""
    village = Village(rng, reach=0.7 * side + 15)
    tile = Pose(*rng.uniform(-15, 15, 2), heading=rng.uniform(0, 2 * np.pi))
    pulses, scan_angles = sweep(rng, side)
    rays = Rays(tile.place(pulses.origins), turned(pulses.directions, tile.heading))

    foliage = [foliage_echoes(rng, rays, part) for part in village.parts if part.free_path]
    echoes = received(np.concatenate([surface_echoes(rays, village), *foliage]))
    xyz = pulses.at(rng.normal(echoes["range"], RANGE_NOISE), echoes["pulse"])
    inside = (np.abs(xyz[:, :2]) < side / 2).all(axis=1)
    # A pulse on the border is kept or dropped whole, so that no return goes missing.
    whole = ~np.isin(echoes["pulse"], echoes["pulse"][~inside])
    return as_las(rng, echoes[whole], xyz[whole] + (side / 2, side / 2, 0), scan_angles, corner)


def sweep(rng: Generator, side: float) -> tuple[Rays, np.ndarray]:
    """Pulses that cover a square about the origin, line by line, and their scan angles in degrees."""
    steps = np.arange(-0.75 * side, 0.75 * side, PULSE_SPACING)
    across, along = np.meshgrid(steps, steps)
    across += rng.uniform(0, PULSE_SPACING, (len(steps), 1))  # the mirror is not in step with the laser
    along += 0.15 * np.sin(along / 1.7)  # the aircraft pitches
    track = ALTITUDE * np.tan(np.radians(rng.uniform(9, 16)))
    targets = np.stack([across, along, np.zeros_like(along)], axis=-1).reshape(-1, 3)
    origins = targets * (0, 1, 0) + (-track, 0, ALTITUDE)
    directions = unit(targets - origins)

    heading = rng.uniform(0, 2 * np.pi)
    useful = (np.abs(turned(targets, heading)) < side / 2 + 6).all(axis=1)
    rays = Rays(turned(origins[useful], heading), turned(directions[useful], heading))
    return rays, np.degrees(np.arcsin(directions[useful, 0]))


def surface_echoes(rays: Rays, village: Village) -> np.ndarray:
    """One echo per pulse, from the ground or from the first opaque part in its way."""
    height = 0.0
    for _ in range(4):  # the rays are steep and the ground is gentle, so this converges at once
        to_ground = (height - rays.origins[:, 2]) / rays.directions[:, 2]
        x, y, _ = rays.at(to_ground).T
        height = village.ground_height(x, y)

    opaque = [part for part in village.parts if not part.free_path]
    to_part, struck = rays.first_hits([part.corners for part in opaque])
    bare = to_ground < to_part
    return echo_table(
        np.arange(len(bare)),
        np.minimum(to_ground, to_part),
        np.where(bare, GROUND, np.take([part.code for part in opaque], struck)),
        np.where(bare, village.ground_reflectance(x, y), np.take([part.reflectance for part in opaque], struck)),
        True,
    )


def foliage_echoes(rng: Generator, rays: Rays, part: Part) -> np.ndarray:
    """Up to three echoes per pulse, at random depths in the foliage."""
    pulses, enter, leave = rays.through(part.corners)
    ranges = enter + rng.exponential(part.free_path, (3, len(pulses))).cumsum(axis=0)
    within = ranges < leave
    spent = rng.random(within.sum()) < SPENT_CHANCE
    return echo_table(np.broadcast_to(pulses, ranges.shape)[within], ranges[within], part.code, part.reflectance, spent)


def echo_table(*columns: np.ndarray | float) -> np.ndarray:
    return np.rec.fromarrays(np.broadcast_arrays(*columns), dtype=ECHO)


def received(echoes: np.ndarray) -> np.ndarray:
    """The echoes that the scanner records, in the order of their arrival."""
    echoes = echoes[np.lexsort((echoes["range"], echoes["pulse"]))]
    stops_before = np.cumsum(echoes["last"]) - echoes["last"]
    echoes = echoes[stops_before == stops_before[first_of_pulse(echoes)]]
    is_first = np.diff(echoes["pulse"], prepend=-1) > 0
    return echoes[is_first | (np.diff(echoes["range"], prepend=0) > DEAD_ZONE)]


def first_of_pulse(echoes: np.ndarray) -> np.ndarray:
    return np.searchsorted(echoes["pulse"], echoes["pulse"])


def as_las(
    rng: Generator, echoes: np.ndarray, xyz: np.ndarray, scan_angles: np.ndarray, corner: tuple[float, float, float]
) -> laspy.LasData:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = np.full(3, 0.01), np.array(corner, float)
    header.add_crs(CRS)
    las = laspy.LasData(header)
    las.xyz = xyz + corner
    las.classification = echoes["code"]
    returns = np.bincount(echoes["pulse"])[echoes["pulse"]]
    las.number_of_returns = returns
    las.return_number = np.arange(len(echoes)) - first_of_pulse(echoes) + 1
    # A pulse's returns share its energy.
    las.intensity = np.round(255 * echoes["reflectance"] / returns * rng.lognormal(0, 0.06, len(echoes)))
    las.scan_angle = np.round(scan_angles[echoes["pulse"]]) / 0.006  # whole degrees, in the format's unit
    las.gps_time = 300_000 + echoes["pulse"] * PULSE_INTERVAL
    return las

"""Whether a model's labels for a scan would mean anything."""

import logging
from collections.abc import Sequence

import numpy as np

from pcnet_cli.datasets.patches import context_width
from pcnet_cli.datasets.scales import DENSEST_AIRBORNE, LARGEST_ROOM, SPARSEST_INDOORS
from pcnet_cli.datasets.store import StoredScan
from pcnet_cli.datasets.survey import Survey
from pcnet_cli.engine.card import Card
from pcnet_cli.engine.lots import may_join
from pcnet_cli.formats.scan import MAX_SHAPE_POINTS
from pcnet_cli.models.settings import Sampling

log = logging.getLogger(__name__)

LARGEST_SHAPE = 50
"""In metres."""


def misfit(card: Card, survey: Survey) -> str | None:
    """Why the model does not suit the scan, and the likely cause."""
    if not isinstance(card.sampling, Sampling):
        if survey.points > MAX_SHAPE_POINTS:
            return f"it has {survey.points:,} points, and the model knows single shapes"
        return shape_misfit(card, survey.extent, survey.low, survey.asprs)
    if missing := [name for name in card.sampling.required if name not in survey.features]:
        return f"the model needs {' and '.join(missing)}, which the scan lacks"
    if survey.spacing is None:
        return None
    known = card.trained_on
    sparser = survey.spacing / known.spacing
    is_far_wider = survey.extent > 4 * known.extent
    scales = (
        f"its points are {_rounded(survey.spacing)} m apart over {_rounded(survey.extent)} m, "
        f"and the model knows {_rounded(known.spacing)} m over {_rounded(known.extent)} m"
    )
    if sparser > 10 or (_knows_rooms(card) and is_far_wider and survey.spacing > SPARSEST_INDOORS):
        return f"{scales}. It is of another kind or, if not in metres, needs --units"
    # Density alone is no obstacle: it is thinned away.
    widest = 0.6 * min(card.sampling.core, known.extent)
    if survey.spacing > DENSEST_AIRBORNE:
        widest = min(widest, LARGEST_ROOM)
    if sparser < 1 / 3 and survey.extent < widest:
        return f"{scales}. It may be a room or an object"
    return None


def context_of(card: Card) -> float:
    """How many metres it looks into other files. Shapes and rooms are labelled alone."""
    sampling = card.sampling
    if not isinstance(sampling, Sampling) or sampling.height or sampling.cubes or _knows_rooms(card):
        return 0
    return context_width(sampling) + sampling.core * may_join(sampling)


def shape_misfit(card: Card, extent: float, place: Sequence[float], is_las: bool) -> str | None:
    """A shape may have any scale, so only a file that is placed in the world can tell that it is too wide for one."""
    is_placed = is_las or max(map(abs, place)) > 100 * extent
    if is_placed and extent > max(LARGEST_SHAPE, 4 * card.trained_on.extent):
        return f"it is a survey {_rounded(extent)} m wide, and the model knows single shapes"
    return None


def warn_if_unfamiliar(card: Card, sampling: Sampling, scan: StoredScan, name: str) -> None:
    spacing, known = scan.survey.spacing, card.trained_on.spacing
    if spacing and spacing > 2.5 * known:
        densities = _rounded(spacing**-2), _rounded(known**-2)
        log.warning("%s has %s points/m², and the model learnt from %s. Expect poorer labels.", name, *densities)
    if sampling.rooms and not sampling.is_room_high(height := float(np.ptp(scan.floor_and_ceiling))):
        log.warning(
            "%s is %.1f m high, so it is taken as one storey of the usual %.1f m. Label several storeys one by one.",
            *(name, height, sampling.rooms[1]),
        )


def _knows_rooms(card: Card) -> bool:
    return card.trained_on.extent < LARGEST_ROOM and card.trained_on.spacing < SPARSEST_INDOORS


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"

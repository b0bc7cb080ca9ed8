"""Whether a model's labels for a scan would mean anything."""

import logging

from pcnet_cli.datasets.survey import Survey
from pcnet_cli.engine.card import Card

log = logging.getLogger(__name__)

LARGEST_ROOM = 20
SPARSEST_INDOORS = 0.12
"""The extent and the spacing, in metres, that tell indoor scans from outdoor ones."""


def misfit(card: Card, survey: Survey) -> str | None:
    """Why the model does not suit the scan, and the likely cause."""
    if missing := [name for name in card.sampling.required if name not in survey.features]:
        return f"the model needs {' and '.join(missing)}, which the scan lacks"
    if survey.spacing is None:
        return None
    known = card.trained_on
    sparser, wider = survey.spacing / known.spacing, survey.extent / known.extent
    scales = (
        f"its points are {survey.spacing:.2g} m apart over {survey.extent:,.0f} m, "
        f"and the model knows {known.spacing:.2g} m over {known.extent:,.0f} m"
    )
    is_indoor = known.extent < LARGEST_ROOM
    if sparser > 10 or (is_indoor and sparser > 2 and wider > 4 and survey.spacing > SPARSEST_INDOORS):
        return f"{scales}. It is of another kind or, if not in metres, needs --units"
    # Density alone is no obstacle: it is thinned away.
    if sparser < 1 / 3 and survey.extent < 0.6 * card.sampling.core:
        return f"{scales}. It may be a room or an object"
    return None


def warn_if_sparse(card: Card, survey: Survey, name: str) -> None:
    if survey.spacing and survey.spacing > 2.5 * card.trained_on.spacing:
        densities = survey.spacing**-2, card.trained_on.spacing**-2
        log.warning("%s has %.2g points/m², and the model learnt from %.3g. Expect poorer labels.", name, *densities)

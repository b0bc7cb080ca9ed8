"""Small batches of awkward clouds."""

import numpy as np
from hypothesis import strategies as st

SHAPES = {
    "scattered": lambda rng, n: rng.normal(size=(n, 3)),
    "plane": lambda rng, n: rng.normal(size=(n, 3)) * (1, 1, 0) + (0, 0, 3),
    "line": lambda rng, n: rng.normal(size=(n, 1)) * rng.normal(size=3),
    "lattice": lambda rng, n: rng.integers(-2, 3, size=(n, 3)) / 2,
    "duplicates": lambda rng, n: rng.normal(size=(3, 3))[rng.integers(3, size=n)],
    "one place": lambda rng, n: np.tile(rng.normal(size=3), (n, 1)),
    "clump and outliers": lambda rng, n: rng.normal(size=(n, 3)) * rng.choice([0.01, 0.01, 0.01, 20], size=(n, 1)),
}

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def batches(draw, sizes=(70, 33, 9, 2, 1, 0)):
    """Float32 points and their row splits."""
    rng = draw(rngs)
    specs = draw(st.lists(st.tuples(st.sampled_from(list(SHAPES)), st.sampled_from(sizes)), min_size=1, max_size=3))
    clouds = [SHAPES[shape](rng, size) for shape, size in specs]
    return np.concatenate(clouds).astype(np.float32), np.cumsum([0, *map(len, clouds)])

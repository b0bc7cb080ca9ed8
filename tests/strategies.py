"""Small batches of awkward clouds."""

import os
from itertools import pairwise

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


def searched_batches():
    """Batches with clouds of many leaves. The simulator, which runs plain Python, gets smaller ones."""
    is_simulated = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
    return batches((70, 33, 2, 1, 0) if is_simulated else (700, 2500, 150, 33, 9, 2, 1, 0))


def queries_near(rng, points, row_splits):
    """A few float32 queries per cloud, on its points, beside them and far away; and their row splits."""
    clouds = [
        rng.choice(points[start:stop] if stop > start else np.zeros((1, 3)), size=rng.choice([12, 40, 1, 0]))
        for start, stop in pairwise(row_splits)
    ]
    queries = np.concatenate(clouds)
    queries = queries + rng.normal(size=queries.shape) * rng.choice([0, 0.05, 100], size=(len(queries), 1))
    return queries.astype(np.float32), np.cumsum([0, *map(len, clouds)])

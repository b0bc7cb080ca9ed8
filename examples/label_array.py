"""Label an array of coordinates with the bundled model."""

import numpy as np

from pcnet_cli import load_model

# Sloping land of 60 × 60 m in map coordinates, and on it a hall with a flat roof. Metres, z up.
rng = np.random.default_rng(0)
x, y = rng.uniform(-30, 30, (2, 30_000))
is_roof = (abs(x) < 10) & (abs(y) < 6)
z = np.where(is_roof, 7, 0.05 * x) + rng.normal(0, 0.02, len(x))
points = np.column_stack([x + 500_000, y + 5_400_000, z + 300])  # (N, 3) float64

model = load_model("aerial")
prediction = model.predict(points)

for code, name in model.card.written.legend.items():
    if (chosen := prediction.labels == code).any():
        print(f"{code:2} {name:17} {chosen.sum():6,} points, confidence {prediction.confidence[chosen].mean():.2f}")

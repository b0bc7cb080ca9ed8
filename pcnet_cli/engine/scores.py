"""One confusion matrix over a whole split, and the figures that come from it."""

from typing import Any

import numpy as np

from pcnet_cli.classes import Classes
from pcnet_cli.cloud import Array


class Confusion:
    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        self.counts = np.zeros((len(classes), len(classes) + 1), np.int64)
        """True class by predicted class. The last column is for predicted codes that belong to no class."""

    def add(self, true_codes: Array, predicted_codes: Array, times: Array | int = 1) -> None:
        """Points whose true code belongs to no class are not scored."""
        true, predicted = self.classes.indices_of(true_codes), self.classes.indices_of(predicted_codes)
        np.add.at(self.counts, (true, predicted), times * (true >= 0))

    def scores(self) -> dict[str, Any]:
        """Fractions. A class without true points has None, and stays out of the means."""
        true, found, hits = self.counts.sum(1), self.counts.sum(0)[:-1], self.counts.diagonal()
        present = true > 0
        accuracy, iou = hits / true.clip(min=1), hits / (true + found - hits).clip(min=1)
        return {
            "points": int(true.sum()),
            "overall_accuracy": float(hits.sum() / true.sum()),
            "mean_class_accuracy": float(accuracy[present].mean()),
            "mean_iou": float(iou[present].mean()),
            "classes": {
                name: {
                    "codes": list(self.classes.codes[i]),
                    "points": int(true[i]),
                    "iou": float(iou[i]) if present[i] else None,
                    "accuracy": float(accuracy[i]) if present[i] else None,
                    "precision": float(hits[i] / found[i]) if found[i] else None,
                }
                for i, name in enumerate(self.classes.names)
            },
        }

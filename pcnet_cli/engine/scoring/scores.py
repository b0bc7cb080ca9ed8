"""One confusion matrix over a whole split, and the figures that come from it."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np

from pcnet_cli.classes import Category, Classes
from pcnet_cli.cloud import Array


class Confusion:
    def __init__(self, classes: Classes, unit: str = "points") -> None:
        self.classes, self.unit = classes, unit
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
            self.unit: int(true.sum()),
            "overall_accuracy": float(hits.sum() / true.sum()),
            "mean_class_accuracy": float(accuracy[present].mean()),
            "mean_iou": float(iou[present].mean()),
            "classes": {
                name: {
                    "codes": list(self.classes.codes[i]),
                    self.unit: int(true[i]),
                    "iou": float(iou[i]) if present[i] else None,
                    "accuracy": float(accuracy[i]) if present[i] else None,
                    "precision": float(hits[i] / found[i]) if found[i] else None,
                }
                for i, name in enumerate(self.classes.names)
            },
        }


class PartConfusion(Confusion):
    """Adds ShapeNet's own measure, which is taken shape by shape."""

    def __init__(self, classes: Classes, categories: Iterable[Category]) -> None:
        super().__init__(classes)
        self.parts = {category.name: np.array(category.parts)[:, None] for category in categories}
        self.ious: dict[str, list[float]] = {name: [] for name in self.parts}

    def add_shape(self, category: str, true_codes: Array, predicted_codes: Array) -> None:
        """A shape's score is the mean over all parts of its category. One that is rightly absent scores 1."""
        self.add(true_codes, predicted_codes)
        true, found = true_codes == self.parts[category], predicted_codes == self.parts[category]
        hits, unions = (true & found).sum(1), (true | found).sum(1)
        self.ious[category].append(float(np.where(unions > 0, hits / unions.clip(min=1), 1).mean()))

    def scores(self) -> dict[str, Any]:
        ious = {name: own for name, own in self.ious.items() if own}
        return super().scores() | {
            "shapes": sum(map(len, ious.values())),
            "instance_iou": fmean(iou for own in ious.values() for iou in own),
            "category_iou": fmean(map(fmean, ious.values())),
            "categories": {name: {"shapes": len(own), "iou": fmean(own)} for name, own in ious.items()},
        }

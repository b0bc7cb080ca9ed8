"""The papers' figures, and what sets a score of ours apart from them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from pcnet_cli.datasets.modelnet import FORTY_SIZES, TEN_SIZES
from pcnet_cli.datasets.shape_set import ShapeSet
from pcnet_cli.datasets.shapenet import SHAPENET
from pcnet_cli.engine.scoring.evaluation import Exam
from pcnet_cli.models.settings import ShapeSampling
from pcnet_cli.wording import counted

OA, MACC, MIOU = "overall_accuracy", "mean_class_accuracy", "mean_iou"


@dataclass(frozen=True)
class Result:
    scores: dict[str, float]
    """In percent, as printed."""
    by_category: tuple[float, ...] = ()
    """In the benchmark's order."""
    votes: int = 1
    points: int = 0
    """Of a shape."""
    normals: bool = False
    """Whether they came from the meshes."""
    deviation: str | None = None


PAPERS = {"psicnn": "Ψ-CNN (Lei, Akhtar and Mian, 2019)", "acnn": "A-CNN (Komarichev, Zhong and Hua, 2019)"}
RESULTS = {
    ("psicnn", "modelnet10"): Result({OA: 94.6, MACC: 94.4}, points=10_000),
    ("psicnn", "modelnet40"): Result({OA: 92.0, MACC: 88.7}, points=10_000),
    ("psicnn", "shapenet"): Result(
        {"instance_iou": 86.8, "category_iou": 83.4},
        (84.2, 82.1, 83.8, 80.5, 91.0, 78.3, 91.6, 86.7, 84.7, 95.6, 74.8, 94.5, 83.4, 61.3, 75.9, 85.9),
        deviation="the paper trains one network per category",
    ),
    ("psicnn", "ruemonge"): Result({OA: 83.5, MACC: 74.7, MIOU: 63.6}),
    ("acnn", "modelnet10"): Result({OA: 95.5, MACC: 95.3}, votes=12, points=1024, normals=True),
    ("acnn", "modelnet40"): Result({OA: 92.6, MACC: 90.3}, votes=12, points=1024, normals=True),
    ("acnn", "shapenet"): Result(
        {"instance_iou": 86.1, "category_iou": 84.0},
        (84.2, 84.0, 88.0, 79.6, 91.3, 75.2, 91.6, 87.1, 85.5, 95.4, 75.3, 94.9, 82.5, 67.8, 77.5, 83.3),
        votes=12,
        normals=True,
    ),
    ("acnn", "s3dis"): Result({OA: 87.3, MIOU: 62.9}),
    ("acnn", "scannet"): Result(
        {OA: 85.4}, deviation="the paper scores voxels of version 1, not vertices of version 2"
    ),
}
S3DIS_AREA_5 = Result({OA: 85.5})

OFFICIAL_SIZES = {
    "modelnet10": TEN_SIZES,
    "modelnet40": FORTY_SIZES,
    "shapenet": (13_972, 2874),
    "s3dis": (204, 68),
    "scannet": (1201, 312),
}
"""Shapes or scans for training, with validation, and for testing."""
SIZE_TOLERANCE = 0.005
"""Layouts of one benchmark differ by a few training shapes."""


def published(exams: list[Exam], votes: int) -> dict[str, Any] | None:
    """None unless a paper has run this network on this benchmark."""
    pairs = {(exam.model.card.network, exam.dataset.manifest.kind) for exam in exams}
    if len(pairs) > 1 or not pairs <= RESULTS.keys():
        return None
    [(network, kind)] = pairs
    result = RESULTS[network, kind]
    folds = list(map(_test_areas, exams)) if kind == "s3dis" else []
    if folds == [{"Area_5"}]:
        result = S3DIS_AREA_5
    is_six_fold = sorted(map(sorted, folds)) == [[f"Area_{number}"] for number in range(1, 7)]
    reasons = [reason for exam in exams for reason in _differences(exam, result, is_six_fold)]
    if folds and result is not S3DIS_AREA_5 and not is_six_fold:
        reasons.append("the paper pools six folds, one per area")
    if votes != result.votes:
        reasons.append(f"the paper has {counted(result.votes, 'vote')}")
    facts: dict[str, Any] = {name: round(value / 100, 3) for name, value in result.scores.items()}
    if result.by_category:
        facts["categories"] = {
            c.name: round(iou / 100, 3) for c, iou in zip(SHAPENET.categories or (), result.by_category, strict=True)
        }
    return {"paper": PAPERS[network], **facts, "comparable": not reasons, "differences": list(dict.fromkeys(reasons))}


def _test_areas(exam: Exam) -> set[str]:
    manifest = exam.dataset.manifest
    rooms = zip(manifest.files, manifest.splits(exam.test), strict=True)
    return {room.name.partition("/")[0] for room, split in rooms if split == "test"}


def _differences(exam: Exam, result: Result, is_fold: bool) -> list[str]:
    card, manifest = exam.model.card, exam.dataset.manifest
    splits = Counter(manifest.splits(exam.test))
    sizes, official = (splits["train"] + splits["val"], splits["test"]), OFFICIAL_SIZES.get(manifest.kind)
    if official and is_fold:
        is_whole = sum(sizes) == sum(official)
    else:
        is_whole = not official or (sizes[1] == official[1] and abs(sizes[0] / official[0] - 1) < SIZE_TOLERANCE)
    sampling = card.sampling if isinstance(card.sampling, ShapeSampling) else None
    shapes = exam.dataset.shapes if isinstance(exam.dataset, ShapeSet) else []
    checks = {
        "this is the synthetic sample": manifest.is_sample,
        f"this is the {exam.split} split": exam.split != "test",
        f"{sizes[0]:,} to train on and {sizes[1]:,} to test are not the benchmark's whole splits": not is_whole,
        "the model was trained on other data": card.trained_on.fingerprint != exam.dataset.fingerprint,
        f"the paper has {result.points:,} points per shape": sampling and sampling.points < result.points,
        "the paper has the meshes' normals": result.normals and any(shape.normals is None for shape in shapes),
        "the recipe is not the paper's, unchanged and to its end": not card.follows_paper,
        str(result.deviation): result.deviation,
    }
    return [reason for reason, holds in checks.items() if holds]

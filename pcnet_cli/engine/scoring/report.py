"""What `eval` says of some exams, and where their picture goes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pcnet_cli.engine.scoring.evaluation import Exam, evaluate, new_tally
from pcnet_cli.engine.scoring.published import published
from pcnet_cli.engine.scoring.scores import Confusion
from pcnet_cli.progress import Progress, silent
from pcnet_cli.workspace import Workspace


@dataclass(frozen=True)
class Report:
    facts: dict[str, Any]
    confusion: Confusion
    title: str
    picture: Path


def report_on(workspace: Workspace, exams: list[Exam], votes: int = 1, progress: Progress = silent) -> Report:
    """The pooled scores, beside those of a single pass and of the paper where there are any."""
    first, names = exams[0], [exam.model.name for exam in exams]
    first_vote = new_tally(first.dataset) if votes > 1 else None
    confusion = evaluate(exams, votes, progress, first_vote)
    facts: dict[str, Any] = {"models": names, "split": first.split, **confusion.scores()}
    if first_vote:
        single = first_vote.scores()
        facts |= {"votes": votes, "single_pass": {k: v for k, v in single.items() if k.endswith(("iou", "accuracy"))}}
    if paper := published(exams, votes):
        facts["published"] = paper
    title = f"{', '.join(names)} on {first.dataset.name}, {first.split}"
    return Report(facts, confusion, title, _picture_path(workspace, exams, votes))


def _picture_path(workspace: Workspace, exams: list[Exam], votes: int) -> Path:
    """In the first model's run, if it has one."""
    first, model = exams[0], exams[0].model
    pooled = "-pooled" if len(exams) > 1 else ""
    voted = f"-{votes}-votes" if votes > 1 else ""
    name = f"confusion-{first.dataset.name}-{first.split}{pooled}{voted}.png"
    is_run = model.path.parent.parent == workspace.runs.folder
    return model.path.with_name(name) if is_run else workspace.scores / f"{Path(model.name).stem}-{name}"

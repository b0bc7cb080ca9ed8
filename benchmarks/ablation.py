"""Trains A-CNN with each of its ideas left out, for equally many epochs, and prints the paper's ablation table.

python benchmarks/ablation.py DATASET EPOCHS [WORKDIR]

The runs stay in the workspace as `ablation-…`. One that is there already is scored, not trained again.
"""

import sys
from pathlib import Path

from pcnet_cli.engine.devices import choose_device
from pcnet_cli.engine.model import Model
from pcnet_cli.engine.scoring.evaluation import evaluate, set_exam
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.runs import Request, new_run
from pcnet_cli.workspace import DEFAULT_WORKDIR, MODEL_FILE, Workspace

VARIANTS = {
    "Full": ([], "90.3 / 92.6"),
    "Overlapping balls": (["overlap=true"], "89.2 / 91.7"),
    "No annular convolution": (["annular=false"], "89.2 / 91.8"),
    "No ordering": (["ordered=false"], "89.6 / 92.0"),
}
"""The changes, and the published mean class and overall accuracy on ModelNet40."""


def main(dataset: str, epochs: str, workdir: str | Path = DEFAULT_WORKDIR) -> None:
    workspace, device = Workspace(Path(workdir)), choose_device()
    print("| A-CNN | Published, ModelNet40 | Ours | Validation |\n|---|---|---|---|")
    for variant, (changes, published) in VARIANTS.items():
        name = f"ablation-{dataset}-{epochs}-{variant.lower().replace(' ', '-')}"
        if not (path := workspace.runs.folder / name / MODEL_FILE).exists():
            request = Request(network="acnn", data=dataset, epochs=int(epochs), changes=changes)
            Trainer(new_run(workspace, request, name), device).train()
        model = Model(path, device)
        scores = evaluate([set_exam(workspace, model)]).scores()
        ours = " / ".join(f"{100 * scores[key]:.1f}" for key in ("mean_class_accuracy", "overall_accuracy"))
        print(f"| {variant} | {published} | {ours} | {100 * model.card.validation_score:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

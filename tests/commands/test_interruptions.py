"""Commands that are killed, run out of room, or meet each other in one workspace."""

import errno
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pcnet_cli.engine.training import loop
from tests.scenes import TILE

pytestmark = pytest.mark.subprocess

WORK = Path("pcnet-work")
ROOT = Path(__file__).parents[2]
TRAIN = {
    "psicnn": "psicnn --epochs 3 --set widths=8,8 --set head=8 --set voxel_spacings=4",
    "acnn": "acnn --epochs 1 --set batch_size=2 --set points=256",
    "psiunet": "psiunet --epochs 1 --set crop=8000 --set batch_size=5",
    "fine-tuned": "psiunet --epochs 1 --from aerial --set batch_size=5",
}
RUN_FILES = ["curves.png", "metrics.csv", "model.safetensors", "run.json"]

PAUSING = """
import sys
from pcnet_cli.main import run

name, renames = sys.argv.pop(1), int(sys.argv.pop(1))
if sys.argv[1] == "train":
    from pcnet_cli.engine.training import loop
    loop.CHECKPOINT_SECONDS = loop.TRAINED_PER_SAVED = -1

def pause(event, arguments):
    global renames
    if event == "os.rename" and str(arguments[1]).endswith(name) and not (renames := renames - 1):
        print("paused", flush=True)
        input()

sys.addaudithook(pause)
run()
"""


@pytest.fixture
def paused(monkeypatch):
    """Starts a command, and lets it run until it is about to give a file this name for the nth time."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr("pcnet_cli.workspace.CLAIM_SECONDS", 0)
    started = []

    def start(name, nth, *words):
        command = [sys.executable, "-c", PAUSING, name, str(nth), *words]
        started.append(process := subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        assert process.stdout.readline() == "paused\n"
        return process

    yield start
    for process in started:
        kill(process)


@pytest.fixture
def prepared(pcnet, trained):
    shutil.copytree(trained.datasets.folder, WORK / "datasets")


def kill(process):
    with process:
        process.kill()


def train(network="psicnn"):
    return ["train", *TRAIN[network].split(), "--device", "cpu"]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def weights_of(run):
    return (WORK / "runs" / run / "model.safetensors").read_bytes()


@pytest.mark.parametrize("network", TRAIN)
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(pcnet, prepared, paused, network):
    kill(paused("checkpoint.safetensors", 4, *train(network), "--name", "killed"))
    resumed = pcnet(*train(network), "--resume")
    assert resumed.status == 0 and resumed.err.startswith("Resuming")
    assert pcnet(*train(network), "--name", "unbroken").status == 0
    assert weights_of("killed") == weights_of("unbroken")
    assert names_in(WORK / "runs") == ["killed", "unbroken"] and names_in(WORK / "runs" / "killed") == RUN_FILES


def test_resume_finishes_the_job_from_every_state_that_a_kill_can_leave(pcnet, prepared, monkeypatch):
    states = [shutil.copytree(WORK, "state")]

    def leaving_copies(rename):
        def renamed(*paths):
            states.append(shutil.copytree(WORK, f"before-{len(states)}"))
            rename(*paths)
            states.append(shutil.copytree(WORK, f"after-{len(states)}"))

        return renamed

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 10**6)
        patch.setattr(Path, "replace", leaving_copies(Path.replace))
        assert pcnet(*train()).status == 0
    assert len(states) == 15
    for state in map(Path, states):
        assert pcnet(*train(), "--resume", "--workdir", state).status == 0
        assert (state / "runs/psicnn/model.safetensors").read_bytes() == weights_of("psicnn")
        assert names_in(state / "runs") == ["psicnn"] and names_in(state / "runs/psicnn") == RUN_FILES, state


def test_a_killed_prepare_leaves_no_dataset_and_can_be_repeated(pcnet, paused):
    kill(paused("town", 1, "prepare", "scans", "--name", "town"))
    assert names_in(WORK / "datasets") and all(name.startswith(".") for name in names_in(WORK / "datasets"))
    assert pcnet("prepare", "scans", "--name", "town").status == 0
    assert names_in(WORK / "datasets") == ["town"]


def test_two_prepares_at_once_get_a_name_each(pcnet, paused):
    first = paused("scans-sample", 1, "prepare", "scans")
    assert "Another command is making" in pcnet("prepare", "scans", "--name", "scans-sample").err
    assert pcnet("prepare", "scans", "--json").json()["dataset"] == "scans-sample-2"
    first.communicate("\n")
    assert first.returncode == 0 and names_in(WORK / "datasets") == ["scans-sample", "scans-sample-2"]
    assert pcnet("info", "scans-sample").status == 0


def test_other_commands_work_beside_a_training_and_leave_it_alone(pcnet, prepared, paused):
    first = paused("checkpoint.safetensors", 3, *train())
    assert "Another command is training" in pcnet(*train(), "--resume").err
    assert pcnet(*train(), "--json").json()["run"] == "psicnn-2"
    assert pcnet("info", "--json").json()["unfinished"] == ["psicnn"]
    assert pcnet("eval").status == pcnet("predict", TILE, "-o", "out.laz").status == 0
    first.communicate("\n")
    assert first.returncode == 0 and weights_of("psicnn") == weights_of("psicnn-2")


@pytest.mark.parametrize("command", [["prepare", "scans"], ["prepare", "shapes"], train()], ids=lambda words: words[1])
def test_a_full_disk_gets_one_message_and_the_command_can_be_repeated(pcnet, prepared, command):
    resource = pytest.importorskip("resource")
    assert pcnet(*command, "--name", "first").status == 0  # compiles while files may still grow
    before, limits = set(WORK.rglob("*")), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        done = pcnet(*command, "--name", "second")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert done.status == 1 and done.err.count("Error: Cannot write") == 1 and ".partial" not in done.err
    assert set(WORK.rglob("*")) == before
    assert pcnet(*command, "--name", "second").status == 0


def test_a_full_disk_outside_the_workspace_gets_a_message_too(pcnet, prepared, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(loop.Trainer, "_warm_up", full)  # as Numba's cache would
    done = pcnet(*train())
    assert done.status == 1 and "No space left on device. Make room" in done.err

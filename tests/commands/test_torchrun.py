"""Training in two real processes, on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch

from pcnet_cli.datasets.prepare import prepare
from pcnet_cli.engine.training.loop import Trainer
from pcnet_cli.engine.training.runs import Request, new_run
from pcnet_cli.engine.training.team import Team
from pcnet_cli.workspace import Workspace
from tests.commands.test_interruptions import ROOT, RUN_FILES, TRAIN, names_in

pytestmark = pytest.mark.subprocess

CPU = torch.device("cpu")

# The command, but that each process keeps its last weights, and that one may have a mishap.
WATCHED = """
import os
import safetensors.torch
from pcnet_cli.engine.training import loop
from pcnet_cli.errors import InputError
from pcnet_cli.main import run

loop.CHECKPOINT_SECONDS = loop.TRAINED_PER_SAVED = -1
Trainer, mishap = loop.Trainer, os.environ["MISHAP"] * (os.environ["RANK"] == "1")

class Watched(Trainer):
    def _load(self, step):
        if step == 2 and mishap == "error":
            raise InputError("The second process cannot read.")
        if step == 2 and mishap == "kill":
            os._exit(9)
        return None if step == 2 and mishap == "no labels" else super()._load(step)

    def _share_done(self):
        return 1 if mishap == "fast clock" else super()._share_done()

    def train(self, *arguments):
        super().train(*arguments)
        safetensors.torch.save_file(dict(self.network.named_parameters()), f"rank-{self.team.rank}")

loop.Trainer = Watched
run()
"""


@pytest.fixture
def torchrun(pcnet, trained):
    shutil.copytree(trained.datasets.folder, "pcnet-work/datasets")
    Path("watched.py").write_text(WATCHED)

    def run(words, mishap=""):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
        program = "-m pcnet_cli" if mishap is None else "watched.py"
        command = f"{launcher} {program} train {words} --device cpu --json"
        settings = {"PYTHONPATH": str(ROOT), "MISHAP": mishap or "", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
        return subprocess.run(
            [sys.executable, *command.split()], env=os.environ | settings, capture_output=True, text=True, timeout=300
        )

    return run


def assert_ranks_agree():
    first, second = (safetensors.torch.load_file(f"rank-{rank}") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_only_the_first_process_prints_and_writes(torchrun, pcnet):
    done = torchrun(TRAIN["acnn"], mishap=None)
    assert json.loads(done.stdout)["run"] == "acnn" and done.stderr.count("Training acnn") == 1
    assert names_in(Path("pcnet-work/runs")) == ["acnn"] and names_in(Path("pcnet-work/runs/acnn")) == RUN_FILES
    assert pcnet("eval").status == 0


def test_a_fine_tuning_that_loses_a_process_resumes_to_the_weights_of_an_unbroken_one(torchrun):
    words = "psiunet --epochs 1 --from aerial --set batch_size=3"
    assert torchrun(words, "kill").returncode == 1
    assert "Resuming" in torchrun(f"{words} --resume").stderr
    assert_ranks_agree()
    resumed = Path("rank-0").read_bytes()
    assert json.loads(torchrun(words).stdout)["run"] == "psiunet-2"
    assert Path("rank-0").read_bytes() == resumed


def test_a_batch_without_labels_in_one_process_is_skipped_by_all(torchrun):
    assert json.loads(torchrun(f"{TRAIN['psicnn']} --set batch_size=4", "no labels").stdout)["steps"] > 3
    assert_ranks_agree()


def test_the_first_process_keeps_the_time_for_all(torchrun):
    done = torchrun(TRAIN["psicnn"].replace("--epochs 3", "--minutes 0.04"), "fast clock")
    assert json.loads(done.stdout)["steps"] > 1
    assert_ranks_agree()


@pytest.mark.parametrize(
    ("words", "message"), [("--set batch_size=4", "second process cannot read"), ("--data nothing", "no dataset named")]
)
def test_an_error_in_one_process_is_told_once_and_stops_all(torchrun, words, message):
    done = torchrun(f"{TRAIN['psicnn']} {words}", "error")
    assert done.returncode == 1 and done.stderr.count(message) == 1 and not done.stdout
    assert not re.search(r"pcnet_cli.*, line \d", done.stderr)


@pytest.mark.parametrize("kind", ["scans", "shapes", "shapenet"])
def test_a_team_draws_the_samples_of_one_large_batch_and_gives_each_weight_a_gradient(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(Team, "sharing", lambda team, network: network)
    monkeypatch.setattr(Team, "sum", lambda team, *values: values)
    prepare(workspace := Workspace(tmp_path), kind)
    for network in ("psicnn", "acnn", "psiunet"):
        alone = Trainer(new_run(workspace, Request(network=network, changes=["batch_size=4"])), CPU)
        run = new_run(workspace, Request(network=network, changes=["batch_size=2"], processes=2))
        shares = [Trainer(run, CPU, Team(CPU, rank, 2))._load(5)[0].points for rank in range(2)]
        assert torch.cat(shares).equal(alone._load(5)[0].points)
        alone._warm_up()
        assert all(weight.grad is not None for weight in alone.network.parameters())

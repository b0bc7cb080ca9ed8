"""A real Dask cluster: a scheduler and two worker processes, all on loopback."""

import os
import socket
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest
from distributed import Client, LocalCluster

from pcnet_cli.engine.labelling import cluster as cluster_module
from pcnet_cli.engine.labelling import forecast
from tests.scenes import write_scene
from tests.surveys import agreement, quarters, write_tiles

pytestmark = pytest.mark.subprocess
TILES, OUT = Path("tiles"), Path("out")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1 here, which later tests' commands would inherit
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **options) as running,
    ):
        yield running


def test_a_cluster_gives_the_labels_of_the_whole_survey_though_a_worker_is_killed(pcnet, survey, cluster):
    tiles, killed = write_tiles(TILES, survey[0], quarters(survey[0])), []

    def kill_a_busy_worker():
        with Client(cluster, set_as_default=False) as client:
            deadline = time.monotonic() + 120
            while not list(OUT.glob(".*/*/*/")) and time.monotonic() < deadline:
                time.sleep(0.002)
            busy = [address for address, tasks in client.processing().items() if tasks]
        killed.extend(nanny.pid for nanny in cluster.workers.values() if nanny.worker_address == busy[0])
        psutil.Process(killed[0]).kill()

    (killer := threading.Thread(target=kill_a_busy_worker)).start()
    done = pcnet("predict", TILES, "-o", OUT, "--scheduler", cluster.scheduler_address, "--json")
    killer.join()
    assert killed and done.status == 0 and not done.json()["failed"]
    assert agreement(OUT, tiles, survey[1]) > 0.9999 and len(list(OUT.iterdir())) == 4
    assert len(pcnet("predict", TILES, "-o", OUT, "--json").json()["up_to_date"]) == 4


def test_workers_load_a_run_and_their_errors_and_warnings_come_back(pcnet, trained, cluster, monkeypatch):
    monkeypatch.setattr(forecast, "WORTH_A_TRIAL", 0)
    write_scene(TILES / "sparse.las", side=80)
    write_scene(TILES / "room.las", side=2, points=20_000)
    model = "--model", "psicnn", "--workdir", trained.root
    done = pcnet("predict", TILES, "-o", OUT, "--format", "ply", *model, "--scheduler", cluster.scheduler_address)
    assert done.status == 1 and [path.name for path in OUT.iterdir()] == ["sparse.ply"]
    assert "may be a room" in done.err and "Expect poorer labels" in done.err and " seconds, " in done.err


def test_no_scheduler_and_no_dask_are_each_told_in_one_message(pcnet, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        command = "predict", write_scene(Path("scan.las")), "-o", "out.las", "--scheduler", address
        assert pcnet(*command).err.startswith(f"Error: No Dask scheduler answers at {address}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install" in pcnet(*command).err

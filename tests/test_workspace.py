import errno
import os
import subprocess
import sys

import pytest

from pcnet_cli import workspace
from pcnet_cli.atomic import remove_leftovers, replacing, scratch_path
from pcnet_cli.errors import InputError
from pcnet_cli.workspace import Workspace

WORKING = """
import sys
from pathlib import Path
from pcnet_cli.atomic import scratch_path

with scratch_path(Path(sys.argv[1])) as scratch:
    scratch.mkdir()
    (scratch / "points").write_text("many")
    print(scratch.name, flush=True)
    input()
"""


def test_scratch_stays_while_its_process_lives_and_goes_once_it_is_killed(tmp_path):
    words = [sys.executable, "-c", WORKING, tmp_path / "a.laz"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        points = tmp_path / other.stdout.readline().strip() / "points"
        remove_leftovers(tmp_path)
        assert points.read_text() == "many"
        other.kill()
    assert points.exists()
    with replacing(tmp_path / "b.laz") as partial:
        partial.touch()
    assert list(tmp_path.iterdir()) == [tmp_path / "b.laz"]


def test_a_process_spares_its_own_scratch_and_what_is_not_scratch(tmp_path):
    others = {tmp_path / name for name in ("a.partial", ".a.partial", ".a.lock", "a.0123abcd.partial")}
    for file in (*others, tmp_path / ".a.0123abcd.partial"):
        file.touch()
    with scratch_path(tmp_path / "a") as scratch:
        scratch.touch()
        remove_leftovers(tmp_path)
        assert scratch.exists()
    assert set(tmp_path.iterdir()) == others


def test_every_file_is_on_the_disk_before_its_folder_has_its_name(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((file.read(), (tmp_path / "new").exists())))
    with replacing(tmp_path / "new") as partial:
        (partial / "inner").mkdir(parents=True)
        (partial / "a").write_text("a")
        (partial / "inner" / "b").write_text("b")
    assert sorted(synced) == [(b"a", False), (b"b", False)]


def test_a_disk_that_says_late_that_it_is_full_costs_no_old_file(tmp_path, monkeypatch):
    def full(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    (target := tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="No space left"), replacing(target) as partial:
        partial.write_text("new")
    assert target.read_text() == "old" and list(tmp_path.iterdir()) == [target]


def test_a_name_is_taken_from_the_moment_that_it_is_claimed(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "CLAIM_SECONDS", 0)
    shelf = Workspace(tmp_path).datasets
    (first, claim), (second, other_claim) = shelf.vacancy(None, "town"), shelf.vacancy(None, "town")
    assert (first.name, second.name) == ("town", "town-2")
    with claim, other_claim, pytest.raises(InputError, match="Another command is making"):
        shelf.vacancy("town", "")
    assert not any(shelf.folder.iterdir())
    assert shelf.vacancy("town", "")[0] == first


def test_a_misspelt_model_is_told_of_the_bundled_one(tmp_path):
    with pytest.raises(InputError, match="or the bundled aerial"):
        Workspace(tmp_path).model("arial")
    (run := tmp_path / "runs" / "town").mkdir(parents=True)
    (run / "model.safetensors").touch()
    with pytest.raises(InputError, match="Choose from: town, aerial"):
        Workspace(tmp_path).model("arial")

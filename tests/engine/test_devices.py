import tomllib
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from pcnet_cli.engine import devices
from pcnet_cli.errors import InputError


def test_a_gpu_that_cannot_be_used_is_a_notice_for_auto_and_an_error_for_cuda(monkeypatch, caplog):
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert devices.choose_device("auto").type == "cpu"
    assert "pip install" in caplog.text
    with pytest.raises(InputError, match="without CUDA"):
        devices.choose_device("cuda:0")


def test_without_numba_cuda_the_remedy_is_the_version_that_the_extra_pins(monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(devices.metadata, "version", Mock(side_effect=devices.metadata.PackageNotFoundError))
    [requirement] = project["optional-dependencies"]["cuda"]
    assert devices.cuda_obstacle().endswith(f'pip install "{requirement}"')

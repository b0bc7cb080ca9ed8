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

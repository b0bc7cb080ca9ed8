"""Chooses where to compute."""

import ctypes
import logging
import platform
import re
import shutil
from importlib import metadata

import torch

from pcnet_cli.errors import InputError
from pcnet_cli.wording import counted

log = logging.getLogger(__name__)

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def choose_device(name: str = "auto") -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", name)):
        raise InputError(f"There is no device {name!r}. Give auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")
    if obstacle := cuda_obstacle():
        if name != "auto":
            raise InputError(f"Cannot use {name}: {obstacle}")
        if has_gpu():
            log.warning("Using the CPU: %s", obstacle)
        return torch.device("cpu")
    index = int(match[1] or 0)
    if index >= torch.cuda.device_count():
        raise InputError(f"There is no {name}. This machine has cuda:0 to cuda:{torch.cuda.device_count() - 1}.")
    return torch.device("cuda", index)


def reuse_freed_memory() -> None:
    """For the whole process. Each layer's result would otherwise be fresh pages, which the system must first clear."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_MAX, 0), (M_ARENA_MAX, 1), (M_TRIM_THRESHOLD, 2**29)):
            ctypes.CDLL(None).mallopt(option, value)


def has_gpu() -> bool:
    return torch.cuda.is_available() or shutil.which("nvidia-smi") is not None


def cuda_obstacle() -> str | None:
    """Why no GPU can be used, and the remedy."""
    if not has_gpu():
        return "no NVIDIA GPU was found. Use --device cpu."
    if torch.version.cuda is None:
        return "this PyTorch is built without CUDA. Run the `pip install torch` line from pytorch.org/get-started."
    if not torch.cuda.is_available():
        return "PyTorch sees no GPU. Check the NVIDIA driver and CUDA_VISIBLE_DEVICES."
    try:
        metadata.version("numba-cuda")
    except metadata.PackageNotFoundError:
        cuda = torch.version.cuda.split(".")[0]
        return f'the GPU needs numba-cuda. Run: pip install "numba-cuda[cu{cuda}]~=0.30.4"'
    return None


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"cpu ({counted(torch.get_num_threads(), 'thread')})"

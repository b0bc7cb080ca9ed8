"""The safetensors files of models and checkpoints, with their descriptions as metadata."""

from pathlib import Path
from typing import TypeVar

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from pcnet_cli.atomic import replacing
from pcnet_cli.errors import InputError
from pcnet_cli.stored import Stored

Description = TypeVar("Description", bound=Stored)


def write_tensors(path: Path, description: Stored, tensors: dict[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(plain, {"pcnet": description.model_dump_json()}))


def read_tensors(path: Path, kind: type[Description]) -> tuple[Description, dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            description = kind.read((file.metadata() or {})["pcnet"], path)
        return description, safetensors.torch.load(path.read_bytes())
    except (OSError, KeyError, SafetensorError, ValueError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not a pcnet model. Copy it again, upgrade pcnet, or train anew.")

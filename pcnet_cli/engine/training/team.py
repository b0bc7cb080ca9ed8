"""The processes that train one network together: those that torchrun has started, or this one alone."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed.nn  # imported after the group is made, it would keep gloo's threads alive, to abort at exit
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from pcnet_cli.errors import InputError


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the process that keeps the time, validates, writes and prints."""
        return self.rank == 0

    def sum(self, *values: float) -> list[float]:
        """Each value over all processes. It waits for them."""
        sums = torch.tensor(values, dtype=torch.float64, device="cpu")
        if self.size > 1:
            distributed.all_reduce(sums)
        return sums.tolist()

    def leaders(self, text: str) -> str:
        """The text that the leader gives. torch's own way would unpickle it."""
        own = text.encode() if self.leads else b""
        [length] = self.sum(len(own))
        return bytes(map(int, self.sum(*own.ljust(int(length), b"\0")))).decode()

    def sharing(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the team."""
        return DistributedDataParallel(network) if self.size > 1 else network


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    """Under torchrun, each process of a machine takes the GPU of its local rank."""
    if not distributed.is_torchelastic_launched():
        yield Team(device)
        return
    if is_cuda := device.type == "cuda":
        device = torch.device("cuda", device.index + int(os.environ["LOCAL_RANK"]))
        if device.index >= torch.cuda.device_count():
            raise InputError(f"This machine has no {device} for its next process. Give --nproc-per-node gpu.")
        torch.cuda.set_device(device)
    try:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if is_cuda else "gloo")
        team = Team(device, distributed.get_rank(), distributed.get_world_size())
        if team.sum(is_cuda) != [is_cuda * team.size]:
            raise InputError("Only some of these processes can use a GPU. Add --device cuda to see which, and why.")
        yield team
    except RuntimeError as error:
        if is_break(error):
            raise InputError("Another process has stopped or is out of reach. Repeat with --resume.") from error
        raise
    distributed.destroy_process_group()


def is_break(error: RuntimeError) -> bool:
    """Whether it tells only that another process has gone. gloo has no exception of its own."""
    return bool(re.search(r"gloo.transport", str(error)))

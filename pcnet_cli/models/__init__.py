"""The networks. Each has a file here, a TOML file of recipes beside it, and a line in this table."""

import pkgutil
from typing import TYPE_CHECKING

from pcnet_cli.errors import InputError

if TYPE_CHECKING:
    from pcnet_cli.models.network import Network

# Named, not imported, so that the settings can be read without loading torch.
NETWORKS = {"psiunet": "psiunet:PsiUNet", "psicnn": "psicnn:PsiCNN", "acnn": "acnn:ACNN"}


def network_named(name: str) -> "type[Network]":
    if name not in NETWORKS:
        raise InputError(f"There is no network named {name!r}. Choose from: {', '.join(NETWORKS)}.")
    network: type[Network] = pkgutil.resolve_name(f"{__package__}.{NETWORKS[name]}")
    return network

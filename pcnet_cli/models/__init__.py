"""The networks. Each has a file here, a TOML file of recipes beside it, and a line in this table."""

from pcnet_cli.errors import InputError
from pcnet_cli.models.acnn import ACNN
from pcnet_cli.models.network import Network
from pcnet_cli.models.psicnn import PsiCNN

NETWORKS: dict[str, type[Network]] = {"psicnn": PsiCNN, "acnn": ACNN}


def network_named(name: str) -> type[Network]:
    if name not in NETWORKS:
        raise InputError(f"There is no network named {name!r}. Choose from: {', '.join(NETWORKS)}.")
    return NETWORKS[name]

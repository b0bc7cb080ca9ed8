"""The kinds of dataset. Each has a file here and a line in this table."""

from pcnet_cli.datasets.kind import Kind
from pcnet_cli.datasets.s3dis import S3DIS
from pcnet_cli.datasets.scans import SCANS
from pcnet_cli.errors import InputError

KINDS = {"scans": SCANS, "s3dis": S3DIS}


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"There is no kind of dataset named {name!r}. Choose from: {', '.join(KINDS)}.")
    return KINDS[name]

"""Read scans in chunks, and write them back with labels."""

from pcnet_cli.formats.files import (
    STAMPED,
    SUFFIXES,
    WRITABLE,
    check_output,
    open_measurable,
    open_scan,
    read_cloud,
    read_shape,
    without_copc,
    write_labelled,
)
from pcnet_cli.formats.folders import files_below, find_scans, scans_named
from pcnet_cli.formats.hints import NO_HINTS, Hints, z_up
from pcnet_cli.formats.scan import Scan

__all__ = [
    "NO_HINTS",
    "STAMPED",
    "SUFFIXES",
    "WRITABLE",
    "Hints",
    "Scan",
    "check_output",
    "files_below",
    "find_scans",
    "open_measurable",
    "open_scan",
    "read_cloud",
    "read_shape",
    "scans_named",
    "without_copc",
    "write_labelled",
    "z_up",
]

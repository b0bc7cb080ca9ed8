"""Read scans in chunks, and write them back with labels."""

from pcnet_cli.formats.files import (
    SUFFIXES,
    check_output,
    files_below,
    find_scans,
    open_measurable,
    open_scan,
    read_cloud,
    write_labelled,
)
from pcnet_cli.formats.scan import Scan
from pcnet_cli.formats.units import Units, parse_units

__all__ = [
    "SUFFIXES",
    "Scan",
    "Units",
    "check_output",
    "files_below",
    "find_scans",
    "open_measurable",
    "open_scan",
    "parse_units",
    "read_cloud",
    "write_labelled",
]

"""The header of a LAS file as its bytes, so that what pcnet does not set stays as it was."""

import numpy as np

from pcnet_cli.cloud import Array

FIELDS = np.dtype(
    [
        ("signature", "S4"),
        ("source_id", "<u2"),
        ("encoding", "<u2"),
        ("project_id", "V16"),
        ("major", "u1"),
        ("minor", "u1"),
        ("system", "S32"),
        ("software", "S32"),
        ("day_and_year", "<u2", 2),
        ("size", "<u2"),
        ("points_start", "<u4"),
        ("vlr_count", "<u4"),
        ("point_format", "u1"),
        ("point_size", "<u2"),
        ("legacy_count", "<u4"),
        ("legacy_by_return", "<u4", 5),
        ("scales", "<f8", 3),
        ("offsets", "<f8", 3),
        ("high_and_low", "<f8", (3, 2)),
        ("waveforms_start", "<u8"),
        ("evlrs_start", "<u8"),
        ("evlr_count", "<u4"),
        ("count", "<u8"),
        ("by_return", "<u8", 15),
        ("gps_times", "V18"),
    ]
)
SIZE_OF_MINOR = {0: 227, 1: 227, 2: 227, 3: 235, 4: 375, 5: 393}
"""Each version adds fields at the end."""
WAVEFORMS_BESIDE, CRS_IS_WKT = 4, 16  # bits of the encoding
COMPRESSED = 128  # a bit of the point format
MAX_LEGACY_COUNT = 2**32 - 1


class Header:
    def __init__(self, data: bytes) -> None:
        """`data` is all of a header, with what its producer added at the end."""
        self.fields = _fields_of(data)
        if self.fields["major"] != 1 or self.minor not in SIZE_OF_MINOR:
            raise ValueError(f"it claims to be LAS {self.fields['major']}.{self.minor}")
        size = SIZE_OF_MINOR[self.minor]
        self.fields, self.appendix = _fields_of(data[:size]), data[size:]

    def __bytes__(self) -> bytes:
        return self.fields.tobytes()[: SIZE_OF_MINOR[self.minor]] + self.appendix

    @property
    def minor(self) -> int:
        return int(self.fields["minor"])

    def state_counts(self, count: int, by_return: Array) -> None:
        """LAS 1.4 may repeat them for older readers, and does if it did."""
        fields = self.fields
        fields["count"], fields["by_return"] = count, by_return
        has_legacy = self.minor < 4 or (fields["legacy_count"] and count <= MAX_LEGACY_COUNT)
        fields["legacy_count"], fields["legacy_by_return"] = (count, by_return[:5]) if has_legacy else (0, 0)

    def state_bounds(self, steps: Array) -> None:
        """`steps` is (3, 2): the extremes of the stored X, Y and Z. A bound within a step outside them stays."""
        scales, stated = self.fields["scales"][:, None], self.fields["high_and_low"]
        true = np.sort(steps * scales + self.fields["offsets"][:, None])[:, ::-1]
        margin = (stated - true) * (1, -1)
        self.fields["high_and_low"] = np.where((margin >= 0) & (margin <= np.abs(scales)), stated, true)


def _fields_of(data: bytes) -> Array:
    return np.frombuffer(bytearray(data.ljust(FIELDS.itemsize, b"\0")), FIELDS, 1).reshape(())

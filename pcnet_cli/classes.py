"""Classes: their names, the codes that stand for them in files, and their colours."""

import colorsys
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcnet_cli.cloud import UNLABELLED, Array
from pcnet_cli.errors import InputError

MAX_CLASSES = 256
MAX_CODE = 2**31 - 1

NOISE_CODES = (7, 18)
NO_CLASS_CODES = (0, 12)  # never classified, and overlap

ASPRS_NAMES = {
    0: "never classified",
    1: "unclassified",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    7: "low noise",
    8: "key point",
    9: "water",
    10: "rail",
    11: "road surface",
    12: "overlap",
    13: "wire guard",
    14: "wire conductor",
    15: "transmission tower",
    16: "wire connector",
    17: "bridge deck",
    18: "high noise",
    19: "overhead structure",
    20: "ignored ground",
    21: "snow",
    22: "temporal exclusion",
}

GREY = (160, 160, 160)
COLOR_OF_NAME = {
    "other": (235, 200, 60),
    "unclassified": (235, 200, 60),
    "ground": (166, 124, 82),
    "low vegetation": (170, 215, 110),
    "medium vegetation": (100, 180, 80),
    "high vegetation": (40, 130, 55),
    "vegetation": (40, 130, 55),
    "building": (215, 60, 50),
    "water": (60, 130, 220),
    "ceiling": (225, 225, 200),
    "floor": (166, 124, 82),
    "wall": (150, 175, 200),
    "beam": (235, 200, 60),
    "column": (200, 90, 200),
    "window": (60, 200, 230),
    "door": (240, 140, 40),
    "table": (120, 70, 170),
    "chair": (215, 60, 50),
    "sofa": (245, 150, 170),
    "bookcase": (40, 130, 55),
    "board": (40, 70, 200),
    "clutter": (70, 70, 70),
}


def name_of_code(code: int, asprs: bool) -> str:
    return ASPRS_NAMES[code] if asprs and code in ASPRS_NAMES else f"class {code}"


@dataclass(frozen=True)
class Category:
    """A kind of shape."""

    name: str
    parts: tuple[int, ...] = ()
    """The codes of its parts, where the task is to label those."""


@dataclass(frozen=True)
class Classes:
    """Named classes, each standing for one or more codes. A class's first code is the one written."""

    names: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        if len(self) > MAX_CLASSES:
            raise InputError(f"{len(self)} classes are too many: the limit is {MAX_CLASSES}. Choose with --classes.")

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `other=1 ground=2 high vegetation=5,3,4`."""
        entry = r"\s*([^=\s,;][^=]*?)\s*=\s*(\d{1,10}(?:\s*,\s*\d{1,10}(?=[\s,;]|$))*)(?:[\s,;]+|$)"
        found, position = [], 0
        while match := re.compile(entry).match(text, position):
            found.append((match[1].strip("'\""), tuple(int(code) for code in match[2].split(","))))
            position = match.end()
        if not found or position < len(text):
            raise InputError(f'Cannot read --classes {text!r}. Write it like "ground=2 vegetation=5,3,4".')
        classes = cls(*zip(*found, strict=True))
        for kind, values in (("name", classes.names), ("code", classes.listed_codes)):
            if repeated := [value for value in set(values) if values.count(value) > 1]:
                raise InputError(f"--classes has the {kind} {repeated[0]!r} twice. List each once.")
        if max(classes.listed_codes) > MAX_CODE:
            raise InputError(f"--classes has a code above {MAX_CODE:,}. Use the codes that the files hold.")
        return classes

    @classmethod
    def of_codes(cls, codes: Iterable[int], asprs: bool) -> Self:
        """One class for each code that means a class."""
        special = (UNLABELLED, *NO_CLASS_CODES, *NOISE_CODES) if asprs else (UNLABELLED,)
        kept = sorted(set(codes).difference(special))
        return cls(tuple(name_of_code(code, asprs) for code in kept), tuple((code,) for code in kept))

    @property
    def listed_codes(self) -> tuple[int, ...]:
        return tuple(code for codes in self.codes for code in codes)

    @property
    def written_codes(self) -> Array:
        return np.array([codes[0] for codes in self.codes], np.int32)

    @property
    def legend(self) -> dict[int, str]:
        """The name of each code that is written."""
        return {codes[0]: name for name, codes in zip(self.names, self.codes, strict=True)}

    @property
    def noise_codes(self) -> tuple[int, ...]:
        """The codes that mean noise in a LAS file: those that no class claims."""
        return tuple(code for code in NOISE_CODES if code not in self.listed_codes)

    def indices_of(self, codes: Array) -> Array:
        """Each code's class, or -1 for a code that is not listed."""
        pairs = sorted((code, index) for index, members in enumerate(self.codes) for code in members)
        listed, index_of_listed = np.array(pairs).T
        nearest = np.searchsorted(listed, codes).clip(max=len(listed) - 1)
        return np.where(listed[nearest] == codes, index_of_listed[nearest], -1)

    def colors_of(self, codes: Array) -> Array:
        """(N, 3) uint8: the colour of each code's class, grey where it has none."""
        palette = [COLOR_OF_NAME.get(name.lower()) or _distinct_color(i) for i, name in enumerate(self.names)]
        return np.array([*palette, GREY], np.uint8).take(self.indices_of(codes), axis=0)


def _distinct_color(index: int) -> tuple[int, ...]:
    # Steps of the golden ratio keep any number of hues apart.
    rgb = colorsys.hsv_to_rgb((0.55 + 0.618034 * index) % 1, (0.75, 0.5)[index % 2], (0.95, 0.8, 0.65)[index % 3])
    return tuple(round(255 * channel) for channel in rgb)

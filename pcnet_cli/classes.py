"""Classes: their names, and the codes that stand for them in files."""

import itertools
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from pcnet_cli.cloud import UNLABELLED, Array
from pcnet_cli.errors import InputError
from pcnet_cli.wording import first_few

MAX_CLASSES = 256
MAX_CODE = 2**31 - 1

FIRST_FREE_CODE = 64  # LAS leaves the codes from here on to its users
GROUND = 2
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


def name_of_code(code: int, asprs: bool) -> str:
    return ASPRS_NAMES[code] if asprs and code in ASPRS_NAMES else f"class {code}"


def meant_codes(codes: Iterable[int], asprs: bool) -> set[int]:
    """Those that mean a class."""
    return set(codes).difference((UNLABELLED, *NO_CLASS_CODES, *NOISE_CODES) if asprs else (UNLABELLED,))


def code_of_name(name: str) -> int:
    """What stands for a label that is a name: a code below UNLABELLED, the same in every file and letter case."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()
    return UNLABELLED - 1 - zlib.crc32(" ".join(words).encode(errors="replace")) % (MAX_CODE - 1)


def is_name(code: int) -> bool:
    return code < UNLABELLED


def listing(codes: Iterable[int], names: Mapping[int, str], most: int = 20) -> str:
    """Labels for a message, as their file has them."""
    return first_few([repr(names[code]) if is_name(code) else str(code) for code in sorted(codes)], most)


def require_few_classes(count: int, source: object, remedy: str = "Choose some with --classes.") -> None:
    if count > MAX_CLASSES:
        many = f"{count:,}" if count <= 10_000 else "over 10,000"  # a survey does not count them all
        raise InputError(f"{source} has {many} classes, and the limit is {MAX_CLASSES}. {remedy}")


@dataclass(frozen=True)
class Category:
    """A kind of shape."""

    name: str
    parts: tuple[int, ...] = ()
    """The codes of its parts, where the task is to label those."""


@dataclass(frozen=True)
class Classes:
    """Named classes, each standing for one or more codes. A class's first code is the one written.

    Where labels are names, a class stands for its own name, and one called `tree+shrub` for both of those.
    """

    names: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]
    by_name: bool = False
    """Whether the labels were names, so that the codes are pcnet's choice and mean nothing in other data."""
    mixtures: tuple[tuple[int, tuple[int, ...]], ...] = ()
    """Codes that stand for any of several classes, and those classes. Such points are trained on but not scored."""

    def __post_init__(self) -> None:
        are_codes = all(self.codes) and all(0 <= code <= MAX_CODE for code in self.listed_codes)
        are_mixtures = all(members and set(members) <= set(range(len(self))) for _, members in self.mixtures)
        if not (are_codes and are_mixtures and len(self.names) == len(self.codes) <= MAX_CLASSES):
            raise ValueError(f"need codes for each of at most {MAX_CLASSES} names")

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `other=1 ground=2 high vegetation=5,3,4 other|high vegetation=64`."""
        found = _entries_in(text)
        plain = {name: own for name, own in found if "|" not in name}
        mixtures = []
        for name, own in found:
            if name not in plain:
                members = [member.strip() for member in name.split("|")]
                if unknown := [member for member in members if member not in plain]:
                    raise InputError(f"--classes mixes {unknown[0]!r}, which has no code of its own. Give it one.")
                mixtures += [(code, tuple(map(list(plain).index, members))) for code in own]
        return cls(tuple(plain), tuple(plain.values()), mixtures=tuple(mixtures))

    @classmethod
    def of_codes(
        cls, codes: Iterable[int], asprs: bool, names: Mapping[int, str] | None = None, source: object = "The data"
    ) -> Self:
        """One class for each code that means a class. `names` is what the files call their codes."""
        kept = meant_codes(codes, asprs)
        require_few_classes(len(kept), source, "Choose some with --classes, or another field with --label-field.")
        called = {code: (names or {}).get(code) or name_of_code(code, asprs) for code in kept}
        # A name is written under its ASPRS code if it has one, or else under the next that is free.
        standard = {code_of_name(name): code for code, name in ASPRS_NAMES.items() if code not in called}
        free = (code for code in itertools.count(FIRST_FREE_CODE) if code not in called)
        for code in sorted(filter(is_name, kept), key=lambda code: called[code].casefold()):
            called[standard[code] if code in standard else next(free)] = called.pop(code)
        return cls.of_legend(dict(sorted(called.items())), by_name=any(map(is_name, kept)))

    @classmethod
    def of_legend(cls, legend: Mapping[int, str], by_name: bool = False) -> Self:
        """One class for each code, in this order."""
        return cls(tuple(legend.values()), tuple((code,) for code in legend), by_name)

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
        return tuple(code for code in NOISE_CODES if code not in (*self.listed_codes, *dict(self.mixtures)))

    def claims(self, codes: Iterable[int]) -> set[int]:
        """Those of the codes that belong to a class."""
        return _class_of_code(self).keys() & codes

    def codes_for(self, other: "Classes") -> Array:
        """A code for each class, by which it meets the other classes."""
        return np.array(list(map(code_of_name, self.names))) if self.by_name or other.by_name else self.written_codes

    def indices_of(self, codes: Array) -> Array:
        """Each code's class, or -1 for a code that is not listed."""
        listed, index_of_listed = np.array(list(_class_of_code(self).items())).T
        nearest = np.searchsorted(listed, codes).clip(max=len(listed) - 1)
        return np.where(listed[nearest] == codes, index_of_listed[nearest], -1)

    def targets_of(self, codes: Array) -> Array:
        """`indices_of`, with the mixtures numbered after the classes."""
        targets = self.indices_of(codes)
        for target, (code, _) in enumerate(self.mixtures, len(self)):
            targets[codes == code] = target
        return targets

    @property
    def allowed(self) -> Array:
        """(targets, classes) bool: which classes are right for each target."""
        mixed = [[index in members for index in range(len(self))] for _, members in self.mixtures]
        return np.vstack([np.eye(len(self), dtype=bool), *mixed])


def _entries_in(text: str) -> list[tuple[str, tuple[int, ...]]]:
    """The name and the codes of each `name=1,2` in --classes."""
    entry = re.compile(r"\s*([^=\s,;][^=]*?)\s*=\s*(\d{1,10}(?:\s*,\s*\d{1,10}(?=[\s,;]|$))*)(?:[\s,;]+|$)")
    found, position = [], 0
    while match := entry.match(text, position):
        found.append((match[1].strip("'\""), tuple(int(code) for code in match[2].split(","))))
        position = match.end()
    if not found or position < len(text):
        raise InputError(f'Cannot read --classes {text!r}. Write it like "ground=2 vegetation=5,3,4".')
    require_few_classes(len(found), "--classes", "List fewer.")
    names, codes = zip(*found, strict=True)
    listed = list(itertools.chain(*codes))
    for kind, values in (("name", names), ("code", listed)):
        [(value, times)] = Counter(values).most_common(1)
        if times > 1:
            raise InputError(f"--classes has the {kind} {value!r} twice. List each once.")
    if max(listed) > MAX_CODE:
        raise InputError(f"--classes has a code above {MAX_CODE:,}. Use the codes that the files hold.")
    return found


@cache
def _class_of_code(classes: Classes) -> dict[int, int]:
    """In order of code. A whole name comes before a part of another."""
    found = {code_of_name(part): i for i, name in enumerate(classes.names) for part in name.split("+")}
    found |= {code_of_name(name): i for i, name in enumerate(classes.names)}
    found |= {code: i for i, members in enumerate(classes.codes) for code in members}
    return dict(sorted(found.items()))

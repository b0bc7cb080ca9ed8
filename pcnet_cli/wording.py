"""Numbers and lists, as messages put them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """`1 scan`, `1,200 scans`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(words: Sequence[str], most: int) -> str:
    """`a, b, c and 7 more`."""
    shown = ", ".join(words[:most])
    return f"{shown} and {len(words) - most:,} more" if len(words) > most else shown

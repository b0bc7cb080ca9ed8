"""What all pictures share: their look, how users' names are set, and how they become files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import font_manager, style
from matplotlib.figure import Figure

from pcnet_cli.atomic import check_target, replacing
from pcnet_cli.errors import InputError

DPI = 100
SOFTWARE = "pcnet"
INK, FAINT_INK, RULE = "#20242b", "#68707c", "#e1e4e8"

# Matplotlib's own font has no Chinese, Japanese or Korean.
FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
STYLE = {
    "text.parse_math": False,
    "font.size": 11,
    "figure.titlesize": 15,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT_INK,
    "grid.color": RULE,
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), FAINT_INK),
}


def check_picture(target: Path, overwrite: bool) -> None:
    """Refuse, before any drawing, a target that could not be written or that is the user's own."""
    if target.suffix.lower() != ".png":
        raise InputError(f"{target} does not end in .png, and pcnet draws only PNG pictures. Give it that extension.")
    check_target(target)
    if target.exists() and not overwrite and not _is_ours(target):
        raise InputError(f"{target} exists and pcnet did not draw it. Give another name, or --overwrite.")


def _is_ours(target: Path) -> bool:
    with target.open("rb") as stream:
        return b"tEXtSoftware\0" + SOFTWARE.encode() in stream.read(256)


@contextmanager
def picture(target: Path, width: int, height: int) -> Iterator[Figure]:
    """A figure of so many pixels, which becomes the PNG `target` if the block succeeds."""
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(font for font in FALLBACK_FONTS if font in installed)]
    with style.context(["default", STYLE, {"font.family": fonts}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((width / DPI, height / DPI), DPI)
        yield figure
        with replacing(target) as partial:
            figure.savefig(partial, format="png", metadata={"Software": SOFTWARE})


def shortened(name: str, length: int) -> str:
    """One printable line of at most `length` characters. Names tend to differ at their ends, so the middle goes."""
    line = "".join(character if character.isprintable() else "�" for character in " ".join(name.split()))
    return line if len(line) <= length else f"{line[: length // 2]}…{line[-((length - 1) // 2) :]}"

"""Time against the number of points, on logarithmic axes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.lines import Line2D

from pcnet_cli.engine.bench.neighbourhoods import Measurement
from pcnet_cli.figures.canvas import FAINT_INK, picture, shortened

MARKERS = "osD^vP*X<>"


def save_timings(measurements: Sequence[Measurement], target: Path, title: str) -> None:
    """A colour for each method and a marker for each library. Ours are the solid lines, and bars are quartiles."""
    lines: dict[tuple[str, str], list[Measurement]] = {}
    for one in measurements:
        lines.setdefault((one.method, one.library), []).append(one)
    colors = dict(zip(dict.fromkeys(method for method, _ in lines), colormaps["tab10"](range(10)), strict=False))
    libraries = sorted({library for _, library in lines}, key=lambda name: (not name.startswith("pcnet"), name))
    looks: dict[str, dict[str, Any]] = {
        name: {"marker": marker, **({"lw": 2.4} if name.startswith("pcnet") else {"lw": 1, "ls": "--", "mfc": "white"})}
        for name, marker in zip(libraries, MARKERS, strict=False)
    }
    with picture(target, 1050, 680) as figure:
        panel = figure.add_axes((0.1, 0.09, 0.66, 0.83))
        for (method, library), own in lines.items():
            sizes, medians = [one.points for one in own], [1000 * one.timing.median for one in own]
            lows, highs = [1000 * one.timing.low for one in own], [1000 * one.timing.high for one in own]
            panel.plot(sizes, medians, color=colors[method], **looks[library])
            panel.vlines(sizes, lows, highs, color=colors[method])
        panel.set(xscale="log", yscale="log", xlabel="Points", ylabel="Milliseconds", title=shortened(title, 80))
        panel.grid(True)
        for axis in (panel.xaxis, panel.yaxis):  # the usual labels are mathtext, which is off
            axis.set_major_formatter("{x:,.10g}")
            axis.set_minor_formatter("")
        handles = [Line2D([], [], color=color, lw=6, label=method) for method, color in colors.items()]
        handles += [Line2D([], [], color=FAINT_INK, label=library, **look) for library, look in looks.items()]
        figure.legend(handles=handles, loc="center right", frameon=False, labelspacing=0.9)

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcnet_cli.commands.display import progress, results, say, show, show_table
from pcnet_cli.commands.options import Columns, Device, Json, Threads, Units, Up, start_device
from pcnet_cli.errors import InputError

if TYPE_CHECKING:
    from pcnet_cli.engine.bench.timing import Timing

SIZES = "1000,10000,100000,1000000"
FEWEST, MOST = 100, 10_000_000


def bench_neighbors(
    file: Annotated[
        Path | None, typer.Argument(help="A scan to cut regions from.", show_default="a synthetic landscape")
    ] = None,
    sizes: Annotated[str, typer.Option(help="The numbers of points.")] = SIZES,
    output: Annotated[Path, typer.Option("--output", "-o", help="The plot.")] = Path("fig5.png"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a picture that pcnet did not draw.")] = False,
    units: Units = None,
    up: Up = None,
    columns: Columns = None,
    device: Device = "auto",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Time octree, k-NN, range and ring search beside other libraries: Fig. 5 of the Ψ-CNN paper.

    Example: pcnet bench-neighbors tile.laz --sizes 1000,100000 -o fig5.png
    """
    counts = _parse_sizes(sizes)
    chosen = start_device(device, threads)
    import torch

    from pcnet_cli.engine.bench import neighbourhoods, problems
    from pcnet_cli.engine.devices import describe_device
    from pcnet_cli.figures.canvas import check_picture
    from pcnet_cli.figures.timings import save_timings
    from pcnet_cli.formats import Hints

    check_picture(output, overwrite)
    xyz, counts = neighbourhoods.sizes_in(file, Hints.parse(units, up, columns), counts) if file else (None, counts)
    devices = [describe_device(place) for place in dict.fromkeys([torch.device("cpu"), chosen])]
    title = f"{file.name if file else 'A synthetic landscape'}, on {' and '.join(devices)}"
    say(f"Timing: {title}")
    with progress() as stages:
        found = list(neighbourhoods.figure_5(xyz, counts, chosen, stages))
    table_4 = neighbourhoods.table_4(chosen)
    save_timings(found, output, title)

    settings = {"depth": problems.DEPTH, "k": problems.K, "found_in_range": problems.FOUND}
    if as_json:
        timings = [{"method": m.method, "library": m.library, "points": m.points, **asdict(m.timing)} for m in found]
        steps = {step: asdict(own) | {"published": neighbourhoods.TABLE_4[step]} for step, own in table_4.items()}
        show({"devices": devices, **settings, "timings": timings, "table_4": steps, "plot": str(output)}, as_json)
        return
    rows: dict[str, dict[str, Any]] = {}
    for one in sorted(found, key=lambda one: [other.method for other in found].index(one.method)):
        row = rows.setdefault(f"{one.method}: {one.library}", {f"{count:,}": None for count in counts})
        row[f"{one.points:,}"] = _milliseconds(one.timing)
    show_table("Median ms, by points", rows)
    published = {step: f"{1000 * seconds:.1f}" for step, seconds in neighbourhoods.TABLE_4.items()}
    show_table(
        "Ψ-CNN, 10,000 points",
        {"Here": {step: _milliseconds(own) for step, own in table_4.items()}, "The paper's Table 4": published},
    )
    results.print(
        f"Each time includes its index; ± is half the range between the quartiles. "
        f"The octree has depth {problems.DEPTH}, "
        f"a range holds {problems.FOUND} points on average, and every other point has a ring. The plot is {output}."
    )


def _parse_sizes(text: str) -> list[int]:
    counts = sorted({int(word) if re.fullmatch(r"\s*[0-9]{1,9}\s*", word) else 0 for word in text.split(",")})
    if not FEWEST <= counts[0] <= counts[-1] <= MOST:
        raise InputError(f"Cannot use --sizes {text!r}. Give numbers from {FEWEST} to {MOST}, like 1000,10000.")
    return counts


def _milliseconds(timing: "Timing") -> str:
    value, spread = 1000 * timing.median, (timing.high - timing.low) / 2 / timing.median
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}" + f" ±{spread:.0%}" * (timing.turns > 1)

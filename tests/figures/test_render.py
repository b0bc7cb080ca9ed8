import subprocess
import sys

import numpy as np
import pytest

from pcnet_cli.figures import sheet
from pcnet_cli.formats import scan
from pcnet_cli.samples import SAMPLE_DATA
from tests.formats.samples import UTM, label, write_ply
from tests.scenes import write_scene

pytestmark = pytest.mark.filterwarnings("error")

PLAN = np.random.default_rng(0).uniform(0, 40, (8000, 2))
IS_ROOF = (PLAN > 25).all(1)
"""In the north-east corner."""
XYZ = UTM + np.column_stack([PLAN, 6 * IS_ROOF])
CODES = np.where(IS_ROOF, 6, 2).astype(np.int32)
CLASSES = ("--classes", "ground=2 building=6")


@pytest.fixture(autouse=True)
def small_views(monkeypatch):
    monkeypatch.setattr(sheet, "INNER", 480)
    monkeypatch.setattr(sheet, "HEIGHTS", (100, 160))


def texts(figure):
    return [text.get_text().strip() for text in figure.texts]


def top_views(figure):
    """Each cut to what is drawn in it."""
    for image in figure.images[::2]:
        pixels = np.asarray(image.get_array(), int)
        rows, columns = np.nonzero((pixels != sheet.BACKDROP).any(2))
        yield pixels[rows.min() : rows.max(), columns.min() : columns.max()]


def red_quarters(view):
    """Whether each quarter is red in its outer part: north-west, north-east, south-west, south-east."""
    is_red = view[..., 0] > 2.5 * view[..., 1]
    ends = (slice(5, 25), slice(-25, -5))
    return [round(is_red[rows, columns].mean(), 1) for rows in ends for columns in ends]


def test_a_tile_with_strays_shows_its_roof_where_it_is(pcnet, tmp_path, drawn):
    xyz = XYZ.copy()
    xyz[:4] = [(0, 0, 0), UTM - (0, 0, 900), (np.nan, 0, 0), (np.inf, 0, 0)]
    result = pcnet("render", write_ply(tmp_path / "a.ply", xyz, label=CODES), "-o", "a.png", *CLASSES, "--json")
    assert result.json() == {"picture": "a.png", "points": 8000, "left_out": 4, "shows": "classes"}
    assert red_quarters(*top_views(drawn[0])) == [0, 1, 0, 0]
    assert f"building  {IS_ROOF.mean():.1%}" in texts(drawn[0])
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_errors_are_where_they_were_put_in_a_file_of_several_chunks(pcnet, tmp_path, drawn, monkeypatch):
    monkeypatch.setattr(scan, "CHUNK", 3000)
    monkeypatch.setattr("pcnet_cli.figures.spool.BLOCK", 700)
    wrong, unscored = (PLAN < 15).all(1), (PLAN[:, 0] > 25) & (PLAN[:, 1] < 15)
    write_ply(tmp_path / "given.ply", XYZ, label=np.where(wrong, 6, CODES))
    write_ply(tmp_path / "true.ply", XYZ, checked=np.where(unscored, 9, CODES))
    options = ("--truth", "true.ply", "--label-field", "checked", *CLASSES, "--json")
    accuracy = pcnet("render", "given.ply", "-o", "a.png", *options).json()["overall_accuracy"]
    assert accuracy == pytest.approx(1 - wrong[~unscored].mean())
    assert list(map(red_quarters, top_views(drawn[0]))) == [[0, 1, 1, 0], [0, 0, 1, 0]]
    assert f"not scored  {unscored.mean():.1%}" in texts(drawn[0])
    assert any(f"accuracy {accuracy:.1%}" in text for text in texts(drawn[0]))


def test_errors_are_found_in_a_file_in_feet_with_y_up(pcnet, tmp_path, drawn):
    stored, wrong = XYZ[:, (0, 2, 1)] * (1, 1, -1) / 0.3048, (PLAN < 15).all(1)
    write_ply(tmp_path / "given.ply", stored, label=np.where(wrong, 6, CODES))
    write_ply(tmp_path / "true.ply", stored, label=CODES)
    assert pcnet("render", "given.ply", "-o", "a.png", "--truth", "true.ply", "--units", "ft", "--up", "y").status == 0
    assert red_quarters(list(top_views(drawn[0]))[1]) == [0, 0, 1, 0]


def test_codes_meet_true_names_through_the_names_in_their_file(pcnet, tmp_path, drawn):
    names = np.where(IS_ROOF | (PLAN < 15).all(1), "roof", "soil")
    rows = (f"{x},{y},{z},{name}\n" for (x, y, z), name in zip(XYZ, names, strict=True))
    (tmp_path / "true.csv").write_text("x,y,z,label\n" + "".join(rows))
    write_ply(tmp_path / "given.ply", XYZ, label=CODES, comments=["pcnet stamp 0", "class 2 soil+lawn", "class 6 roof"])
    pcnet("render", "given.ply", "-o", "a.png", "--truth", "true.csv")
    assert red_quarters(list(top_views(drawn[0]))[1]) == [0, 0, 1, 0]


def test_names_are_those_that_pcnet_recorded_or_else_those_of_las(pcnet, tmp_path, drawn):
    source = write_scene(tmp_path / "a.las", codes=(9, 7))
    for path in (source, label(source, "b.las", codes=(9, 7))):
        pcnet("render", path, "-o", "a.png")
    legends = [[text.split("  ")[0] for text in texts(figure) if text.endswith("%")] for figure in drawn]
    assert legends == [["water", "(no class)"], ["ground", "building"]]


@pytest.mark.parametrize(
    ("extra", "subject"), [({"codes": (0, 1)}, "heights"), ({"codes": (0,), "blue": 40_000}, "colours")]
)
def test_an_unlabelled_scan_shows_what_it_has_and_says_so(pcnet, tmp_path, drawn, extra, subject):
    result = pcnet("render", write_scene(tmp_path / "a.las", **extra), "-o", "a.png")
    assert f"has no labels, so the picture shows its {subject}" in result.err
    (view,) = top_views(drawn[0])
    assert (view[10:-10, 10:-10, :2].max() < 30) == (subject == "colours")


def test_a_mesh_is_drawn_by_its_faces(pcnet, drawn):
    pcnet("render", SAMPLE_DATA / "chair.off", "-o", "a.png")
    (seat,) = top_views(drawn[0])
    assert (seat != sheet.BACKDROP).any(2).mean() > 0.9


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_points_with_awkward_names_are_drawn(pcnet, tmp_path, drawn, count):
    names = ["$\\frac{$ 建物", "_hidden", "long" * 200]
    source = write_ply(tmp_path / "$_$.ply", XYZ[:count], label=np.arange(count, dtype=np.int32))
    pcnet("render", source, "-o", "a.png", "--classes", " ".join(f"{name}={i}" for i, name in enumerate(names)))
    shown = {text.split("  ")[0] for text in texts(drawn[0])}
    assert {source.name, *names[:count][:2]} <= shown and max(map(len, shown)) < 40
    assert next(top_views(drawn[0])).max() > 150


@pytest.mark.parametrize(
    ("target", "cause"),
    [("a.jpg", ".png"), ("none/a.png", "no folder"), ("folder.png", "is a folder"), ("mine.png", "--overwrite")],
)
def test_a_bad_target_is_refused_before_the_scan_is_opened(pcnet, tmp_path, target, cause):
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "mine.png").write_text("a photograph")
    result = pcnet("render", "missing.las", "-o", target)
    assert result.status == 1 and cause in result.err


def test_overwrite_replaces_the_users_file(pcnet, tmp_path):
    (tmp_path / "mine.png").write_text("a photograph")
    pcnet("render", write_ply(tmp_path / "a.ply"), "-o", "mine.png", "--overwrite")
    assert (tmp_path / "mine.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("xyz", "cause"), [(np.full((3, 3), np.nan), "finite"), (XYZ, "none of the codes")])
def test_nothing_to_draw_is_an_error(pcnet, tmp_path, xyz, cause):
    result = pcnet("render", write_ply(tmp_path / "a.ply", xyz), "-o", "a.png", *CLASSES)
    assert result.status == 1 and cause in result.err and not (tmp_path / "a.png").exists()


@pytest.mark.subprocess
def test_rendering_needs_neither_torch_nor_a_display():
    check = (
        "import sys, pcnet_cli.figures.rendering; assert not {'torch', 'numba', 'matplotlib.pyplot'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", check], check=True)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyData

from pcnet_cli.classes import Classes
from pcnet_cli.errors import InputError
from pcnet_cli.formats import Hints, find_scans, open_scan, read_cloud, write_labelled
from tests.formats.samples import US_FOOT, XYZ, label, prediction, write_las, write_text

POINTS = XYZ[:40] * (1, 1, -1)
HEADERS = {
    "plain": ["x", "y", "z", "label"],
    "capitals": ["X", "Y", "Z", "Classification"],
    "surveyor": ["Easting", "Northing", "Elevation", "CLASS"],
    "units": ["X (m)", "Y (m)", "Z (m)", "label"],
    "CloudCompare": ["//X", "Y", "Z", "Classification"],
    "NumPy": ["# x", "y", "z", "label"],
    "none": None,
}
LABELS = {
    "codes": ["2", "6", "1203"],
    "floats": ["2.000000", "6.0", "1.203e3"],
    "names": ["ground", "low vegetation", "forêt"],
}
PREAMBLES = ["", "\n", "# made on 2024 03 12\n// x y z in metres, by hand\n", "Survey of 12 03 2024, north\n\n", "40\n"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("pcnet_cli.formats.text.BLOCK", 400)


@pytest.fixture
def read(tmp_path):
    return lambda text, name="in.txt", **options: read_cloud(write_text(tmp_path / name, text), **options)


def labels_of(cloud):
    return [cloud.names.get(code, code) for code in cloud.codes.tolist()]


@settings(max_examples=150)
@given(
    delimiter=st.sampled_from([" ", "   ", "\t", " \t", ",", ", ", ";", "; "]),
    decimal=st.sampled_from(".,"),
    header=st.sampled_from(list(HEADERS)),
    labels=st.sampled_from(list(LABELS)),
    order=st.permutations(range(4)),
    preamble=st.sampled_from(PREAMBLES),
    interruption=st.sampled_from(["", "\n", "  \n", "# a note\n", ";;;\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    flags=st.sets(st.sampled_from(["BOM", "quotes", "indent", "closing delimiter", "no last newline"])),
)
def test_any_spelling_of_a_table_gives_the_same_points_and_labels(
    tmp_path, delimiter, decimal, header, labels, order, preamble, interruption, newline, flags
):
    def line(cells, quote=False):
        cells = [f'"{cell}"' if quote or delimiter[0] in cell else cell for cell in cells]
        return "  " * ("indent" in flags) + delimiter.join(cells) + delimiter * ("closing delimiter" in flags) + "\n"

    if decimal == delimiter[0]:  # numbers are then quoted, and a quote counts only at the very start of a cell
        delimiter, flags = ",", flags - {"indent"}
    is_comment = header in ("CloudCompare", "NumPy")
    order = range(4) if is_comment else order
    rows = [[*(f"{value:.2f}" for value in point), LABELS[labels][i % 3]] for i, point in enumerate(POINTS)]
    lines = [line([row[i].replace(".", decimal) for i in order]) for row in rows]
    if is_comment:
        lines.insert(0, delimiter.join(HEADERS[header]) + delimiter * ("closing delimiter" in flags) + "\n")
    elif HEADERS[header]:
        lines.insert(0, line([HEADERS[header][i] for i in order], "quotes" in flags))
    lines.insert(20, interruption)
    text = "\ufeff" * ("BOM" in flags) + preamble + "".join(lines)[: -1 if "no last newline" in flags else None]
    columns = None if HEADERS[header] else ",".join(HEADERS["plain"][i] for i in order)

    cloud = read_cloud(write_text(tmp_path / "in.txt", text.replace("\n", newline)), columns=columns)
    np.testing.assert_allclose(cloud.xyz, POINTS, rtol=0, atol=1e-8)
    assert labels_of(cloud) == ((LABELS["names"] if labels == "names" else [2, 6, 1203]) * 14)[:40]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1,2,3\n4,5,6", "no x, y and z.*--columns"),
        ("0,1,2\n1.5,2,3\n4,5,6", "no x, y and z.*--columns"),
        ("1 10.5 20.5 3\n7 11.5 21.5 4", "number or name the points.*--columns"),
        ("1 10 20 3\n2 17 21 4", "number or name the points.*--columns"),
        ("P1 10 20 3\nP2 17 21 4", "number or name the points.*--columns"),
        ("1,5,2,5,3,5\n4,25,5,5,6,0", "decimal marks.*--columns"),
        ("x,y,z\n1,5,2,5,3,5\n4,25,5,5,6,0", "3 names.*6 columns.*--columns"),
        ("x y z label Label\n1 2 3 4 5", "two columns named 'Label'.*--columns"),
        ("x y z(ft)\n1 2 3", "--units"),
        ("lon,lat,alt\n7.1,48.2,300", "degrees"),
        ("x;y;z\n1,5;2,5;3\n1.234,5;2;3\n4;5;6", "line 3: x is '1.234,5'"),
        ("x;y;z\n1.5;2;3\n1,234;2;3", "line 3: x is '1,234'"),
        ("1 2 oops\n4 5 6\n7 8 9", "line 1: z is 'oops'"),
        ("1 2\n4 5 6\n7 8 9", "line 1: '1 2' has 2 cells, not 3"),
        ("x,y,z\n" + "1,2,3\n\n" * 600 + "#REF!,2,3", "line 1,202: x is '#REF!'"),
        ("x y z\n1 2 3\n4 5 6\nx y z\n7 8 9", "line 4: x is 'x'"),
        ('x,y,z,note\n1,2,3,"a\n4,5,6,b"\n7,8,9,c', "line 2: a quote"),
        ("Dear reader,\nthis is prose.", "no row of three numbers"),
    ],
)
def test_what_is_ambiguous_or_faulty_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=f"in.txt.*{cause}"):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused(tmp_path, encoding):
    (path := tmp_path / "in.csv").write_text("x,y,z,label\n1,2,3,forêt\n", encoding)
    with pytest.raises(InputError, match="UTF-8"):
        read_cloud(path)


def test_an_unnamed_column_is_a_label_only_when_named(read):
    text = "1.5 2 3 40 2\n4.5 5 6 50 6\n"
    assert (read(text).codes, read(text).intensity) == (None, None)
    assert read(text, columns="x,y,z,_,label").codes.tolist() == [2, 6]
    assert read(text, label_field="column_4").codes.tolist() == [40, 50]
    with pytest.raises(InputError, match="5 columns, and --columns names 4"):
        read(text, columns="x,y,z,label")


def test_columns_overrule_the_header(read):
    cloud = read("x,y,z,label,truth\n1,2,3,4,5\n", columns="y,x,z,_,_")
    assert (cloud.xyz.tolist(), cloud.codes) == ([[2, 1, 3]], None)
    assert read("x,y,z,label,truth\n1,2,3,4,5\n", columns="x,y,z,_,_", label_field="Truth").codes.tolist() == [5]


def test_a_choice_between_label_columns_is_announced(read, caplog):
    assert read("x y z class label\n1 2 3 4 5").codes.tolist() == [5]
    assert "--label-field" in caplog.text


def test_a_label_column_of_countless_names_is_refused(read, monkeypatch):
    monkeypatch.setattr("pcnet_cli.formats.text.MAX_NAMES", 2)
    with pytest.raises(InputError, match="--columns"):
        read("x y z label\n1 2 3 a\n1 2 3 b\n1 2 3 c\n")


def test_missing_cells_keep_their_rows(read):
    cloud = read("x,y,z,label\n#N/A,2,3,2\n1,,3,NA\n1,2,3,\n1,2,3,2.5\n1,2,3,-7\n")
    assert cloud.placed().tolist() == [False, False, True, True, True]
    assert cloud.codes.tolist() == [2, -1, -1, -1, -1]


@pytest.mark.parametrize(
    ("header", "metres"),
    [("X [ft],Y [ft],Z [m]", (0.3048, 0.3048, 1)), ("x,y,z\nftUS,ftUS,ftUS", [US_FOOT] * 3), ("x,y,z\n-,-,-", [1] * 3)],
)
def test_units_are_read_from_the_header(read, header, metres):
    np.testing.assert_allclose(read(f"{header}\n1,1,1\n").xyz, [metres])


def test_pts_has_a_count_before_each_scan_and_fixed_columns(read):
    text = "1\n1 2 3 -900 255 0 0\n2\n4 5 6 12 0 255 0\n7 8 9 13 0 0 255\n"
    cloud = read(text, "in.pts")
    assert (cloud.intensity.tolist(), cloud.color.tolist()) == ([-900, 12, 13], (65535 * np.eye(3)).tolist())
    with pytest.raises(InputError, match="after 2 of its 3 points"):
        read(text[:-17], "in.pts")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "out.csv",
            'Id;Easting;Northing;Z;Note;classification;confidence;class_name\n007;1,50;2;3;"a;b, c";2;0;ground',
        ),
        (
            "out.xyz",
            'Id Easting Northing Z Note classification confidence class_name\n007 1.50 2 3 "a;b, c" 2 0 ground',
        ),
    ],
)
def test_text_from_text_keeps_every_cell(tmp_path, name, expected):
    source = write_text(tmp_path / "in.csv", 'Id;Easting;Northing;Z;Note;Classification\n007;1,50;2;3;"a;b, c";tree\n')
    assert label(source, name).read_text() == expected + "\n"
    assert label(tmp_path / name, f"again{name}").read_text() == expected + "\n"


def test_ply_from_text_keeps_the_numbers_and_what_is_left_out_is_named(tmp_path, caplog):
    source = write_text(tmp_path / "in.csv", "x,y,z,gps time,note,label\n1,2,3,400000000.25,a,tree\n")
    rows = PlyData.read(label(source, "out.ply"))["vertex"].data
    assert rows.dtype.names[8:] == ("scalar_gps_time",)
    assert rows["scalar_gps_time"] == 400000000.25
    assert "note, label" in caplog.text
    label(source, "out.laz")
    assert "gps time, label, note" in caplog.text


def test_a_class_name_is_one_cell_and_never_a_formula(tmp_path):
    scan, target = open_scan(write_text(tmp_path / "in.xyz", "1 2 3\n4 5 6\n")), tmp_path / "out.csv"
    write_labelled(scan, target, prediction(2), Classes(("=A1", 'a,"b"\nc'), ((2,), (6,))), "", confidence=False)
    assert target.read_text().splitlines()[1:] == ["1,2,3,2,'=A1", '4,5,6,6,"a,""b"" c"']


def test_notes_and_lists_in_a_folder_are_not_scans(tmp_path, caplog):
    write_text(tmp_path / "README.txt", "Three tiles.\nFlown on\n2024 03 12\nby us.\n")
    write_text(tmp_path / "train.txt", "a.txt\nb.laz\n")
    scans = [write_text(tmp_path / "a.txt", "1 2 3\n"), write_las(tmp_path / "b.laz")]
    index = write_text(tmp_path / "index.csv", "tile,west,south,points\nb.laz,500000,5400000,100\n")
    assert find_scans(tmp_path) == scans
    assert all(name in caplog.text for name in ("README.txt", "index.csv", "train.txt"))
    assert find_scans(tmp_path, Hints.parse(columns="_,x,y,z")) == [*scans, index]


def test_a_label_may_be_padded_with_nul(tmp_path):
    cloud = read_cloud(write_text(tmp_path / "a.csv", "x,y,z,label\n1.5,2,3,ground\0\n4.5,5,6,ground\n"))
    assert list(cloud.names.values()) == ["ground"] and cloud.codes[0] == cloud.codes[1]

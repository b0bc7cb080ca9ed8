import numpy as np
import pytest

from pcnet_cli.datasets.s3dis import S3DIS
from pcnet_cli.errors import InputError
from pcnet_cli.formats import NO_HINTS

WALL = b"0.000 0.000 0.000 10 20 30\n4.000 2.000 3.000 103.000000 0 255\n"


def write_room(root, name="Area_1/office_1", **files):
    (root / name / "Annotations").mkdir(parents=True)
    for stem, text in (files or {"wall_1": WALL}).items():
        (root / name / "Annotations" / f"{stem}.txt").write_bytes(text)
    return root


def read(root):
    [room] = S3DIS.find(root, NO_HINTS)
    [cloud], count = room.read()
    assert count == len(cloud)
    return cloud


def test_a_room_is_the_union_of_its_objects(tmp_path, caplog):
    one = b"1 1 1 0 0 0\n"
    write_room(tmp_path, wall_1=WALL, table_12=one, stairs_1=one, piano_1=one, door_1=b"")
    (tmp_path / "Area_1/.DS_Store").touch()
    (tmp_path / "Area_1/office_1/office_1.txt").write_bytes(b"\x10 never read")
    (tmp_path / "Area_1/office_1/Annotations/._wall_1.txt").write_bytes(b"\0\5")
    cloud = read(tmp_path)
    assert cloud.codes.tolist() == [12, 12, 7, 2, 2]
    assert (cloud.xyz[-1].tolist(), cloud.color[-1].tolist()) == ([4, 2, 3], [103, 0, 255])
    assert "piano" in caplog.text and "stairs" not in caplog.text


@pytest.mark.parametrize(
    "text",
    [WALL.replace(b"\n", b"\r\n"), WALL.replace(b"\n", b" \n"), WALL + b"\n\n", WALL.strip(), b"\xef\xbb\xbf" + WALL],
)
def test_line_endings_change_nothing(tmp_path, text):
    assert read(write_room(tmp_path, wall_1=text)).xyz.tolist() == [[0, 0, 0], [4, 2, 3]]


@pytest.mark.parametrize("line", [b"1 1 1 1\x103.000000 9 9\n", b"1 1 1 185\x1a187 9\n"])
def test_a_line_with_a_stray_byte_is_dropped_and_named(tmp_path, caplog, line):
    assert len(read(write_room(tmp_path, ceiling_1=WALL + line + WALL))) == 4
    assert "ceiling_1.txt, line 3," in caplog.text


@pytest.mark.parametrize("text", [b"1 2 3\n", WALL + b"1 2", WALL.replace(b" ", b","), WALL.replace(b"10 ", b" ")])
def test_other_content_is_refused_by_file(tmp_path, text):
    with pytest.raises(InputError, match=r"wall_1\.txt is not rows"):
        read(write_room(tmp_path, wall_1=text))


@pytest.mark.parametrize(
    ("release", "corner"),
    [("Stanford3dDataset_v1.2", [3, -1, 3]), ("Stanford3dDataset_v1.2_Aligned_Version", [4, 2, 3])],
)
def test_only_the_unaligned_release_is_turned(tmp_path, release, corner):
    root = write_room(tmp_path / release)
    (root / "Area_1/Area_1_alignmentAngle.txt").write_text("## Global angle\n## Room Angle\noffice_10 0\noffice_1 90\n")
    np.testing.assert_allclose(read(tmp_path).xyz[1], corner)


def test_area_5_is_for_testing(tmp_path):
    for name in ("Area_5/WC_1", "Area_6/WC_1"):
        write_room(tmp_path, name)
    assert {room.name: room.split for room in S3DIS.find(tmp_path, NO_HINTS)} == {
        "Area_5/WC_1": "test",
        "Area_6/WC_1": "train",
    }


def test_a_folder_with_no_version_or_with_both_is_refused(tmp_path):
    with pytest.raises(InputError, match="Annotations/wall_1"):
        S3DIS.find(tmp_path, NO_HINTS)
    for release in "ab":
        write_room(tmp_path / release)
    with pytest.raises(InputError, match="twice"):
        S3DIS.find(tmp_path, NO_HINTS)

from pathlib import PurePosixPath

import pytest

from pcnet_cli.datasets import footprints
from pcnet_cli.datasets.footprints import Footprint, Layout


def tile(name, x, y=0, side=100, margin=0, crs="A", density=10):
    box = x - margin, y - margin, x + side + margin - 0.01, y + side + margin - 0.01
    return Footprint(PurePosixPath(name), crs, box, density * side**2)


def pairs(*tiles, reach=50):
    names = [str(each.path) for each in tiles]
    found = {(names[a], names[b]) for a, own in enumerate(Layout(tiles).neighbours(reach)) for b in own}
    assert found == {(b, a) for a, b in found}
    return {f"{a} {b}" for a, b in found if a < b}


@pytest.mark.parametrize(
    "other",
    [tile("b", 100), tile("b", 100, 100), tile("b", 103), tile("b", 100, margin=20), tile("b", 100, 30, side=4)],
    ids=["side", "corner", "gap", "margin", "sliver"],
)
def test_tiles_that_adjoin_or_barely_overlap_are_neighbours(other):
    assert pairs(tile("a", 0), other) == {"a b"}


@pytest.mark.parametrize(
    "other",
    [tile("b", 0), tile("b", 50, 50), tile("b", 5, 5, side=10), tile("b", 130), tile("b", 100, crs="B")],
    ids=["the same place", "half over it", "inside", "apart", "another system"],
)
def test_others_are_not(other):
    assert not pairs(tile("a", 0), other)


def test_rooms_are_not_though_they_share_a_wall():
    assert not pairs(*(tile(name, x, side=5, density=3000) for name, x in (("a", 0), ("b", 5))))
    assert pairs(*(tile(name, x, side=5, density=20) for name, x in (("a", 0), ("b", 5))))


def test_context_reaches_past_a_narrow_tile():
    row = [tile(name, 40 * n, side=40) for n, name in enumerate("abcd")]
    assert pairs(*row) == {"a b", "a c", "b c", "b d", "c d"}


@pytest.mark.parametrize("name", ["{year}/t_{n}", "t_{n}_{year}", "{year}-t{n}"])
def test_two_surveys_of_one_place_keep_to_themselves(name):
    tiles = [tile(name.format(year=year, n=n), 100 * n) for year in (2019, 2023) for n in (0, 1)]
    assert pairs(*tiles) == {f"{tiles[0].path} {tiles[1].path}", f"{tiles[2].path} {tiles[3].path}"}
    assert pairs(*tiles[1:]) == {f"{tiles[2].path} {tiles[3].path}"}


def test_where_names_do_not_tell_two_surveys_apart_no_tile_borrows():
    assert not pairs(*(tile(f"t{n}", 100 * (n % 2)) for n in range(4)))


def test_a_merged_copy_does_not_part_the_tiles():
    assert pairs(tile("a", 0), tile("b", 100), tile("whole", 0, side=200)) == {"a b"}


def test_a_wide_survey_is_taken_in_bands_along_its_length_row_by_row(monkeypatch):
    monkeypatch.setattr(footprints, "POINTS_PER_ROW", 1)
    places = [(x, y) for y in range(6) for x in range(9)]
    bands = list(Layout([tile(f"{x} {y}", 500 * x, 500 * y, side=500) for x, y in places]).bands())
    expected = [[(x, y) for x in range(9) for y in rows] for rows in (range(4), range(4, 6))]
    assert [[places[one] for one in band] for band in bands] == expected


def test_a_tile_at_the_edge_that_is_mostly_margin_is_a_neighbour():
    assert pairs(tile("a", 0, margin=10), Footprint(PurePosixPath("b"), "A", (90, -10, 115, 110), 30_000)) == {"a b"}

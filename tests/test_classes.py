from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli.classes import Classes, code_of_name
from pcnet_cli.errors import InputError


@pytest.mark.parametrize(
    "text",
    ["ground=2 high vegetation=5,3", " ground = 2, 'high vegetation'=5, 3 ", 'ground=2;"high vegetation"=5,3'],
)
def test_class_lists_are_read_as_people_type_them(text):
    assert Classes.parse(text) == Classes(("ground", "high vegetation"), ((2,), (5, 3)))


@given(st.dictionaries(st.from_regex(r"[a-zé]\w{0,5}( [a-z]+)?", fullmatch=True), st.integers(1, 3), min_size=1))
def test_what_is_written_reads_back(sizes):
    codes = iter(range(0, 10_000, 7))
    classes = Classes(tuple(sizes), tuple(tuple(next(codes) for _ in range(size)) for size in sizes.values()))
    text = " ".join(f"{n}={','.join(map(str, c))}" for n, c in zip(classes.names, classes.codes, strict=True))
    assert Classes.parse(text) == classes


@pytest.mark.parametrize(
    "text", ["", "ground", "a=", "a=2.5", "a=-1", "a=3-5", "a=1 b=1", "a=1 a=2", "a=4294967296", "a=1 a|b=2"]
)
def test_a_bad_class_list_is_refused(text):
    with pytest.raises(InputError, match="--classes"):
        Classes.parse(text)


def test_unlisted_codes_belong_to_no_class():
    classes = Classes.parse("a=5,3 b=1203")
    assert classes.indices_of(np.array([3, 1203, 5, 4, -1, 9999])).tolist() == [0, 1, 0, -1, -1, -1]
    assert classes.written_codes.tolist() == [5, 1203]


def test_codes_are_special_only_in_las_and_only_if_unlisted():
    assert Classes.of_codes([0, 2, 7, 12, 18, 65], asprs=True).names == ("ground", "class 65")
    assert Classes.of_codes([-1, 0, 7], asprs=False).listed_codes == (0, 7)
    assert Classes.parse("table=7").noise_codes == (18,)


@given(st.text("ab =,;'+-.1290\n²٣", max_size=20))
def test_any_class_list_is_understood_or_refused(text):
    with suppress(InputError):
        classes = Classes.parse(text)
        assert classes.indices_of(classes.written_codes).tolist() == list(range(text.count("=")))


def test_names_get_small_codes_and_meet_other_classes_by_name():
    def classes_of(*names):
        called = {code_of_name(name): name for name in names}
        return Classes.of_codes(called, False, called)

    model, data = classes_of("tree", "Low_Vegetation", "car"), classes_of("Tree", "low vegetation")
    assert model.legend == {3: "Low_Vegetation", 64: "car", 65: "tree"}
    assert data.indices_of(model.codes_for(data)).tolist() == [0, -1, 1]
    assert Classes.parse("a=3").codes_for(Classes.parse("b=3")).tolist() == [3]


def test_a_code_may_stand_for_any_of_several_classes_and_is_then_of_no_one_class():
    classes = Classes.parse("other=1 tree | other=64,65 ground=2 tree=5")
    codes = np.array([5, 64, 65, 3])
    assert (classes.names, classes.indices_of(codes).tolist()) == (("other", "ground", "tree"), [2, -1, -1, -1])
    assert classes.allowed[classes.targets_of(codes)[:3]].tolist() == [[0, 0, 1], [1, 0, 1], [1, 0, 1]]

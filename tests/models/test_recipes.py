import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli.errors import InputError
from pcnet_cli.models.recipes import Recipe, load_recipe


def test_set_reaches_every_section():
    changes = ["widths=8,16", "head=[4]", "learning_rate = 1e-2", "mirror=false", "features=xyz,color"]
    recipe = load_recipe("psicnn", "tuned", "scans", "segmentation", changes)
    assert (recipe.network["widths"], recipe.network["head"]) == ([8, 16], [4])
    assert (recipe.schedule.learning_rate, recipe.augmentation.mirror) == (0.01, False)
    assert recipe.inputs.features == ("xyz", "color")


def test_one_value_is_a_list_of_one():
    assert load_recipe("psicnn", "tuned", "scans", "segmentation", ["features=height"]).inputs.features == ("height",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("rate=1", "knows no 'rate'"),
        ("widths", "Cannot read"),
        ("dropout=2", "dropout"),
        ("tilt=nan", "tilt"),
        ("jitter=1e30", "jitter"),
    ],
)
def test_a_bad_change_is_named(change, message):
    with pytest.raises(InputError, match=message):
        load_recipe("psicnn", "tuned", "scans", "segmentation", [change])


def test_the_paper_recipe_is_refused_for_data_that_no_paper_has():
    with pytest.raises(InputError, match="No paper"):
        load_recipe("psicnn", "paper", "scans", "segmentation")


def test_a_recipe_is_laid_over_the_one_it_is_like():
    own, aligned = (load_recipe("acnn", "tuned", kind, "classification") for kind in ("shapes", "modelnet40"))
    assert (own.augmentation.rotation, aligned.augmentation.rotation) == (180, 0)
    assert own.network == aligned.network and aligned.augmentation.thinning == own.augmentation.thinning < 1


@given(st.sampled_from(["widths", "epochs", "mirror", "points", "features", "frame", "x"]), st.text(max_size=12))
def test_any_change_is_taken_or_refused_by_name(key, value):
    try:
        recipe = load_recipe("psicnn", "tuned", "scans", "segmentation", [f"{key}={value}"])
    except InputError as error:
        assert key in str(error)
    else:
        assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe


@given(st.lists(st.integers(1, 4096), min_size=1, max_size=12), st.sampled_from([",", ", "]))
def test_a_list_reads_back(widths, comma):
    change = "widths=" + comma.join(map(str, widths))
    assert load_recipe("psicnn", "tuned", "scans", "segmentation", [change]).network["widths"] == widths

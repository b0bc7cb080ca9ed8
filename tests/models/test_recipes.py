import pytest

from pcnet_cli.errors import InputError
from pcnet_cli.models.recipes import load_recipe


def test_set_reaches_every_section():
    changes = ["widths=8,16", "head=[4]", "learning_rate = 1e-2", "mirror=false", "features=xyz,color"]
    recipe = load_recipe("psicnn", "tuned", "scans", changes)
    assert (recipe.network["widths"], recipe.network["head"]) == ([8, 16], [4])
    assert (recipe.schedule.learning_rate, recipe.augmentation.mirror) == (0.01, False)
    assert recipe.inputs.features == ("xyz", "color")


def test_one_value_is_a_list_of_one():
    assert load_recipe("psicnn", "tuned", "scans", ["features=height"]).inputs.features == ("height",)


@pytest.mark.parametrize(
    ("change", "message"),
    [("rate=1", "knows no 'rate'"), ("widths", "Cannot read"), ("dropout=2", "dropout"), ("tilt=nan", "tilt")],
)
def test_a_bad_change_is_named(change, message):
    with pytest.raises(InputError, match=message):
        load_recipe("psicnn", "tuned", "scans", [change])


def test_the_paper_recipe_is_refused_for_data_that_no_paper_has():
    with pytest.raises(InputError, match="No paper"):
        load_recipe("psicnn", "paper", "scans")

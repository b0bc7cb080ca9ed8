"""A recipe is a network's shape and how to train it: its defaults, a TOML table, then the user's --set."""

import tomllib
from collections.abc import Iterable
from importlib import resources
from typing import Any

from pydantic import ValidationError

from pcnet_cli.errors import InputError
from pcnet_cli.models import network_named
from pcnet_cli.models.settings import Augmentation, Inputs, Schedule, Settings, Task

FINE_TUNING_RATE = 0.25
"""As a share of the recipe's."""


class Recipe(Settings):
    network: dict[str, Any]
    """The fields of the network's own `Shape`."""
    inputs: Inputs
    augmentation: Augmentation
    schedule: Schedule


def load_recipe(
    network: str, name: str, kind: str, task: Task, changes: Iterable[str] = (), fine_tunes: bool = False
) -> Recipe:
    """The recipe `tuned` or `paper` for a kind of dataset, with changes such as `learning_rate=0.01`."""
    sections: dict[str, type[Settings]] = {
        "network": network_named(network).Shape,
        "inputs": Inputs,
        "augmentation": Augmentation,
        "schedule": Schedule,
    }
    recipes = tomllib.loads(resources.files(__package__).joinpath(f"{network}.toml").read_text("utf-8"))
    if name == "paper" and kind not in recipes.get("paper", ()):
        raise InputError(f"No paper trains {network} on {kind}. Leave out --recipe to get the tuned one.")
    tables = _resolved(recipes[name], kind if kind in recipes[name] else task)

    if fine_tunes:
        tables["schedule"]["learning_rate"] = FINE_TUNING_RATE * Schedule(**tables["schedule"]).learning_rate
    section_of = {key: section for section, settings in sections.items() for key in settings.model_fields}
    for change in changes:
        key, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise InputError(f"Cannot read --set {change!r}. Write it like learning_rate=0.01 or widths=32,64,64.")
        if key not in section_of:
            raise InputError(f"--set knows no {key!r} for {network}. Choose from: {', '.join(section_of)}.")
        takes_list = isinstance(sections[section_of[key]].model_fields[key].default, tuple)
        tables.setdefault(section_of[key], {})[key] = _parse_value(value, takes_list)
    try:
        checked = {section: settings(**tables.get(section, {})) for section, settings in sections.items()}
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"--set {fault['loc'][0]} cannot be {fault['input']!r}. {fault['msg']}.") from error
    return Recipe.model_validate({section: values.model_dump(mode="json") for section, values in checked.items()})


def _resolved(recipes: dict[str, Any], name: str) -> dict[str, dict[str, Any]]:
    """A recipe's sections, laid over those of the recipe that it is `like`."""
    own = dict(recipes[name])
    base = _resolved(recipes, own.pop("like")) if "like" in own else {}
    return {section: base.get(section, {}) | own.get(section, {}) for section in base | own}


def _parse_value(value: str, takes_list: bool) -> list[str] | str | None:
    """Words stay text: the settings know their own types."""
    if takes_list:
        return [word for item in value.strip("[]").split(",") if (word := item.strip(" '\""))]
    return None if value.lower() == "none" else value

import ast
import inspect
import re
import shutil
from pathlib import Path

import pytest

import pcnet_cli
from pcnet_cli import kernels, nn
from tests.scenes import TILE


def test_the_python_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
    shutil.copy(TILE, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert len(names["prediction"].labels) == len(names["cloud"])
    assert names["per_member"].shape == (len(names["members"]), 32)


@pytest.mark.parametrize("module", [pcnet_cli, kernels, nn])
def test_each_public_name_has_a_docstring_of_its_own(module):
    definitions = [ast.parse(inspect.getsource(getattr(module, name))).body[0] for name in module.__all__]
    assert [definition.name for definition in definitions if not ast.get_docstring(definition)] == []

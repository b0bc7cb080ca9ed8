import re
import shutil
from pathlib import Path

from tests.scenes import TILE


def test_the_python_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
    shutil.copy(TILE, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert len(names["prediction"].labels) == len(names["cloud"])
    assert names["per_member"].shape == (len(names["members"]), 32)
